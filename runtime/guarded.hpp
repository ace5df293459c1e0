// Errors are values here, but an application's callback may throw, and so may an allocation.
#pragma once

#include <fmt/format.h>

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
    return Status(Code::out_of_memory, "the host is out of memory");
  } catch (const std::exception& exception) {
    return Status(Code::aborted, fmt::format("{} threw: {}", name, exception.what()));
  } catch (...) {
    return Status(Code::aborted, fmt::format("{} threw", name));
  }
}

}  // namespace halyard::runtime
