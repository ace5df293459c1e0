#include "conform/worker.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

namespace halyard::tools::conform {
namespace {

constexpr size_t kept_output = 32 << 10;

// The runner has one thread, so its child may call anything.
[[noreturn]] void become_worker(std::vector<std::string>& command, pid_t runner, int channel,
                                int output) {
  // In a group of its own, Ctrl-C does not look like a crash, and its children can be found.
  ::setpgid(0, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (const int nothing = ::open("/dev/null", O_RDONLY | O_CLOEXEC); nothing >= 0) {
    ::dup2(nothing, STDIN_FILENO);
  }
  ::dup2(output, STDOUT_FILENO);
  ::dup2(output, STDERR_FILENO);
  ::fcntl(channel, F_SETFD, 0);
  std::signal(SIGPIPE, SIG_DFL);
  std::vector<char*> words;
  for (std::string& word : command) {
    words.push_back(word.data());
  }
  words.push_back(nullptr);
  if (::getppid() == runner) {
    // execvp would hand a program for another processor to the shell.
    (command[0].find('/') == std::string::npos ? ::execvp : ::execv)(words[0], words.data());
    ::dprintf(STDERR_FILENO, "cannot run %s: %s%s\n", words[0], std::strerror(errno),
              errno == ENOEXEC ? "; under an emulator, name it with --launcher" : "");
  }
  ::_exit(127);
}

}  // namespace

Result<std::unique_ptr<Worker>> Worker::start(std::vector<std::string> command) {
  std::unique_ptr<Worker> worker(new Worker);
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return detail::system_error();
  }
  worker->channel_ = detail::Descriptor(ends[0]);
  const detail::Descriptor channel(ends[1]);
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    return detail::system_error();
  }
  worker->output_ = detail::Descriptor(ends[0]);
  const detail::Descriptor output(ends[1]);
  ::fcntl(ends[0], F_SETFL, O_NONBLOCK);

  command.push_back(fmt::format("--channel={}", channel.get()));
  // If whoever started the runner ignores this, how a worker ended would be lost.
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t runner = ::getpid();
  worker->process_ = ::fork();
  if (worker->process_ < 0) {
    return detail::system_error();
  }
  if (worker->process_ == 0) {
    become_worker(command, runner, channel.get(), output.get());
  }
  return worker;
}

Worker::~Worker() {
  if (process_ < 0) {
    return;
  }
  // It has not been reaped, so the number is still its own.
  ::kill(process_, SIGKILL);
  ::kill(-process_, SIGKILL);
  // A process that is stuck inside a kernel driver cannot die, and must not stop the run.
  for (int waited = 0; waited < 5000 && ::waitpid(process_, nullptr, WNOHANG) == 0; ++waited) {
    ::poll(nullptr, 0, 1);
  }
}

void Worker::watch(std::vector<pollfd>& descriptors) const {
  descriptors.push_back({channel_.get(), POLLIN});
  descriptors.push_back({output_.get(), POLLIN});
}

void Worker::send(const Message& message) const { send_message(channel_.get(), message); }

void Worker::hang_up() const { ::shutdown(channel_.get(), SHUT_WR); }

Message Worker::receive() const { return receive_message(channel_.get(), MSG_DONTWAIT); }

void Worker::collect_output() {
  // One read empties a pipe, and a worker that never stops printing cannot keep the runner here.
  std::array<char, 64 << 10> bytes;
  const ssize_t count = ::read(output_.get(), bytes.data(), bytes.size());
  printed_.append(bytes.data(), std::max<ssize_t>(count, 0));
  if (printed_.size() > kept_output) {
    printed_.replace(kept_output / 2, printed_.size() - kept_output, "\n[...]\n");
  }
}

std::string Worker::take_output() {
  collect_output();
  return std::exchange(printed_, {});
}

std::optional<std::string> Worker::ending() const {
  siginfo_t ended{};
  if (::waitid(P_PID, process_, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid == 0) {
    return std::nullopt;
  }
  if (ended.si_code != CLD_EXITED) {
    return fmt::format("was killed by signal {} ({})", ended.si_status,
                       ::strsignal(ended.si_status));
  }
  return ended.si_status == 0 ? "" : fmt::format("exited with status {}", ended.si_status);
}

}  // namespace halyard::tools::conform
