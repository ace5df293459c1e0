// What a function does with its inputs and its program's state, worked out before it runs. No file
// records this, so it comes from the function's bytecode and from the kernels that it dispatches.
#pragma once

#include "executables/binding_writes.hpp"
#include "halyard/program.hpp"
#include "program/unloaded_library.hpp"
#include "vm/origins.hpp"

namespace halyard::detail {

using runtime::executables::Written;

// The type that a function asserts of an input.
struct WantedType {
  Element element{};
  std::vector<std::optional<uint64_t>> shape;  // empty where an extent is dynamic

  friend bool operator==(const WantedType&, const WantedType&) = default;
};

// For a list, this covers all that it holds.
struct InputUse {
  Written written = Written::never;
  bool kept = false;  // in a global, a list or a native module, where a later call may write to it
  std::optional<WantedType> type;
  bool is_used = false;  // as an operand of a native function or of a store
};

// What holds for a result on every path.
struct ResultUse {
  bool is_tensor = false;  // one that the function creates, so that the next two may be known
  std::optional<Element> element;
  std::optional<std::vector<std::optional<uint64_t>>> shape;
  bool may_be_input = false;  // or part of one
  bool may_be_held = false;   // by the program, a list or a native module
};

struct StoredGlobal {
  uint32_t instance;  // its position
  uint32_t index;
  bool is_fence;  // which is reached once the bytes of another global are complete

  friend auto operator<=>(const StoredGlobal&, const StoredGlobal&) = default;
};

struct FunctionUses {
  std::vector<InputUse> inputs;
  std::vector<ResultUse> results;
  bool traces = false;
  std::vector<StoredGlobal> stored_globals;  // sorted, and only the references
  // These two are worked out only if the function stores a fence, or for `changes_held_bytes`.
  bool writes_state_in_place = false;
  bool frees_state = false;
};

// Analyses the functions of one set of linked instances. One thread at a time may use it.
class Analysis {
 public:
  // An executable counts only if one of the devices takes its format. Without a list of devices,
  // every executable counts, and no CPU library is loaded to find its kernels.
  Analysis(vm::Instance& main, std::optional<std::vector<Device>> devices)
      : tracer_(main), devices_(std::move(devices)) {}

  FunctionUses of(vm::Function function) { return analyse(function, /*follows_state=*/false); }
  // Whether the function may write to, or free, bytes that it did not get as an input or allocate.
  bool changes_held_bytes(vm::Function function);

 private:
  class Reader;

  FunctionUses analyse(vm::Function function, bool follows_state);

  runtime::executables::BindingWrites writes_of(const vm::Buffer& format, const vm::Buffer& code,
                                                std::string_view kernel);

  vm::OriginTracer tracer_;
  std::optional<std::vector<Device>> devices_;
  std::map<const vm::Buffer*, runtime::executables::ExecutableWrites> executables_;
  std::map<const vm::Buffer*, UnloadedLibrary> unloaded_libraries_;
};

}  // namespace halyard::detail
