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

// One entry point of an executable. A kernel keeps its executable loaded. The views that its
// functions return are valid as long as the executable is loaded.
class HALYARD_API Kernel : public detail::Handle<const detail::KernelState> {
 public:
  std::string_view name() const;
  // The number of ranges that a dispatch must give, or nothing if the executable's format does not
  // say. If the kernel's source numbers its bindings, this counts every number up to the highest
  // that is declared, whether the kernel uses it or not.
  std::optional<uint32_t> binding_count() const;
  // The numbers of the bindings that the kernel uses, if its source numbers them. A dispatch may
  // give one range for each of these numbers, instead of binding_count ranges.
  std::span<const uint32_t> binding_numbers() const;
  // The size of the constants in 32-bit words, including any padding, or nothing if the
  // executable's format does not say.
  std::optional<uint32_t> constant_count() const;
  // One letter for each 32-bit word of the constants. 'f' is a float and 'i' an integer. 'F' and
  // 'I' are their 64-bit forms, and '-' is the second word of such a value, or the padding before
  // it. '?' means that the format does not say, which also applies to words past the end of the
  // string.
  std::string_view constant_types() const;
  std::array<uint32_t, 3> workgroup_size() const;
  // The guaranteed number of invocations in each of the kernel's subgroups, or 0 if it is not
  // fixed.
  uint32_t subgroup_size() const;
};

// Kernels that are loaded on one device. The executable is unloaded once no handle, kernel, command
// buffer or unfinished work refers to it.
class HALYARD_API Executable : public detail::Handle<const detail::ExecutableState> {
 public:
  std::vector<Kernel> kernels() const;
  // Returns the kernel with that name, or Code::not_found. An empty name selects the only kernel,
  // and is an error unless there is exactly one.
  Result<Kernel> kernel(std::string_view name = {}) const;
  // Names the executable in traces, captures and hang reports.
  void set_name(std::string_view name) const;
};

// The bits of a SPIR-V specialisation constant, or of its equivalent in another format.
struct Specialization {
  uint32_t id = 0;
  uint64_t value = 0;
  uint32_t size = 4;  // in bytes: 4 for a constant of up to 32 bits, or 8
};

// How to launch a kernel whose format leaves that to the caller, as CUDA's formats do. If the
// format fixes a workgroup size and this one differs, dispatching the kernel fails.
struct Launch {
  std::array<uint32_t, 3> workgroup_size{};  // all 0 keeps the size that the format gives
  uint32_t shared_memory = 0;  // bytes for each workgroup, on top of what the kernel declares
  std::string kernel{};        // empty means every kernel that no other Launch names
  // The subgroup size that the kernel was compiled for, or 0 for any. If the device cannot
  // guarantee this size, dispatching the kernel fails.
  uint32_t subgroup_size = 0;
};

struct ExecutableOptions {
  std::string format{};  // one of DeviceInfo::formats; empty means the first
  std::vector<Specialization> specializations{};
  std::vector<Launch> launches{};
  // Tells the hazard check that the kernels may be bound to far more memory than they touch, as
  // when a compiler binds a whole arena and passes offsets as constants.
  bool loose_bindings = false;
};

}  // namespace halyard
