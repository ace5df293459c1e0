// Tells debugging tools what a program is doing, and finds out why a program hangs.
#pragma once

#include <functional>
#include <string>

#include "halyard/device.hpp"

namespace halyard {

namespace detail {
class Watchdog;
}  // namespace detail

// Names a stretch of the program in traces and captures. The scope lasts from the construction of
// this object until its destruction. A scope that begins with no layer attached reports nothing.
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

// Returns text that says why the fence is not reached: a verdict, and then a line for each wait in
// the chain that leads to the cause. The error of a wait that times out has the same text.
HALYARD_API std::string explain(const Fence& fence);

// Whether submitted work will reach any of the timepoints that are still pending, with no further
// signal from the host. Work continues during the call, so the answer is exact only if no work is
// submitted or finishes meanwhile.
HALYARD_API bool any_will_be_reached(List<Timepoint> timepoints);

// Keeps a hang watch running. Dropping the last copy stops the watch, and waits for any report that
// is being delivered.
class HALYARD_API HangWatch : public detail::Handle<detail::Watchdog> {};

// Watches the whole process for hangs. The watch covers each wait and each call into a driver that
// begins from now on, and each device's oldest operation. It reports, once, any that lasts longer
// than `timeout`, and it fails nothing.
//
// `deliver` runs on the watch's own thread. If `deliver` is empty, reports go to the log as errors.
// A timeout below a millisecond or above a year is Code::invalid_argument.
HALYARD_API Result<HangWatch> watch_for_hangs(
    std::chrono::duration<double> timeout,
    std::function<void(const std::string& report)> deliver = {});

// Returns the HY_FAULT_ bits of halyard/driver.h that the device's driver can inject.
HALYARD_API uint32_t injectable_faults(const Device& device);
// Makes the hardware fail once, in the way that one of those bits names. Any other is
// Code::unsupported.
HALYARD_API Status inject_fault(const Device& device, uint32_t kind);

}  // namespace halyard
