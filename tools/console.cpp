#include "console.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <sstream>

#include "halyard/channel.hpp"

#include "support/descriptor.hpp"

namespace halyard::tools {

void prepare_streams() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // A closed stream's number would go to the next file opened. This takes it, and refuses writes.
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) {
      ::open("/", O_RDONLY);
    }
  }
}

Status print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    return detail::system_error().with_context("writing to standard output");
  }
  return {};
}

std::string message_prefix() {
  const JobPlace place = job_place();
  return place.count > 1 ? fmt::format("halyard: rank {}: ", place.rank) : "halyard: ";
}

void report(const Status& error) {
  // A colon at the end of a line starts a compiler's log, and a program's call stack is indented
  // already. Indented, none of it passes for a message.
  const std::string message = error.message();
  const size_t colon = message.find(":\n");
  const size_t stack = message.find("\n  in ");
  const size_t end =
      std::min({colon == std::string::npos ? colon : colon + 1, stack, message.size()});
  std::string text = fmt::format("{}{}\n", message_prefix(), printable(message.substr(0, end)));
  std::istringstream rest(message.substr(std::min(end + 1, message.size())));
  for (std::string line; std::getline(rest, line);) {
    text +=
        fmt::format("{}{}\n", end == stack && line.starts_with("  ") ? "" : "  ", printable(line));
  }
  std::fputs(text.c_str(), stderr);
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    // fmt would escape these two as well, and messages hold text that is quoted already.
    const size_t length = std::min(text.find_first_of("\"\\"), text.size());
    const std::string quoted = fmt::format("{:?}", text.substr(0, length));
    result.append(quoted, 1, quoted.size() - 2).append(text.substr(length, 1));
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return result;
}

std::string shell_word(std::string_view word) {
  const auto is_plain = [](unsigned char character) {
    return std::isalnum(character) != 0 ||
           std::ranges::count(std::string_view("+,-./:=@_"), character) != 0;
  };
  if (std::ranges::all_of(word, is_plain)) {
    return std::string(word);
  }
  // Only $'...' can spell what is not printable.
  const bool escaped = printable(word) != word;
  std::string quoted = escaped ? "$'" : "'";
  for (const unsigned char character : word) {
    if (escaped && !is_plain(character)) {
      quoted += fmt::format("\\x{:02x}", character);
    } else if (character == '\'') {
      quoted += "'\\''";
    } else {
      quoted += static_cast<char>(character);
    }
  }
  return quoted + '\'';
}

std::string format_size(uint64_t bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  const int unit = static_cast<int>(std::bit_width(bytes / 2)) / 10;
  return fmt::format("{:.4g} {}", std::ldexp(bytes, -10 * unit), units[unit]);
}

}  // namespace halyard::tools
