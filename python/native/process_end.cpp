#include "process_end.hpp"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <thread>

#include "halyard/debug.hpp"
#include "halyard/extend.hpp"
#include "write_log.hpp"

namespace halyard::python {
namespace {

using Duration = Deadline::Clock::duration;

constexpr std::chrono::milliseconds poll_time{50};
// The process is idle if it uses less than idle_cpu_time in idle_time, and no device has work.
constexpr std::chrono::seconds idle_time{1};
constexpr std::chrono::milliseconds idle_cpu_time{30};
constexpr std::chrono::seconds time_before_notice{10};
// Whoever sends SIGTERM is waiting for the process to end.
constexpr std::chrono::seconds time_after_sigterm{5};

// A forked child gets a new one. None is destroyed, since they are used while the process exits.
struct ProcessState {
  std::mutex finish_mutex;  // so that the process does not end while another thread finishes
  sem_t terminated{};
  bool handles_sigterm = false;
  ProcessState* of_parent = nullptr;  // stays reachable, for leak checkers
};

ProcessState* process_state = nullptr;

Duration cpu_time_of(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// The core cannot tell whether a program's call, a callback or a daemon thread is going to signal
// a semaphore. But none will once the whole process is idle.
class IdleWatch {
 public:
  bool is_idle(bool known_to_be_busy) {
    const Duration cpu = cpu_time_of_others();
    const auto now = Deadline::Clock::now();
    if (known_to_be_busy || cpu - cpu_ > idle_cpu_time || any_device_has_work()) {
      cpu_ = cpu;
      since_ = now;
    }
    return now - since_ >= idle_time;
  }

 private:
  static Duration cpu_time_of_others() {
    return cpu_time_of(CLOCK_PROCESS_CPUTIME_ID) - cpu_time_of(CLOCK_THREAD_CPUTIME_ID);
  }

  Duration cpu_ = cpu_time_of_others();
  Deadline::Clock::time_point since_ = Deadline::Clock::now();
};

// Submitted work may take as long as it needs. A write that depends on the application's own code
// gets as long as a device has to close. It needs no GIL.
void await_writes(const std::function<bool()>& should_stop) {
  IdleWatch watch;
  Duration in_doubt{};
  auto last = Deadline::Clock::now();
  auto notice_time = last + time_before_notice;
  for (std::vector<Timepoint> writes; !(writes = unfinished_writes()).empty();) {
    (void)Fence(writes.back()).wait(poll_time);
    const bool in_callback = running_callbacks() > 0;
    const bool progressing = any_will_be_reached(writes);
    const auto now = Deadline::Clock::now();
    in_doubt += progressing && !in_callback ? Duration() : now - last;
    last = now;
    if (watch.is_idle(progressing || in_callback) || in_doubt > default_close_time ||
        should_stop()) {
      give_up_writes();
    } else if (now > notice_time) {
      std::fputs("halyard: waiting for file writes before exiting; Ctrl-C gives them up\n", stderr);
      notice_time = Deadline::Clock::time_point::max();
    }
  }
}

// What the exit handlers do, for a process that runs none. False if anything was lost.
bool finish_process(const std::function<bool()>& should_stop) {
  await_writes(should_stop);
  const std::lock_guard lock(process_state->finish_mutex);
  const bool lost = report_lost_writes();
  return detach_loaded_layers().ok() && !lost;
}

bool is_interrupted() { return !check_signals().ok(); }

void note_sigterm(int /*signal*/) { sem_post(&process_state->terminated); }

void end_after_sigterm() {
  while (sem_wait(&process_state->terminated) != 0) {
  }
  const auto limit = Deadline::Clock::now() + time_after_sigterm;
  std::signal(SIGTERM, SIG_DFL);
  finish_process([&] { return Deadline::Clock::now() > limit; });
  kill(getpid(), SIGTERM);
}

bool sigterm_goes_to(void (*handler)(int)) {
  struct sigaction action{};
  return sigaction(SIGTERM, nullptr, &action) == 0 && action.sa_handler == handler;
}

// A Pool ends its workers with SIGTERM. A handler of Python's would not run while the main thread
// is in compiled code, so a thread waits for the signal. The application's own handler is left.
void finish_at_sigterm() {
  if (sigterm_goes_to(SIG_DFL) && !std::exchange(process_state->handles_sigterm, true)) {
    sem_init(&process_state->terminated, 0, 0);
    std::thread(end_after_sigterm).detach();
    struct sigaction action{};
    action.sa_handler = note_sigterm;
    sigaction(SIGTERM, &action, nullptr);
  }
}

void start_afresh_after_fork() {
  if (sigterm_goes_to(note_sigterm)) {
    std::signal(SIGTERM, SIG_DFL);
  }
  ProcessState* const inherited = std::exchange(process_state, new ProcessState);
  process_state->of_parent = inherited;
}

void fail_exit_after_loss(int exit_status, void* /*unused*/) {
  if (report_lost_writes() && exit_status == 0) {
    // The GNU C library goes on with the other handlers.
    std::exit(1);
  }
}

}  // namespace

void finish_writes() {
  // It puts back the exception that was being raised, in the place of a signal handler's.
  const nb::error_scope earlier;
  unlocked([] { await_writes(is_interrupted); });
}

void watch_for_worker_end() { call_package("_workers", "watch", nb::tuple()); }

void bind_process_end(nb::module_& module) {
  process_state = new ProcessState;
  pthread_atfork(nullptr, nullptr, start_afresh_after_fork);
  // Exit handlers run newest first, so callbacks still run while this one waits.
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(finish_writes));
  // After a KeyboardInterrupt, Python ends by SIGINT and the C library's handlers do not run.
  Py_AtExit([] { report_lost_writes(); });
  on_exit(fail_exit_after_loss, nullptr);

  module.def("finish_at_sigterm", finish_at_sigterm,
             "Makes SIGTERM finish file writes and layers before it ends the process.");
  module.def(
      "finish_process",
      [] {
        const nb::error_scope earlier;
        return unlocked([] { return finish_process(is_interrupted); });
      },
      "Finishes file writes and layers, as an exit does. False if anything was lost.");
}

}  // namespace halyard::python
