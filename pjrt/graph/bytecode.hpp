// Reads MLIR's bytecode, version 6, without knowing any dialect.
#pragma once

#include "graph/types.hpp"

namespace halyard::pjrt {

// Reads from the front of some bytes, and fails if they end early.
class Cursor {
 public:
  Cursor() = default;
  explicit Cursor(std::span<const std::byte> bytes) : bytes_(bytes) {}

  bool at_end() const { return bytes_.empty(); }
  std::span<const std::byte> take(uint64_t length);
  uint8_t byte() { return std::to_integer<uint8_t>(take(1)[0]); }
  // MLIR's own integers of variable width.
  uint64_t number();
  int64_t signed_number();
  // A number that counts things of at least one byte that follow it.
  size_t count();
  std::span<const std::byte> blob() { return take(number()); }

 private:
  std::span<const std::byte> bytes_;
};

// An attribute or a type, in its dialect's own encoding. One that was stored as text has no
// dialect.
struct EncodedEntry {
  std::string_view dialect;
  Cursor bytes;
};

struct EncodedOperation;

// Values are numbered from 0 within each operation that is isolated from those around it.
struct EncodedRegion {
  size_t first_value = 0;  // the arguments come first
  size_t value_count = 0;
  std::vector<size_t> argument_types{};
  std::vector<EncodedOperation> operations;
};

struct EncodedOperation {
  std::string_view dialect;
  std::string_view name;
  Cursor properties{};
  std::vector<size_t> operands{};
  std::vector<size_t> result_types{};
  bool is_isolated = false;
  std::vector<EncodedRegion> regions{};  // each has one block, or none
};

// It points into the file, which must outlive it.
struct Bytecode {
  std::vector<std::string_view> strings;
  std::vector<EncodedEntry> attributes;
  std::vector<EncodedEntry> types;
  EncodedOperation module;
};

Bytecode read_bytecode(std::span<const std::byte> file);

}  // namespace halyard::pjrt
