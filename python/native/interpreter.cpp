#include "interpreter.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <thread>
#include <utility>

#include "write_log.hpp"

namespace halyard::python {
namespace {

using namespace std::chrono_literals;
using Clock = Deadline::Clock;

constexpr auto slice = 50ms;
// How long an exit waits for callbacks, and then again for devices.
constexpr auto exit_wait = 1s;

std::atomic<pthread_t> main_thread;
std::atomic<bool> exiting = false;
std::atomic<int> interpreter_users = 0;
std::atomic<Held*> released = nullptr;
std::atomic<int> callbacks_running = 0;
thread_local int callbacks_on_this_thread = 0;

// Changes the count of running callbacks while it lives.
class CallbackCount {
 public:
  explicit CallbackCount(int change) : change_(change) { add(change_); }
  CallbackCount(const CallbackCount&) = delete;
  CallbackCount& operator=(const CallbackCount&) = delete;
  ~CallbackCount() { add(-change_); }

 private:
  static void add(int change) {
    if (change != 0) {
      callbacks_running += change;
      callbacks_on_this_thread += change;
    }
  }

  int change_;
};

// Keeps the exit waiting while one of Halyard's threads uses the interpreter.
class InterpreterUse {
 public:
  InterpreterUse() { ++interpreter_users; }
  InterpreterUse(const InterpreterUse&) = delete;
  InterpreterUse& operator=(const InterpreterUse&) = delete;
  ~InterpreterUse() { --interpreter_users; }
};

// Before 3.14, Python ends a thread that wants the GIL during finalisation by unwinding it, which
// C++ frames turn into an abort. Later versions park the thread, and so does this.
template <class Step>
auto or_park(const Step& step) {
  try {
    return step();
  } catch (...) {
    for (;;) {
      pause();
    }
  }
}

class Locked {
 public:
  Locked() : state_(or_park(PyGILState_Ensure)) {}
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

int destroy_released(void* /*unused*/ = nullptr) {
  if (released.load(std::memory_order_relaxed) != nullptr) {
    for (Held* held = released.exchange(nullptr); held != nullptr;) {
      delete std::exchange(held, held->next);
    }
  }
  return 0;
}

void release_later(Held* held) {
  Held* older = released;
  do {
    held->next = older;
  } while (!released.compare_exchange_weak(older, held));
  // If Python's queue is full, the next call of ours destroys them.
  if (const InterpreterUse use; older == nullptr && !exiting) {
    Py_AddPendingCall(destroy_released, nullptr);
  }
}

void begin_exit() {
  exiting = true;
  const Unlocked unlocked;
  for (const auto until = Clock::now() + exit_wait;
       interpreter_users > 0 && Clock::now() < until;) {
    std::this_thread::sleep_for(1ms);
  }
}

nb::object checked(PyObject* result) {
  if (result == nullptr) {
    throw nb::python_error();
  }
  return nb::steal(result);
}

nb::object call_object(nb::handle callable, const nb::tuple& arguments) {
  return checked(or_park([&] { return PyObject_Call(callable.ptr(), arguments.ptr(), nullptr); }));
}

void translate(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Exception& exception) {
    try {
      const nb::object raised = to_exception(exception.status());
      PyErr_SetObject(raised.type().ptr(), raised.ptr());
    } catch (nb::python_error& error) {
      error.restore();
    }
  }
}

// The job runs after `start`. The fence is reached, or fails, once it has run and been destroyed.
Fence start_job(std::function<Status()> job, const Fence& start = {}) {
  Fence done = Semaphore::create().at(1);
  start.on_done([done, job = std::move(job)](const Status& /*reached*/) mutable {
    Status status;
    try {
      status = std::exchange(job, nullptr)();
    } catch (const std::bad_alloc&) {
      status = {Code::out_of_memory, "the host is out of memory"};
    } catch (const std::exception& exception) {
      status = {Code::internal, exception.what()};
    }
    if (status.ok()) {
      (void)done.signal();
    } else {
      done.fail(status);
    }
  });
  return done;
}

void wait_until_dropped(const Fence& gone) {
  while (!exiting && unlocked([&] { return gone.wait(slice); }).code() == Code::deadline_exceeded) {
    if (PyOS_InterruptOccurred() != 0) {
      // A destructor cannot raise, so the interrupt is put back for the code that follows.
      PyErr_SetInterrupt();
      return;
    }
  }
  linger_at_exit(gone);
}

}  // namespace

void attach_to_interpreter() {
  const nb::object thread = nb::module_::import_("threading").attr("main_thread")();
  main_thread = nb::cast<pthread_t>(thread.attr("ident"));
  pthread_atfork(nullptr, nullptr, [] {
    main_thread = pthread_self();
    interpreter_users = 0;
    callbacks_running = callbacks_on_this_thread;
  });
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(begin_exit));
  nb::register_exception_translator(translate);
}

bool on_main_thread() { return pthread_equal(pthread_self(), main_thread) != 0; }

bool is_exiting() { return exiting; }

