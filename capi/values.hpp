// Converts ranges, fences, timeouts and values between C and C++.
#pragma once

#include <algorithm>

#include "capi/handles.hpp"

namespace halyard::capi {

// For the converted arguments of one call. A short one takes nothing from the heap.
template <class T>
using Scratch = std::vector<T, detail::SpareAllocator<T>>;

// Null stands for the empty fence.
const Fence& fence_or_none(const halyard_fence* fence);
Deadline deadline_of(int64_t timeout);
Memory memory_of(halyard_memory memory);
uint64_t length_of(int64_t length);

Range range_of(const halyard_range* range, const char* what);
Scratch<Range> ranges_of(const halyard_range* first, uint32_t count, const char* what);
// The result holds a new handle of the buffer.
halyard_range new_range(const Range& range);

Pattern pattern_of(const void* bytes, uint32_t length);
Scratch<Constant> constants_of(const halyard_value* first, uint32_t count);
Scratch<Value> values_of(const halyard_value* first, uint32_t count, const char* noun);

// Refuses room for another number of values than there are.
void check_room(size_t needed, size_t room, const char* noun);
// Makes the targets hold the values, with new handles. If this throws, no handle is left.
void write_values(std::span<const Value> values, std::span<halyard_value> targets,
                  const char* noun);

// As guard, for a function that gives values. The body returns a Result of a vector of them.
template <class Body>
halyard_error* give_values(const char* function, halyard_value* first, uint32_t count,
                           const char* noun, const Body& body) noexcept {
  halyard_error* error = guard(function, [&]() -> Status {
    const std::span targets = array_of(first, count, "the places for the values");
    const Result<std::vector<Value>> values = body();
    HALYARD_TRY(values.status());
    write_values(*values, targets, noun);
    return {};
  });
  // This comes last, because the caller may use one array for the inputs and for the results.
  if (error && first) {
    std::fill_n(first, count, halyard_value{});
  }
  return error;
}

}  // namespace halyard::capi
