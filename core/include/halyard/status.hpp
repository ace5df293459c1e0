// Errors are returned as values. A function that returns a Status or a Result reports a failed host
// allocation that way too, as Code::out_of_memory. Any other function that allocates throws
// std::bad_alloc, as the standard library does. For callers who prefer exceptions, Status::check
// and Result::value throw Exception on an error.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "halyard/base.hpp"

namespace halyard {

// The kinds of error. Their numbers equal those of the codes in halyard/driver.h.
enum class Code : uint32_t {
  ok = 0,
  invalid_argument,
  not_found,
  out_of_range,
  out_of_memory,
  unsupported,
  unavailable,
  failed_precondition,
  deadline_exceeded,
  cancelled,
  aborted,
  device_lost,
  io_error,
  internal,
};

// Either success, or an error with a code, a cause and a chain of context. An error is immutable
// and shared between copies, so a Status is cheap to copy and safe to pass between threads.
class [[nodiscard]] HALYARD_API Status {
 public:
  Status() = default;
  // Code::ok gives success, and ignores the cause. If there is no memory to hold the error, the
  // result is out_of_host_memory.
  Status(Code code, std::string cause);
  // Returns the error for a failed host allocation. Neither this call nor copying its result
  // allocates.
  static const Status& out_of_host_memory() noexcept;

  bool ok() const { return error_ == nullptr; }
  Code code() const;
  // Returns what first went wrong, without context. The view is valid as long as this Status is.
  std::string_view cause() const;
  // Returns the context and the cause, outermost first: "loading a.spv: the file is empty".
  std::string message() const;
  // Returns the same error, with what was being done added to the front of its message. Success
  // stays success. If memory runs out, the error is returned without the new context.
  Status with_context(std::string context) const;
  // Throws Exception if this is an error.
  void check() const;

 private:
  struct Error;
  std::shared_ptr<const Error> error_;
};

// A Status as an exception. what() is the status's message.
class HALYARD_API Exception : public std::runtime_error {
 public:
  explicit Exception(Status status);
  const Status& status() const { return status_; }

 private:
  Status status_;
};

// A value, or the error that prevented it. If the result holds an error, `value`, `*` and `->`
// throw Exception.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Status error)
      : status_(error.ok() ? Status(Code::internal, "a result has neither a value nor an error")
                           : std::move(error)) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }

  T& value() & { return checked(*this); }
  const T& value() const& { return checked(*this); }
  T value() && { return std::move(checked(*this)); }

  T& operator*() & { return value(); }
  const T& operator*() const& { return value(); }
  T operator*() && { return std::move(value()); }
  T* operator->() { return &value(); }
  const T* operator->() const { return &value(); }

 private:
  static auto& checked(auto& self) {
    if (!self.value_.has_value()) {
      throw Exception(self.status_);
    }
    return *self.value_;
  }

  Status status_;
  std::optional<T> value_;
};

}  // namespace halyard

// Evaluates a Status, and returns it from the enclosing function if it is an error.
#define HALYARD_TRY(...)                                                          \
  do {                                                                            \
    if (::halyard::Status halyard_status = (__VA_ARGS__); !halyard_status.ok()) { \
      return halyard_status;                                                      \
    }                                                                             \
  } while (false)

// HALYARD_ASSIGN(auto x, f()) unwraps a Result, or returns its error from the enclosing function.
#define HALYARD_ASSIGN(target, ...) \
  HALYARD_DETAIL_ASSIGN(HALYARD_DETAIL_NAME(__COUNTER__), target, __VA_ARGS__)
#define HALYARD_DETAIL_NAME(number) HALYARD_DETAIL_PASTE(number)
#define HALYARD_DETAIL_PASTE(number) halyard_result_##number
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations.
#define HALYARD_DETAIL_ASSIGN(result, target, ...) \
  auto result = (__VA_ARGS__);                     \
  if (!result.ok()) {                              \
    return result.status();                        \
  }                                                \
  target = std::move(result).value()
// NOLINTEND(bugprone-macro-parentheses)
