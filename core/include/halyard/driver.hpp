// Optional helpers for drivers that are written in C++. Such a driver throws Error, and `guarded`
// converts the exception to a hy_status before it can leave the plugin.
#pragma once

#include <new>
#include <stdexcept>
#include <string>

#include "halyard/driver.h"

namespace halyard::plugin {

// Set this in halyard_driver_entry. The variable is hidden, so each plugin has its own copy.
[[gnu::visibility("hidden")]] inline const hy_host* host = nullptr;

// An exception with one of the error codes of halyard/driver.h.
class Error : public std::runtime_error {
 public:
  Error(uint32_t code, const std::string& message) : std::runtime_error(message), code_(code) {}

  uint32_t code() const { return code_; }
  // Returns a new error, which the caller owns.
  hy_status status() const { return host->error(code_, "%s", what()); }

 private:
  uint32_t code_;
};

// Calls the function, and returns HY_OK or an error for whatever it threw. Wrap the body of each
// function that the core calls in this. `subject` names the plugin in the error's message.
template <class Function>
hy_status guarded(const Function& function, const char* subject = "driver") noexcept {
  try {
    function();
    return HY_OK;
  } catch (const Error& error) {
    return error.status();
  } catch (const std::bad_alloc&) {
    return host->error(HY_OUT_OF_MEMORY, "the %s ran out of host memory", subject);
  } catch (const std::exception& error) {
    return host->error(HY_INTERNAL, "the %s failed: %s", subject, error.what());
  } catch (...) {
    return host->error(HY_INTERNAL, "the %s threw an exception of unknown type", subject);
  }
}

}  // namespace halyard::plugin
