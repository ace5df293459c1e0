// What the queries of halyard/inspect.hpp have in common.
#pragma once

#include "program/state.hpp"
#include "support/error.hpp"

namespace halyard::detail {

// Runs a query on the contents of a module, and turns an empty handle or an exception into an
// error.
template <class T, class Query>
Result<T> query_module(const Module& module, const Query& query) {
  const auto& state = RuntimeAccess::state(module);
  if (!state) {
    return empty_handle("Module");
  }
  return guarded({}, [&]() -> Result<T> { return query(*state->module); });
}

}  // namespace halyard::detail
