// The exceptions of the capture format's code. It cannot use Status, which is part of libhalyard,
// because the record layer does not link that library.
#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <stdexcept>
#include <system_error>

namespace halyard::capture {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A record breaks the format's rules. The reader adds its position.
class Damage : public Error {
 public:
  using Error::Error;
};

// A record holds something that only a later release knows.
class TooNew : public Error {
 public:
  using Error::Error;
};

template <class Kind = Error, class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Kind(fmt::format(format, std::forward<Arguments>(arguments)...));
}

// Why the last system call failed.
inline std::string system_cause() { return std::generic_category().message(errno); }

}  // namespace halyard::capture
