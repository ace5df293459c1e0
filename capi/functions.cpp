// Calling functions, and waiting for their results.
#include "capi/values.hpp"

using namespace halyard;
using namespace halyard::capi;

HALYARD_API halyard_error* halyard_function_is_stateless(halyard_function* function,
                                                         bool* stateless) {
  return answer(__func__, stateless, [&] { return object_of(function).is_stateless(); });
}

HALYARD_API halyard_error* halyard_function_call(halyard_function* function,
                                                 const halyard_value* inputs, uint32_t input_count,
                                                 halyard_value* results, uint32_t result_count) {
  return give_values(__func__, results, result_count, "result", [&] {
    const Function& callee = object_of(function);
    // Before the call, which may change the program's state.
    check_room(callee.results().size(), result_count, "result");
    return callee.call(values_of(inputs, input_count, "input"));
  });
}

HALYARD_API halyard_error* halyard_function_call_async(halyard_function* function,
                                                       const halyard_value* inputs,
                                                       uint32_t input_count, halyard_fence* wait,
                                                       halyard_call** call) {
  return give(__func__, call, [&] {
    return object_of(function).call_async(values_of(inputs, input_count, "input"),
                                          fence_or_none(wait));
  });
}

HALYARD_API void halyard_function_release(halyard_function* function) { delete function; }

HALYARD_API halyard_error* halyard_call_get_fence(halyard_call* call, halyard_fence** fence) {
  return give(__func__, fence, [&] { return object_of(call).done(); });
}

HALYARD_API halyard_error* halyard_call_get_tensor(halyard_call* call, uint32_t index,
                                                   halyard_tensor** tensor) {
  return give(__func__, tensor, [&] { return object_of(call).tensor(index); });
}

HALYARD_API halyard_error* halyard_call_wait(halyard_call* call, int64_t timeout,
                                             halyard_value* results, uint32_t result_count) {
  return give_values(__func__, results, result_count, "result",
                     [&] { return object_of(call).wait(deadline_of(timeout)); });
}

HALYARD_API halyard_error* halyard_call_wait_for_return(halyard_call* call, int64_t timeout,
                                                        halyard_value* results,
                                                        uint32_t result_count) {
  return give_values(__func__, results, result_count, "result",
                     [&] { return object_of(call).pending_results(deadline_of(timeout)); });
}

HALYARD_API void halyard_call_release(halyard_call* call) { delete call; }
