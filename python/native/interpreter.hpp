// The rules for the GIL, signals and exit. Unless it says otherwise, a function here needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <optional>

#include "halyard/fence.hpp"

namespace halyard::python {

namespace nb = nanobind;

// Makes halyard::Exception raise our own exceptions, and watches for forks and for the exit.
void attach_to_interpreter();

// Only this thread runs signal handlers. It needs no GIL.
bool on_main_thread();
// Whether callbacks have stopped, as the interpreter is exiting. It needs no GIL.
bool is_exiting();
// How many callbacks are running, and not waiting for a fence. It needs no GIL.
int running_callbacks();

// Releases the GIL while it lives.
class Unlocked {
 public:
  Unlocked() : state_(PyEval_SaveThread()) {}
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked();

 private:
  PyThreadState* state_;
};

template <class Work>
auto unlocked(const Work& work) {
  const Unlocked released;
  return work();
}

// Something of Python's that Halyard keeps, and may let go of on any thread.
struct Held {
  virtual ~Held() = default;
  Held* next = nullptr;
};

// Whoever drops the last copy only queues the object, for a Python thread to destroy. It needs no
// GIL.
std::shared_ptr<Held> share(std::unique_ptr<Held> held);
std::shared_ptr<Held> share(nb::handle object);

// Calls a function of the package's Python half, such as ("_arrays", "densify").
nb::object call_package(const char* module, const char* function, const nb::tuple& arguments);

// A Python callable for any of Halyard's threads to call, without the GIL.
class Callback {
 public:
  explicit Callback(nb::handle callable) : held_(share(callable)), callable_(callable) {}

  // An exception becomes the status. Once the interpreter is exiting, the answer is `too_late`.
  Status operator()(const std::function<nb::tuple()>& make_arguments,
                    const Status& too_late = {}) const;
  // Calls it with no arguments, and lets go of it before an exit that waits for the call goes on.
  Status call_and_release(const Status& too_late);

 private:
  std::shared_ptr<Held> held_;
  nb::handle callable_;
};

// Bytes that are not UTF-8 are shown as escapes.
nb::str to_text(std::string_view text);
nb::object to_exception(const Status& status);
// Of an exception or a string.
Status to_status(nb::handle cause);

// None means never.
Deadline after(std::optional<double> seconds);

// Repeats a wait in short slices, without the GIL, and lets signal handlers raise in between.
// `fence` is what it waits for.
void wait_in_slices(const Fence& fence, Deadline deadline,
                    const std::function<Status(Deadline)>& wait);
void wait_for(const Fence& fence, Deadline deadline = {});

// For work on the main thread without the GIL: now and then it runs the signal handlers. If one
// raises, this fails, and the exception stays set.
Status check_signals();

// Runs a job that cannot be sliced. Ctrl-C leaves it running, so it must own all that it uses.
void run_interruptibly(std::function<Status()> job);

template <class T, class Job>
T make_interruptibly(Job job) {
  const auto made = std::make_shared<T>();
  run_interruptibly([made, job = std::move(job)]() -> Status {
    HALYARD_ASSIGN(*made, job());
    return {};
  });
  return std::move(*made);
}

// For destructors: drops handles whose release may block. It stops waiting at Ctrl-C, and soon if
// the interpreter is exiting.
void drop(std::shared_ptr<void> handles);
// If the interpreter is exiting, gives the work a moment to end before the process does.
void linger_at_exit(const Fence& work);

}  // namespace halyard::python
