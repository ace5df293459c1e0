// The list of threads that are inside a driver, for hang reports and the watchdog.
#pragma once

#include <vector>

#include "base/chain.hpp"
#include "base/system.hpp"
#include "sync/blocked_waits.hpp"

namespace halyard::detail {

class Backend;

// Lists the calling thread for as long as this object lives, if any watchdog is running.
class DriverCall : public Link<DriverCall> {
 public:
  struct Record {
    std::string device;
    const Backend* backend;  // only to compare
    const char* function;
    int thread;
    Clock::time_point since;
  };

  // No function means that the device is being opened.
  DriverCall(const Backend& backend, const void* function) {
    if (watchdog_count.load(std::memory_order_relaxed) > 0) [[unlikely]] {
      enter(backend, function);
    }
  }
  DriverCall(const DriverCall&) = delete;
  DriverCall& operator=(const DriverCall&) = delete;
  ~DriverCall() {
    if (backend_) [[unlikely]] {
      leave();
    }
  }

  // Leaves out the fence vtable's `wait`, which may block for any time, and a `poll` that is not
  // late.
  static std::vector<Record> all();

 private:
  void enter(const Backend& backend, const void* function);
  void leave();

  const Backend* backend_ = nullptr;  // null unless the call is listed
  const char* function_ = nullptr;
  int thread_ = 0;
  Clock::time_point since_;
};

}  // namespace halyard::detail
