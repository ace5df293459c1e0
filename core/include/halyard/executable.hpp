// Kernels, and the executables that hold them.
#pragma once

#include <array>
#include <vector>

#include "halyard/status.hpp"

namespace halyard {

namespace detail {
class ExecutableState;
struct KernelState;
}  // namespace detail

// One entry point. It keeps its executable loaded.
class HALYARD_API Kernel : public detail::Handle<const detail::KernelState> {
 public:
  std::string_view name() const;
  // Empty where the executable's format does not say.
  std::optional<uint32_t> binding_count() const;
  std::optional<uint32_t> constant_count() const;
  // A letter for each constant: 'f' for a float, 'i' for an integer, and '?' where the format does
  // not say. The text may stop short of the constants whose types are unknown.
  std::string_view constant_types() const;
  std::array<uint32_t, 3> workgroup_size() const;
};

class HALYARD_API Executable : public detail::Handle<const detail::ExecutableState> {
 public:
  std::vector<Kernel> kernels() const;
  // With no name, the only one there is.
  Result<Kernel> kernel(std::string_view name = {}) const;
  // For traces, captures and hang reports.
  void set_name(std::string_view name) const;
};

// The 32 bits for a SPIR-V specialisation constant, or the like in another format.
struct Specialization {
  uint32_t id = 0;
  uint32_t value = 0;
};

// How to launch a kernel whose format leaves that to the caller, as CUDA's do. A size that differs
// from one that the format carries is an error.
struct Launch {
  std::array<uint32_t, 3> workgroup_size{};  // all 0 keeps the format's own
  uint32_t shared_memory = 0;  // bytes for each workgroup, on top of what the kernel declares
  std::string kernel{};        // empty means every kernel that no other Launch names
  detail::Later later{};
};

struct ExecutableOptions {
  std::string format{};  // one of DeviceInfo::formats; empty means the first
  std::vector<Specialization> specializations{};
  std::vector<Launch> launches{};
  // For the hazard check: its kernels may be given far more than they touch, as when a compiler
  // binds a whole arena and passes offsets as constants.
  bool loose_bindings = false;
  detail::Later later{};
};

}  // namespace halyard
