// Walks JSON as it is read, and keeps none of it.
#pragma once

#include <functional>

#include "parameters/cursor.hpp"

namespace halyard::parameters {

// A value, or the start or the end of an object or an array.
struct JsonStep {
  enum class Kind { object, array, end, text, whole_number, other };

  Kind kind;
  size_t depth;          // zero for the outermost value, and for its end
  std::string_view key;  // if it starts a member of an object
  std::string_view text{};
  uint64_t number = 0;
};

// The next `length` bytes must be one value. The visitor's first error ends the walk.
Status walk_json(Cursor& file, uint64_t length,
                 const std::function<Status(const JsonStep&)>& visitor);

}  // namespace halyard::parameters
