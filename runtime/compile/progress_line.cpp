#include "compile/progress_line.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "support/text.hpp"

namespace halyard::compile {
namespace {

bool is_capable_terminal() {
  const char* const kind = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

}  // namespace

ProgressLine::ProgressLine(bool wanted, std::string name)
    : enabled_(wanted && is_capable_terminal()), name_(std::move(name)) {}

void ProgressLine::update() {
  if (!enabled_) {
    return;
  }
  const auto elapsed =
      std::chrono::floor<std::chrono::seconds>(std::chrono::steady_clock::now() - start_);
  std::string line = fmt::format("compiling {}, {} s: {}", quote(name_), elapsed.count(), stage_);
  if (elapsed.count() > 0 && line != shown_) {
    // Wrapping is off meanwhile, since a line that wraps could not be erased.
    std::fprintf(stderr, "\r\33[K\33[?7l%s\33[?7h", line.c_str());
    shown_ = std::move(line);
  }
}

void ProgressLine::erase() {
  if (!shown_.empty()) {
    std::fputs("\r\33[K", stderr);
    shown_.clear();
  }
}

}  // namespace halyard::compile
