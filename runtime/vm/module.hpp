// What native and bytecode modules have in common. A module never changes, so any number of
// contexts on any threads may share it. Whatever does change is in a context's Instance.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "halyard/status.hpp"
#include "vm/object.hpp"

namespace halyard::vm {

// The base of a native module's state.
class ModuleState {
 public:
  virtual ~ModuleState() = default;
};

// Who may use a native module's state.
enum class StateSharing : uint8_t {
  unique,      // one call at a time, and the state cannot be copied for a fork
  recreated,   // one call at a time, and a fork does as well with a new state
  concurrent,  // any number of calls at once, and forks share the state
};

// One argument or result of a native function. The signature says which member it is.
union Cell {
  int32_t i32;
  int64_t i64;
  float f32;
  double f64;
  Object* object;
};

struct Export;

// A repeated group arrives as its count (i64) and then its tuples. References in `arguments` are
// borrowed. Those in `results` pass to the caller, and are written only on success.
using NativeEntry = Status (*)(ModuleState* state, const Cell* arguments, Cell* results,
                               const Export& info);

using Attributes = std::map<std::string, std::string, std::less<>>;

struct Export {
  std::string name;  // Without the module's.
  // "0rIi_r": arguments, then results. i, I, f, F and r are i32, i64, f32, f64 and a reference, v
  // is nothing, and C...D is a repeated group of arguments.
  std::string signature;
  Attributes attributes;
  NativeEntry entry = nullptr;  // In a native module.
  uint32_t function = 0;        // In a bytecode module; a native one may use it as it likes.

  // The two halves of the signature, empty for "v".
  std::string_view arguments() const;
  std::string_view results() const;
};

struct Import {
  std::string name;  // "hal.buffer.length".
  std::string signature;
  bool optional = false;
};

struct Dependency {
  std::string name;
  uint32_t minimum_version = 0;
  bool optional = false;
};

struct Bytecode;

struct Module {
  std::string name;
  uint32_t version = 0;
  Attributes attributes;
  std::vector<Dependency> dependencies;
  std::vector<Import> imports;
  // Several may share a name: an import takes the one with its signature.
  std::vector<Export> exports;

  // A native module's types, and how a context gets its state, if it has any.
  std::vector<const Type*> types;
  std::function<Result<std::unique_ptr<ModuleState>>()> create_state;
  StateSharing sharing = StateSharing::unique;

  // Null in a native module.
  std::shared_ptr<const Bytecode> bytecode;
};

using ModulePtr = std::shared_ptr<const Module>;

// Reads and verifies a .vmfb file. Its constants are used in place, and hold `owner`, unless the
// bytes are not aligned to 64 or there is no owner: then they are copied first.
Result<ModulePtr> load_module(std::span<const std::byte> file, std::shared_ptr<const void> owner);

// "(ref, i64, (i32, i32)...) -> (f32)", for messages.
std::string describe_signature(std::string_view signature);

}  // namespace halyard::vm
