#include "conformance/harness/crashes.hpp"

#include <backtrace.h>
#include <cxxabi.h>
#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "support/sanitizers.hpp"

namespace halyard::conformance {
namespace {

constexpr int most_frames = 24;

struct Walk {
  backtrace_state* state;
  int frames = 0;
};

void ignore_error(void* /*context*/, const char* /*message*/, int /*number*/) {}

int print_frame(void* context, uintptr_t address, const char* file, int line,
                const char* function) {
  auto& walk = *static_cast<Walk*>(context);
  if (!function) {
    backtrace_syminfo(
        walk.state, address,
        [](void* name, uintptr_t, const char* symbol, uintptr_t, uintptr_t) {
          *static_cast<const char**>(name) = symbol;
        },
        ignore_error, static_cast<void*>(&function));
  }
  function = function ? function : "?";
  // A C name such as `f` would pass for a type's.
  char* const readable = std::strncmp(function, "_Z", 2) == 0
                             ? abi::__cxa_demangle(function, nullptr, nullptr, nullptr)
                             : nullptr;
  const char* const name = readable ? readable : function;
  const char* const parameters = std::strrchr(name, '(');
  ::dprintf(STDERR_FILENO, "  #%d %.*s", walk.frames,
            static_cast<int>(parameters ? parameters - name : std::strlen(name)), name);
  std::free(readable);
  if (Dl_info object{}; file) {
    ::dprintf(STDERR_FILENO, " at %s:%d", file, line);
  } else if (::dladdr(reinterpret_cast<void*>(address), &object) != 0) {
    ::dprintf(STDERR_FILENO, " in %s+%#zx", ::basename(object.dli_fname),
              address - reinterpret_cast<uintptr_t>(object.dli_fbase));
  }
  ::dprintf(STDERR_FILENO, "\n");
  return ++walk.frames == most_frames ? 1 : 0;
}

void on_crash(int signal) {
  ::alarm(10);  // in case the crash left a lock held that printing needs
  Walk walk{backtrace_create_state(nullptr, 1, ignore_error, nullptr)};
  ::dprintf(STDERR_FILENO, "the stack of the thread that got signal %d:\n", signal);
  constexpr int own_frames = 2;  // this function, and the kernel's way back from it
  backtrace_full(walk.state, own_frames, print_frame, ignore_error, &walk);
  ::raise(signal);
}

}  // namespace

void print_stacks_on_crashes() {
  if (detail::has_sanitizer) {
    return;
  }
  // With a stack of its own, the handler also runs after the main thread's has overflowed.
  static std::array<char, 1 << 20> room;
  const stack_t stack = {.ss_sp = room.data(), .ss_size = room.size()};
  ::sigaltstack(&stack, nullptr);
  struct sigaction action = {};
  action.sa_handler = on_crash;
  action.sa_flags = SA_RESETHAND | SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) {
    ::sigaction(signal, &action, nullptr);
  }
}

}  // namespace halyard::conformance
