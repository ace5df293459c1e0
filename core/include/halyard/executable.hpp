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
  // How many ranges a dispatch gives. Where the source numbers its bindings, this counts every
  // number up to the last that it declares, used or not. Empty where the executable's format does
  // not say.
  std::optional<uint32_t> binding_count() const;
  // The numbers of the bindings that the kernel uses, where its source numbers them. A dispatch may
  // give one range for each of these, in place of binding_count ranges.
  std::span<const uint32_t> binding_numbers() const;
  // In 32-bit words, with any padding. Empty where the executable's format does not say.
  std::optional<uint32_t> constant_count() const;
  // A letter for each of those words. 'f' is a float and 'i' an integer. 'F' and 'I' are the same
  // with 64 bits, and '-' is their second word, or the padding before them. '?' means that the
  // format does not say, as for any words that the text does not reach.
  std::string_view constant_types() const;
  std::array<uint32_t, 3> workgroup_size() const;
  // The number of invocations that each of its subgroups is sure to have, or 0 if it is not fixed.
  uint32_t subgroup_size() const;
};

class HALYARD_API Executable : public detail::Handle<const detail::ExecutableState> {
 public:
  std::vector<Kernel> kernels() const;
  // With no name, the only one there is.
  Result<Kernel> kernel(std::string_view name = {}) const;
  // For traces, captures and hang reports.
  void set_name(std::string_view name) const;
};

// The bits for a SPIR-V specialisation constant, or the like in another format.
struct Specialization {
  uint32_t id = 0;
  uint64_t value = 0;
  uint32_t size = 4;  // in bytes: 4 for a constant of up to 32 bits, or 8
};

// How to launch a kernel whose format leaves that to the caller, as CUDA's do. A size that differs
// from one that the format carries is an error.
struct Launch {
  std::array<uint32_t, 3> workgroup_size{};  // all 0 keeps the format's own
  uint32_t shared_memory = 0;  // bytes for each workgroup, on top of what the kernel declares
  std::string kernel{};        // empty means every kernel that no other Launch names
  // The subgroup size that the kernel was compiled for, or 0 for any. A device that cannot promise
  // this size refuses the kernel.
  uint32_t subgroup_size = 0;
};

struct ExecutableOptions {
  std::string format{};  // one of DeviceInfo::formats; empty means the first
  std::vector<Specialization> specializations{};
  std::vector<Launch> launches{};
  // For the hazard check: its kernels may be given far more than they touch, as when a compiler
  // binds a whole arena and passes offsets as constants.
  bool loose_bindings = false;
};

}  // namespace halyard
