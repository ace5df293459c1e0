// The driver's side of the operations extension. The kernels are in a library of their own, which
// is opened when the first operation is prepared.
#pragma once

#include <algorithm>

#include "halyard/kernel.h"
#include "operations/library.hpp"

namespace halyard::local_task {

// Reads the option `instructions`. Without it, this gives the best set that the processor has.
hy_status choose_instructions(hy_core* core, const char** instructions);

// The entry of an operation's dispatches. Its `run` is null, which tells it from a kernel's entry.
class Operation : public hy_host_kernel {
 public:
  static hy_status prepare(const hy_operation& operation, const char* instructions,
                           uint32_t workers, void** entry);
  static void release(void* entry);
  // Returns null for the entry of a kernel.
  static const Operation* of(const hy_dispatch& dispatch) {
    const auto* entry = static_cast<const hy_host_kernel*>(dispatch.entry);
    return entry->run ? nullptr : static_cast<const Operation*>(entry);
  }

  uint32_t workers() const { return std::max(workers_, 1U); }
  operations::Plan plan(const hy_kernel_call& call) const;
  hy_status run_workgroups(const hy_kernel_call& call, const operations::Plan& plan, uint64_t first,
                           uint64_t end) const;

 private:
  Operation(const hy_operation& operation, const operations::Library& library, uint32_t workers)
      : hy_host_kernel{sizeof(hy_host_kernel)},
        operation_(operation),
        library_(library),
        workers_(workers) {}

  operations::Dispatch dispatch_of(const hy_kernel_call& call) const;

  hy_operation operation_;
  const operations::Library& library_;
  uint32_t workers_;
};

}  // namespace halyard::local_task
