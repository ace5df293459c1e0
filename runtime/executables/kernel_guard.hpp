// What surrounds each run of a CPU kernel, where the driver's own rules do not suffice.
#pragma once

#include "halyard/extend.hpp"

namespace halyard::runtime::executables {

struct KernelGuard {
  // For machine code whose features nobody has checked. The first such library installs a handler
  // of SIGILL, which passes on every signal from outside these kernels.
  bool catches_illegal_instructions = true;
  // As the host's own arithmetic does. Drivers flush them to zero.
  bool keeps_denormals = false;
};

// While this lives, libraries that this thread loads get this guard and not the default one. It
// goes by the thread for the same reason as PluginScope.
class KernelGuardScope {
 public:
  explicit KernelGuardScope(KernelGuard guard);
  KernelGuardScope(const KernelGuardScope&) = delete;
  KernelGuardScope& operator=(const KernelGuardScope&) = delete;
  ~KernelGuardScope();

 private:
  KernelGuard outer_;
};

// The same kernels under this thread's guard. If that asks for nothing, they run as directly as
// before.
HostExecutable guard_kernels(const hy_host& host, HostExecutable kernels, bool is_machine_code);

}  // namespace halyard::runtime::executables
