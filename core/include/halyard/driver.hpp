// Optional help for drivers in C++: errors as exceptions that stop at the edge of the plugin.
#pragma once

#include <new>
#include <stdexcept>
#include <string>

#include "halyard/driver.h"

namespace halyard::plugin {

// Set it in halyard_driver_entry. Hidden, so that each plugin has its own.
[[gnu::visibility("hidden")]] inline const hy_host* host = nullptr;

class Error : public std::runtime_error {
 public:
  Error(uint32_t code, const std::string& message) : std::runtime_error(message), code_(code) {}

  uint32_t code() const { return code_; }
  hy_status status() const { return host->error(code_, "%s", what()); }

 private:
  uint32_t code_;
};

// Wrap the body of each function that the core calls. `subject` says in an error whose code threw.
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
