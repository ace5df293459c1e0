// Makes errors, and passes them through the C ABI and between threads.
#pragma once

#include <fmt/core.h>

#include <atomic>
#include <new>
#include <string>

#include "halyard/driver.h"
#include "halyard/status.hpp"

struct hy_error {
  halyard::Status status;
};

namespace halyard::detail {

// Makes an error with a formatted cause. This never throws std::bad_alloc, so cascades and
// destructors may call it.
template <class... Args>
[[gnu::cold]] Status error(Code code, fmt::format_string<Args...> format, Args&&... args) try {
  return {code, fmt::format(format, std::forward<Args>(args)...)};
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

// Returns the function's Status or Result, or out_of_host_memory if the function throws
// std::bad_alloc.
template <class Function>
std::invoke_result_t<Function> catch_bad_alloc(const Function& function) try {
  return function();
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

inline Status empty_handle(std::string_view type) {
  return error(Code::invalid_argument, "the {} handle is empty", type);
}

// Makes the error for a driver that broke one of the rules in docs/rules.md.
inline Status broken_rule(std::string_view rule, std::string_view how) {
  return error(Code::internal, "the driver broke the rule {}: {}", rule, how);
}

// A sentinel for an error that there was no memory to hold. Compare the pointer, and never delete
// it.
inline hy_status unallocated_error() {
  return reinterpret_cast<hy_status>(const_cast<Status*>(&Status::out_of_host_memory()));
}

// Takes ownership of a status from the C ABI.
inline Status adopt(hy_status status) {
  if (status == HY_OK) {
    return {};
  }
  if (status == unallocated_error()) {
    return Status::out_of_host_memory();
  }
  const std::unique_ptr<hy_error> owned(status);
  return std::move(owned->status);
}

// Converts a Status for the C ABI. The receiver owns the result.
inline hy_status give_away(Status status) {
  if (status.ok()) {
    return HY_OK;
  }
  hy_status held = new (std::nothrow) hy_error{std::move(status)};
  return held ? held : unallocated_error();
}

// Keeps the first error that any thread gives it.
class FirstError {
 public:
  FirstError() = default;
  FirstError(const FirstError&) = delete;
  FirstError& operator=(const FirstError&) = delete;
  ~FirstError() { discard(error_.load(std::memory_order_relaxed)); }

  // Returns true if this call stored an error. If there is no memory for a copy of the status,
  // Status::out_of_host_memory is stored in its place.
  bool set(const Status& status) {
    if (status.ok() || has_value()) {
      return false;
    }
    const Status* expected = nullptr;
    const Status* copy = new (std::nothrow) Status(status);
    copy = copy ? copy : &Status::out_of_host_memory();
    if (!error_.compare_exchange_strong(expected, copy)) {
      discard(copy);
      return false;
    }
    return true;
  }

  bool has_value() const { return error_.load() != nullptr; }
  Status get() const {
    const Status* stored = error_.load();
    return stored ? *stored : Status();
  }

 private:
  static void discard(const Status* copy) {
    if (copy && copy != &Status::out_of_host_memory()) {
      delete copy;
    }
  }

  std::atomic<const Status*> error_ = nullptr;
};

// Calls a function that returns a Status or a Result, and turns whatever it throws into an error.
// `name` tells the reader of that error whose code threw, such as "the trace sink", and may be
// empty.
template <class Function>
std::invoke_result_t<Function> guarded(std::string_view name, const Function& function) {
  try {
    return function();
  } catch (const Exception& exception) {
    return exception.status();
  } catch (const std::bad_alloc&) {
    return Status::out_of_host_memory();
  } catch (const std::exception& exception) {
    return error(Code::aborted, "{}{}{}", name, name.empty() ? "" : " threw: ", exception.what());
  } catch (...) {
    return name.empty() ? error(Code::aborted, "an exception of unknown type was thrown")
                        : error(Code::aborted, "{} threw", name);
  }
}

template <class Function>
Status guarded(const Function& function) {
  return guarded({}, [&]() -> Status { return function(); });
}

}  // namespace halyard::detail
