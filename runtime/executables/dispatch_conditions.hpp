// A kernel of a compiled program, and what must hold for a dispatch of it to give right results.
#pragma once

#include <memory>
#include <string>

#include "halyard/device.hpp"

namespace halyard::vm {
struct Export;
}

namespace halyard::runtime::executables {

namespace spirv {
class Module;
}

// The default has no conditions. Any number of threads may call `check` at once.
class DispatchConditions {
 public:
  // Every dispatch fails with this error.
  void refuse(Status refusal) { refusal_ = std::move(refusal); }
  bool is_refused() const { return !refusal_.ok(); }
  // For a kernel whose driver cannot tell how many bindings it reads.
  void require_bindings(uint32_t count) { least_bindings_ = count; }
  // Refuses a dispatch that would reach past a binding. `explanation` ends the error.
  void forbid_overruns(const spirv::Module& module, std::string explanation);

  // A grid with no workgroups stands for one that is not known.
  Status check(std::string_view kernel, Grid grid, std::span<const Range> bindings,
               std::span<const Constant> constants) const;

 private:
  struct Overruns;

  Status refusal_;
  uint32_t least_bindings_ = 0;
  std::shared_ptr<Overruns> overruns_;
};

struct LoadedKernel {
  std::string name;
  Kernel kernel{};  // empty if its conditions refuse it
  DispatchConditions conditions{};
  // The kernel's function, if its i8 operands are read as signed only because that is the default.
  const vm::Export* takes_bytes_as_signed = nullptr;
};

}  // namespace halyard::runtime::executables
