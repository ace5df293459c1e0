#include "child_process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "support/descriptor.hpp"
#include "support/error.hpp"

namespace halyard::tools {
namespace {

[[noreturn]] void work_as_child(const ChildWork& work, int answer) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // What a plugin prints must not become part of the command's results.
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  try {
    ::dprintf(answer, "%s%c", work([=] { ::dprintf(answer, " "); }).c_str(), '\0');
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    ::_exit(1);
  }
  // A plugin's exit handlers may remove its files, or release its hardware.
  std::exit(0);
}

// Returns false if the child is still running after that time.
bool reap(pid_t child, int milliseconds, int& status) {
  for (int waited = 0; waited < milliseconds; ++waited) {
    if (::waitpid(child, &status, WNOHANG) != 0) {
      return true;
    }
    ::poll(nullptr, 0, 1);
  }
  return false;
}

}  // namespace

Result<std::string> run_in_child(const ChildWork& work, std::chrono::duration<double> timeout) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    return detail::system_error();
  }
  const detail::Descriptor reading(ends[0]);
  detail::Descriptor writing(ends[1]);
  // If whoever started the command ignores this, how the child ended would be lost.
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t child = ::fork();
  if (child < 0) {
    return detail::system_error();
  }
  if (child == 0) {
    work_as_child(work, writing.get());
  }
  writing = {};

  std::string text;
  pollfd news = {reading.get(), POLLIN};
  const auto milliseconds = static_cast<int>(timeout.count() * 1000);
  for (ssize_t count = 1; count > 0 && !text.ends_with('\0');) {
    std::array<char, 1 << 16> bytes;
    count = TEMP_FAILURE_RETRY(::poll(&news, 1, milliseconds)) > 0
                ? ::read(news.fd, bytes.data(), bytes.size())
                : 0;
    text.append(bytes.data(), std::max<ssize_t>(count, 0));
  }
  int status = 0;
  const bool has_ended = reap(child, news.revents != 0 ? 2000 : 1, status);
  if (!has_ended) {
    // A process that is stuck inside a kernel driver cannot die, and is left behind.
    ::kill(child, SIGKILL);
    reap(child, 1000, status);
  }
  if (text.ends_with('\0')) {
    return text.substr(0, text.size() - 1);
  }
  if (!has_ended) {
    return Status(Code::deadline_exceeded, fmt::format("it hung for {} s", timeout.count()));
  }
  return Status(Code::aborted, WIFSIGNALED(status)
                                   ? fmt::format("it crashed ({})", ::strsignal(WTERMSIG(status)))
                                   : fmt::format("it exited with status {}", WEXITSTATUS(status)));
}

}  // namespace halyard::tools