int running_callbacks() { return callbacks_running; }

Unlocked::~Unlocked() {
  or_park([this] { PyEval_RestoreThread(state_); });
  destroy_released();
}

std::shared_ptr<Held> share(std::unique_ptr<Held> held) { return {held.release(), release_later}; }

std::shared_ptr<Held> share(nb::handle object) {
  struct Reference final : Held {
    nb::object object;
  };
  auto reference = std::make_unique<Reference>();
  reference->object = nb::borrow(object);
  return share(std::move(reference));
}

nb::object call_package(const char* module, const char* function, const nb::tuple& arguments) {
  const std::string name = std::string("halyard.") + module;
  const nb::object found = checked(or_park([&] { return PyImport_ImportModule(name.c_str()); }));
  return call_object(found.attr(function), arguments);
}

Status Callback::operator()(const std::function<nb::tuple()>& make_arguments,
                            const Status& too_late) const {
  const InterpreterUse use;
  if (exiting && !on_main_thread()) {
    return too_late;
  }
  const CallbackCount running(1);
  const Locked locked;
  try {
    call_object(callable_, make_arguments());
    return {};
  } catch (const nb::python_error& error) {
    return to_status(error.value());
  }
}

Status Callback::call_and_release(const Status& too_late) {
  const InterpreterUse use;
  Status outcome = (*this)([] { return nb::tuple(); }, too_late);
  held_ = nullptr;
  return outcome;
}

nb::str to_text(std::string_view text) {
  return nb::borrow<nb::str>(
      checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace")));
}

nb::object to_exception(const Status& status) {
  acknowledge(status);
  return call_package("_errors", "from_status",
                      nb::make_tuple(static_cast<uint32_t>(status.code()),
                                     to_text(status.message()), to_text(status.cause())));
}

Status to_status(nb::handle cause) {
  const nb::object parts = call_package("_errors", "to_status", nb::make_tuple(cause));
  const auto text = nb::cast<nb::bytes>(parts[1]);
  return {static_cast<Code>(nb::cast<uint32_t>(parts[0])), std::string(text.c_str(), text.size())};
}

Deadline after(std::optional<double> seconds) {
  if (seconds && std::isnan(*seconds)) {
    throw Exception({Code::invalid_argument, "the timeout is not a number"});
  }
  return seconds ? Deadline(std::chrono::duration<double>(*seconds)) : Deadline();
}

void wait_in_slices(const Fence& fence, Deadline deadline,
                    const std::function<Status(Deadline)>& wait) {
  const CallbackCount waiting(-callbacks_on_this_thread);
  for (;;) {
    const auto until = Clock::now() + slice;
    const bool last = !on_main_thread() || deadline.time() <= until;
    const Status status = unlocked([&] { return wait(last ? deadline : Deadline(until)); });
    if (last || status.code() != Code::deadline_exceeded) {
      status.check();
      return;
    }
    // That code may be the fence's own failure.
    fence.query().status().check();
    if (PyErr_CheckSignals() != 0) {
      throw nb::python_error();
    }
  }
}

void wait_for(const Fence& fence, Deadline deadline) {
  if (!fence.query().value()) {
    wait_in_slices(fence, deadline, [&](Deadline until) { return fence.wait(until); });
  }
}

Status check_signals() {
  static Clock::time_point next;  // only the main thread gets this far
  if (!on_main_thread() || Clock::now() < next) {
    return {};
  }
  next = Clock::now() + slice;
  const Locked locked;
  return PyErr_CheckSignals() == 0 ? Status() : Status(Code::cancelled, "a signal ended the call");
}

void run_interruptibly(std::function<Status()> job) {
  if (on_main_thread() && !exiting) {
    wait_for(start_job(std::move(job)));
  } else {
    unlocked([&] { return std::exchange(job, nullptr)(); }).check();
  }
}

void drop(std::shared_ptr<void> handles) {
  const auto drop_here = [&] { unlocked([&] { handles.reset(); }); };
  if (!on_main_thread()) {
    drop_here();
    return;
  }
  try {
    // The job gets the handles only once it is sure to run, as they must not die with the GIL held.
    const auto shared = std::make_shared<std::shared_ptr<void>>(handles);
    const Fence handed_over = Semaphore::create().at(1);
    const Fence gone = start_job(
        [shared] {
          *shared = nullptr;
          return Status();
        },
        handed_over);
    handles.reset();
    (void)handed_over.signal();
    wait_until_dropped(gone);
  } catch (const std::exception&) {
    // There is no memory or no thread for the job.
    drop_here();
  }
}

void linger_at_exit(const Fence& work) {
  static Clock::duration left = exit_wait;
  if (exiting) {
    const auto start = Clock::now();
    // Even when the time is spent, an idle device gets to close.
    const Deadline deadline = start + std::max<Clock::duration>(left, slice);
    (void)unlocked([&] { return work.wait(deadline); });
    left -= Clock::now() - start;
  }
}

}  // namespace halyard::python
