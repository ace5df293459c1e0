// A cascade is a trampoline. One event, such as a completion, can release a chain of other events
// of any length. Each is scheduled as a step, and the thread that caused the first event runs the
// steps in a loop once it holds no lock and has left the driver. So the stack stays shallow, and
// code under a lock can cause work that needs the same lock.
#pragma once

#include "base/assert.hpp"

namespace halyard::detail {

// A step carries its own link, so scheduling it cannot fail. It may be scheduled again once `run`
// has begun.
class CascadeStep {
 public:
  // Called with no lock held. It must not throw.
  virtual void run() = 0;

 protected:
  ~CascadeStep() = default;

 private:
  friend class Cascade;
  CascadeStep* next_ = nullptr;
};

// Open a cascade, before taking any lock, wherever steps may be scheduled. Cascades nest, and the
// destructor of the thread's outermost one runs the steps.
class Cascade {
 public:
  // A cascade that a driver caused must not run kernels or close a device, because the driver's
  // thread has to stay free to report completions.
  enum class Origin { application, driver };

  // Steps in the order in which they were scheduled.
  struct StepList {
    CascadeStep* first = nullptr;
    CascadeStep* last = nullptr;
    void push(CascadeStep& step);
    CascadeStep* pop();
  };

  explicit Cascade(Origin origin = Origin::application);
  Cascade(const Cascade&) = delete;
  Cascade& operator=(const Cascade&) = delete;
  ~Cascade();

  static void schedule(CascadeStep& step);
  // For a long step. It runs after all the others, so that it delays none of them.
  static void schedule_last(CascadeStep& step);

  // Removes the steps that `schedule` has added and that have not begun, for another thread to run.
  static StepList take_steps();

  static bool is_open();
  static bool is_open_for_application();
  // A function that may schedule a step calls this first, so that a missing cascade is found even
  // in a run where no step is scheduled.
  static void assert_open() { HALYARD_ASSERT(is_open(), "the caller must open a cascade"); }

 private:
  Origin origin_;
  StepList short_steps_;
  StepList long_steps_;
};

}  // namespace halyard::detail
