// The weights that a program keeps outside its own file. Link Halyard::runtime.
#pragma once

#include "halyard/tensor.hpp"

namespace halyard {

namespace detail {
struct ParameterState;
struct ParametersState;
}  // namespace detail

// Told how many bytes have been loaded, out of those asked for so far. It runs on any thread, one
// call at a time, and may not call the program, nor is it called once that is gone. An error or an
// exception fails the load, and any later one of the same program.
using ProgressSink = std::function<Status(uint64_t done, uint64_t total)>;

// Named bytes. It keeps its file open.
class HALYARD_API Parameter : public detail::Handle<const detail::ParameterState> {
 public:
  std::string_view name() const;
  uint64_t size() const;  // in bytes
  // As the file's format spells it, such as "BF16" or "Q4_K". Empty if none is recorded, and
  // then the shape is empty too.
  std::string_view type() const;
  // The same type, if Element has a name for it.
  std::optional<Element> element() const;
  // In elements, outermost first.
  std::span<const uint64_t> shape() const;
  // The bytes that a splat repeats, which is all that its file stores. Empty for any other.
  std::span<const std::byte> splat() const;

  // Fills the target with the bytes from the offset on, and blocks until it has. It fails if the
  // file has been rewritten since it was opened.
  Status read(std::span<std::byte> target, uint64_t offset = 0) const;
};

enum class ParameterMode : uint32_t {
  file,     // reads each parameter when a program asks for it
  preload,  // reads them all at once, after which the file may change
  mmap,     // maps the file, and calls fail once it has changed
  update,   // as `file`, and what a program writes to a parameter goes to the file
};

// `owner` is kept until nothing needs the bytes. A device may use them where they lie, if their
// address is a multiple of 64 and they are not writable.
struct MemoryParameter {
  std::string name;
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner{};
  bool writable = false;  // whether a program may write to the bytes
  // What the bytes are, if that is known, for listings and for the error if their length is wrong.
  std::optional<Element> element{};
  std::vector<uint64_t> shape{};
};

// Parameters with different names. Any number of programs and threads can share them. A program
// refuses one that is shorter or longer than its own, and one whose file has been rewritten since
// it was opened.
class HALYARD_API Parameters : public detail::Handle<const detail::ParametersState> {
 public:
  // An .irpa, .safetensors or .gguf file, or the .json index of a sharded .safetensors. The
  // contents decide which, and are not trusted. Only `preload` has progress to report.
  static Result<Parameters> open(const std::filesystem::path& path,
                                 ParameterMode mode = ParameterMode::file,
                                 const ProgressSink& progress = {});
  // Whether the path names a regular file that starts like one of those formats. It reads only the
  // first bytes, so `open` may still refuse the file.
  static bool recognises(const std::filesystem::path& path);
  // The files that an index of shards names, without opening them. The list is empty for any other
  // file, and for an index that cannot be read.
  static std::vector<std::filesystem::path> shards_of(const std::filesystem::path& path);
  static Result<Parameters> from_memory(List<MemoryParameter> parameters);
  // The same parameters, for a program that is meant to read only the start of one. One that is too
  // short, or whose file has changed, is still refused.
  Result<Parameters> unchecked() const;

  // "irpa", "safetensors", "gguf" or "memory".
  std::string_view format() const;
  // In the order of their bytes, and then any splats.
  std::vector<Parameter> entries() const;
  bool contains(std::string_view name) const;
  // Code::not_found, with the nearest names, if there is none.
  Result<Parameter> find(std::string_view name) const;
};

// A program asks for a parameter by scope and name. Several sets may share a scope, if no name that
// it asks for is in two of them. The empty scope is one like any other.
struct ScopedParameters {
  std::string scope;
  Parameters parameters;
};

}  // namespace halyard
