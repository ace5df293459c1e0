#include "threads/cascade.hpp"

#include <utility>

#include "base/lock_order.hpp"

namespace halyard::detail {
namespace {

thread_local Cascade* outermost = nullptr;

}  // namespace

void Cascade::StepList::push(CascadeStep& step) {
  step.next_ = nullptr;
  (first ? last->next_ : first) = &step;
  last = &step;
}

CascadeStep* Cascade::StepList::pop() {
  CascadeStep* step = first;
  first = step->next_;
  return step;
}

Cascade::Cascade(Origin origin) : origin_(origin) {
  if (!outermost) {
    outermost = this;
  }
}

Cascade::~Cascade() {
  if (outermost != this) {
    return;
  }
  while (short_steps_.first || long_steps_.first) {
    HeldLocks::assert_none("a step of a cascade");
    (short_steps_.first ? short_steps_ : long_steps_).pop()->run();
  }
  outermost = nullptr;
}

void Cascade::schedule(CascadeStep& step) {
  assert_open();
  outermost->short_steps_.push(step);
}

void Cascade::schedule_last(CascadeStep& step) {
  assert_open();
  outermost->long_steps_.push(step);
}

Cascade::StepList Cascade::take_steps() {
  assert_open();
  return std::exchange(outermost->short_steps_, {});
}

bool Cascade::is_open() { return outermost != nullptr; }

bool Cascade::is_open_for_application() {
  return outermost && outermost->origin_ == Origin::application;
}

}  // namespace halyard::detail
