// Telling debugging tools what a program is doing, and finding out why it hangs.
#pragma once

#include <functional>
#include <string>

#include "halyard/fence.hpp"

namespace halyard {

namespace detail {
class Watchdog;
}  // namespace detail

// Names a stretch of the program in traces and captures, from here until it is destroyed.
class HALYARD_API Scope {
 public:
  Scope() = default;
  explicit Scope(std::string_view name);
  Scope(Scope&& other) noexcept : id_(std::exchange(other.id_, 0)) {}
  Scope& operator=(Scope other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Scope();

 private:
  uint64_t id_ = 0;
};

// Why the fence is not reached: a verdict, and then a line for each wait that leads to its cause.
// The error of a wait that times out says the same.
HALYARD_API std::string explain(const Fence& fence);

// Whether submitted work will reach any of the timepoints that are still pending, with no further
// signal from the host. The answer is exact only while nothing moves.
HALYARD_API bool any_will_be_reached(List<Timepoint> timepoints);

// Dropping the last copy ends the watch, and waits for a report that is being delivered.
class HALYARD_API HangWatch : public detail::Handle<detail::Watchdog> {};

// Reports, once, each wait that begins from now on and each device's oldest operation, if it lasts
// longer than `timeout`, in the whole process. It fails nothing. `deliver` runs on a thread of its
// own, and if it is empty the report goes to the log as an error. The timeout is from a millisecond
// to a year.
HALYARD_API Result<HangWatch> watch_for_hangs(
    std::chrono::duration<double> timeout,
    std::function<void(const std::string& report)> deliver = {});

}  // namespace halyard
