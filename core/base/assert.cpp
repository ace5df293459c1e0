#include "base/assert.hpp"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

namespace halyard::detail {

void abort_with(const char* format, ...) {
  std::fputs("halyard: an invariant is broken: ", stderr);
  va_list arguments;
  va_start(arguments, format);
  std::vfprintf(stderr, format, arguments);
  va_end(arguments);
  std::fputc('\n', stderr);
  std::abort();
}

}  // namespace halyard::detail
