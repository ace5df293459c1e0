// Small types that the rest of the C++ API uses.
#pragma once

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>

#define HALYARD_API [[gnu::visibility("default")]]

namespace halyard {

namespace detail {

struct Access;

// The base of the API's reference-counted handles. Copies of a handle refer to the same object, and
// any thread may use that object, at the same time as other threads. A default-constructed or
// moved-from handle is empty. A call on an empty handle returns Code::invalid_argument where it can
// return an error, and otherwise does nothing or returns an empty result.
template <class State>
class Handle {
 public:
  explicit operator bool() const { return state_ != nullptr; }
  friend bool operator==(const Handle&, const Handle&) = default;

 private:
  friend struct Access;
  std::shared_ptr<State> state_;
};

}  // namespace detail

// A parameter type that accepts a braced list as well as any contiguous range. A List borrows its
// elements, so do not keep one after the call.
template <class T>
class List : public std::span<const T> {
 public:
  using std::span<const T>::span;
  List(std::span<const T> elements) : std::span<const T>(elements) {}
  List(std::initializer_list<T> elements) : std::span<const T>(elements.begin(), elements.size()) {}
};

// The time at which a wait gives up: never (the default), after a duration from now, or at a point
// in time. A duration of zero or less only polls, and one of 100 years or more means never.
class Deadline {
 public:
  using Clock = std::chrono::steady_clock;

  Deadline() = default;
  Deadline(Clock::time_point time) : time_(time) {}
  template <class Rep, class Period>
  Deadline(std::chrono::duration<Rep, Period> timeout) {
    // This is floating point, because converting a huge count to nanoseconds would overflow.
    const std::chrono::duration<double> seconds = timeout;
    if (seconds.count() <= 0) {
      time_ = Clock::time_point::min();
    } else if (seconds < std::chrono::years(100)) {
      time_ = Clock::now() + std::chrono::ceil<Clock::duration>(seconds);
    }
  }

  bool never() const { return time_ == Clock::time_point::max(); }
  Clock::time_point time() const { return time_; }

 private:
  Clock::time_point time_ = Clock::time_point::max();
};

// Returns the library's version, such as "0.2.0".
HALYARD_API const char* version();

}  // namespace halyard
