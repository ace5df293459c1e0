// Errors are values here, but an application's callback may throw, and so may an allocation.
#pragma once

#include <fmt/format.h>

#include "base/error.hpp"
#include "halyard/status.hpp"

namespace halyard::runtime {

// The function returns a Status or a Result. `name` is such as "the trace sink".
template <class Function>
std::invoke_result_t<Function> guarded(std::string_view name, const Function& function) {
  try {
    return function();
  } catch (const Exception& exception) {
    return exception.status();
  } catch (const std::bad_alloc&) {
    return Status::out_of_host_memory();
  } catch (const std::exception& exception) {
    return halyard::detail::error(Code::aborted, "{} threw: {}", name, exception.what());
  } catch (...) {
    return halyard::detail::error(Code::aborted, "{} threw", name);
  }
}

}  // namespace halyard::runtime
