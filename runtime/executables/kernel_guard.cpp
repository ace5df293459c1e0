#include "executables/kernel_guard.hpp"

#include <cfenv>
#include <csetjmp>
#include <csignal>
#include <mutex>
#include <utility>
#include <vector>

namespace halyard::runtime::executables {
namespace {

thread_local KernelGuard guard_for_loads;
thread_local sigjmp_buf* kernel_escape = nullptr;  // while this thread runs a kernel that catches
struct sigaction earlier_action;

void on_illegal_instruction(int signal, siginfo_t* details, void* context) {
  if (kernel_escape) {
    // Restoring the mask here spares every run the system call that would save it.
    pthread_sigmask(SIG_SETMASK, &static_cast<ucontext_t*>(context)->uc_sigmask, nullptr);
    siglongjmp(*kernel_escape, 1);
  }
  if (earlier_action.sa_handler == SIG_DFL || earlier_action.sa_handler == SIG_IGN) {
    sigaction(signal, &earlier_action, nullptr);
    raise(signal);
  } else if ((earlier_action.sa_flags & SA_SIGINFO) != 0) {
    earlier_action.sa_sigaction(signal, details, context);
  } else {
    earlier_action.sa_handler(signal);
  }
}

void install_handler() {
  struct sigaction action{};
  action.sa_sigaction = on_illegal_instruction;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGILL, &action, &earlier_action);
}

struct GuardedKernel : hy_host_kernel {
  const hy_host* host;
  const hy_host_kernel* inner;
  const char* name;
  KernelGuard guard;
};

// The jump skips only a kernel and the loop over its workgroups, which own nothing.
hy_status run_catching(const GuardedKernel& kernel, const hy_kernel_call* call, uint64_t first,
                       uint64_t end, uint32_t worker) {
  sigjmp_buf escape;
  if (sigsetjmp(escape, 0) != 0) {
    kernel_escape = nullptr;
    return kernel.host->error(HY_UNSUPPORTED,
                              "the kernel '%s' has an instruction that this processor lacks, so "
                              "compile it with --iree-llvmcpu-target-cpu=generic, or on this "
                              "machine with --iree-llvmcpu-target-cpu=host",
                              kernel.name);
  }
  kernel_escape = &escape;
  hy_status status = kernel.inner->run(kernel.inner, call, first, end, worker);
  kernel_escape = nullptr;
  return status;
}

hy_status run_guarded(const hy_host_kernel* self, const hy_kernel_call* call, uint64_t first,
                      uint64_t end, uint32_t worker) {
  const auto& kernel = *static_cast<const GuardedKernel*>(self);
  // A signal changes the mode too.
  femode_t mode;
  fegetmode(&mode);
  if (kernel.guard.keeps_denormals) {
    fesetmode(FE_DFL_MODE);
  }
  hy_status status = kernel.guard.catches_illegal_instructions
                         ? run_catching(kernel, call, first, end, worker)
                         : kernel.inner->run(kernel.inner, call, first, end, worker);
  fesetmode(&mode);
  return status;
}

struct GuardedLibrary {
  std::shared_ptr<void> inner;
  std::vector<hy_entry> entries;
  std::vector<GuardedKernel> kernels;
};

}  // namespace

KernelGuardScope::KernelGuardScope(KernelGuard guard)
    : outer_(std::exchange(guard_for_loads, guard)) {}

KernelGuardScope::~KernelGuardScope() { guard_for_loads = outer_; }

HostExecutable guard_kernels(const hy_host& host, HostExecutable kernels, bool is_machine_code) {
  KernelGuard guard = guard_for_loads;
  guard.catches_illegal_instructions &= is_machine_code;
  if (guard.catches_illegal_instructions) {
    static std::once_flag installed;
    std::call_once(installed, install_handler);
  } else if (!guard.keeps_denormals) {
    return kernels;
  }
  const auto library = std::make_shared<GuardedLibrary>();
  library->entries.assign(kernels.entries.begin(), kernels.entries.end());
  library->inner = std::move(kernels.owner);
  library->kernels.reserve(library->entries.size());  // the entries point into it
  for (hy_entry& entry : library->entries) {
    library->kernels.push_back({{.size = sizeof(hy_host_kernel), .run = run_guarded},
                                &host,
                                static_cast<const hy_host_kernel*>(entry.handle),
                                entry.name,
                                guard});
    entry.handle = static_cast<hy_host_kernel*>(&library->kernels.back());
  }
  return {library->entries, library};
}

}  // namespace halyard::runtime::executables
