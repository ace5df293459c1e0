// What a function does with its inputs and its program's state, worked out before it runs. No file
// records this, so it comes from the function's bytecode and from the kernels that it dispatches.
#pragma once

#include "executables/binding_writes.hpp"
#include "halyard/tensor.hpp"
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
};

struct StoredGlobal {
  vm::Instance* instance;
  uint32_t index;
  bool is_fence;  // which is reached once the bytes of another global are complete

  friend auto operator<=>(const StoredGlobal&, const StoredGlobal&) = default;
};

struct FunctionUses {
  std::vector<InputUse> inputs;
  std::vector<StoredGlobal> stored_globals;  // sorted, and only the references
  // These two are worked out only if it stores a fence.
  bool writes_state_in_place = false;
  bool frees_state = false;
};

// For the functions of one context, and one thread at a time.
class Analysis {
 public:
  // An executable counts only if one of the devices takes its format.
  Analysis(vm::Instance& main, std::vector<Device> devices)
      : tracer_(main), devices_(std::move(devices)) {}

  FunctionUses of(vm::Function function);

 private:
  class Reader;

  vm::OriginTracer tracer_;
  std::vector<Device> devices_;
  std::map<const vm::Buffer*, runtime::executables::ExecutableWrites> executables_;
};

}  // namespace halyard::detail
