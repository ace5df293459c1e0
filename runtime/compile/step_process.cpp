#include "compile/step_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "compile/installation.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace halyard::compile {
namespace {

// The descriptors that the child gets.
constexpr int child_socket = 3;
constexpr int child_lock = 4;
constexpr int tick_milliseconds = 50;

// This is `python -m halyard_compile`, with the package's folder in place of the working folder.
constexpr char launcher[] =
    "import sys; sys.path[:] = [sys.argv.pop(1)] + [each for each in sys.path if each]; "
    "import runpy; runpy.run_module('halyard_compile', run_name='__main__')";

constexpr std::array<std::string_view, 14> code_names{"ok",
                                                      "invalid_argument",
                                                      "not_found",
                                                      "out_of_range",
                                                      "out_of_memory",
                                                      "unsupported",
                                                      "unavailable",
                                                      "failed_precondition",
                                                      "deadline_exceeded",
                                                      "cancelled",
                                                      "aborted",
                                                      "device_lost",
                                                      "io_error",
                                                      "internal"};

std::vector<char*> to_pointers(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

Result<pid_t> spawn_step(const fs::path& python, const WorkFolder& folder, const fs::path& log,
                         int socket) {
  // These copies lie above the numbers that the child gets, so that none is overwritten early.
  const detail::Descriptor socket_copy(::fcntl(socket, F_DUPFD_CLOEXEC, child_lock + 1));
  const detail::Descriptor lock_copy(::fcntl(folder.lock(), F_DUPFD_CLOEXEC, child_lock + 1));
  if (!socket_copy || !lock_copy) {
    return detail::system_error();
  }
  std::vector<std::string> words{python, "-c", launcher, step_folder() / "python", folder.path()};
  std::vector<std::string> variables = step_environment(folder.path());
  const std::vector<char*> arguments = to_pointers(words);
  const std::vector<char*> environment = to_pointers(variables);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, socket_copy.get(), child_socket);
  ::posix_spawn_file_actions_adddup2(&actions, lock_copy.get(), child_lock);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(),
                                     O_WRONLY | O_CREAT | O_APPEND, 0600);
  ::posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  // In a group of its own, the child outlives a Ctrl-C for long enough to clear up.
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(
      &attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
  sigset_t signals;
  ::sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  pid_t process = -1;
  const int failure = ::posix_spawn(&process, python.c_str(), &actions, &attributes,
                                    arguments.data(), environment.data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) {
    return detail::system_error(failure);
  }
  return process;
}

}  // namespace

Result<std::unique_ptr<StepProcess>> StepProcess::start(const fs::path& python,
                                                        const WorkFolder& folder) {
  const fs::path package = step_folder() / "python/halyard_compile";
  if (std::error_code error; !fs::is_directory(package, error)) {
    return Status(Code::unavailable,
                  fmt::format("{} is missing; install Halyard again", package.string()));
  }
  std::unique_ptr<StepProcess> step(new StepProcess);
  step->python_ = python;
  step->log_ = folder.path() / "printed.log";
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return detail::system_error();
  }
  step->socket_ = detail::Descriptor(ends[0]);
  const detail::Descriptor other_end(ends[1]);
  const Result<pid_t> process = spawn_step(python, folder, step->log_, other_end.get());
  HALYARD_TRY(process.status().with_context("starting " + python.string()));
  step->process_ = *process;
  return step;
}

StepProcess::~StepProcess() {
  if (process_ < 0) {
    return;
  }
  // A forked copy of this process may hold the socket too, so closing it would not be enough.
  ::shutdown(socket_.get(), SHUT_RDWR);
  constexpr int patience_milliseconds = 3000;
  for (int waited = 0; ::waitpid(process_, nullptr, WNOHANG) == 0; ++waited) {
    if (waited == patience_milliseconds) {
      ::kill(-process_, SIGKILL);
    }
    ::poll(nullptr, 0, 1);
  }
}

void StepProcess::send(const Json& message) const {
  const std::string line = to_line(message);
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent =
        TEMP_FAILURE_RETRY(::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL));
    if (sent < 0) {
      return;
    }
    rest.remove_prefix(sent);
  }
}

Result<Json> StepProcess::receive(const std::function<Status()>& tick) {
  for (size_t searched = 0;;) {
    if (const size_t end = received_.find('\n', searched); end != std::string::npos) {
      Json message = Json::parse(received_.substr(0, end), nullptr, /*allow_exceptions=*/false);
      received_.erase(0, end + 1);
      if (!message.is_object()) {
        return Status(Code::internal, "the compile step sent a malformed message");
      }
      return message;
    }
    searched = received_.size();
    HALYARD_TRY(tick());
    if (pollfd waiting{socket_.get(), POLLIN}; ::poll(&waiting, 1, tick_milliseconds) > 0) {
      std::array<char, 4096> bytes{};
      const ssize_t got = TEMP_FAILURE_RETRY(::read(socket_.get(), bytes.data(), bytes.size()));
      if (got <= 0) {
        return explain_silence();
      }
      received_.append(bytes.data(), got);
    }
  }
}

Status StepProcess::explain_silence() const {
  constexpr size_t most_shown = 2000;
  const Result<std::string> log = detail::read_file(log_, most_shown);
  const std::string_view printed = log.ok() ? trim(*log) : "";
  return {Code::unavailable,
          fmt::format("{} ended without an answer; HALYARD_PYTHON can name another Python, of "
                      "version 3.11 or later{}{}",
                      python_.string(), printed.empty() ? "" : "; it printed:\n", printed)};
}

Json to_message(const Status& failure) {
  return {{"code", code_names.at(static_cast<size_t>(failure.code()))},
          {"message", failure.message()}};
}

Status to_status(const Json& failure) {
  const auto* const name =
      std::find(code_names.begin() + 1, code_names.end(), failure.at("code").get<std::string>());
  return {name == code_names.end() ? Code::internal : static_cast<Code>(name - code_names.begin()),
          failure.at("message")};
}

}  // namespace halyard::compile
