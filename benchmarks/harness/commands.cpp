#include "harness/commands.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <sstream>
#include <system_error>

#include "harness/folders.hpp"

namespace halyard::bench {
namespace {

// Takes what a program prints. Unlike a pipe, it needs no reader while the program is timed.
class Capture {
 public:
  Capture() : fd_(memfd_create("capture", MFD_CLOEXEC)) {
    verify(fd_ >= 0, "cannot make a file in memory");
  }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() { close(fd_); }

  int fd() const { return fd_; }
  std::string text() const {
    std::ostringstream text;
    text << std::ifstream(fmt::format("/proc/self/fd/{}", fd_)).rdbuf();
    return text.str();
  }

 private:
  int fd_;
};

pid_t spawn(Command command, const Capture& output, const Capture& errors) {
  std::vector<char*> words;
  for (std::string& word : command) {
    words.push_back(word.data());
  }
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output.fd(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.fd(), STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw std::system_error(error, std::generic_category(), "cannot start " + command[0]);
  }
  return child;
}

// True too where the kernel is too old to tell.
bool ends_within(pid_t child, std::chrono::milliseconds limit) {
  pollfd end = {static_cast<int>(syscall(SYS_pidfd_open, child, 0)), POLLIN};
  if (end.fd < 0) {
    return true;
  }
  const int ready = TEMP_FAILURE_RETRY(poll(&end, 1, static_cast<int>(limit.count())));
  close(end.fd);
  return ready != 0;
}

double seconds_of(timeval time) {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) * 1e-6;
}

std::string present_or_skip(const std::filesystem::path& program) {
  if (!std::filesystem::exists(program)) {
    throw Skipped(fmt::format("needs {}, which ./dev bench provides", program.string()));
  }
  return program;
}

std::string name_of(const Command& command) {
  return std::filesystem::path(command.front()).filename();
}

}  // namespace

Command operator+(Command command, const Command& arguments) {
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

std::string halyard_command() { return present_or_skip(program_folder() / "halyard"); }

std::string python_command() { return present_or_skip(source_folder() / "build/venv/bin/python"); }

std::string iree_command(std::string_view tool) {
  static const std::filesystem::path packages =
      run_to_success({python_command(), "-c",
                      "import sysconfig; print(sysconfig.get_path('platlib'), end='')"})
          .output;
  return present_or_skip(packages / "iree/_runtime_libs" / tool);
}

Finished run_command(const Command& command, std::chrono::seconds limit) {
  const Capture output;
  const Capture errors;
  const double start = wall_seconds();
  const pid_t child = spawn(command, output, errors);
  const bool in_time = ends_within(child, limit);
  if (!in_time) {
    kill(child, SIGKILL);
  }
  int status = 0;
  rusage usage{};
  verify(wait4(child, &status, 0, &usage) == child, "cannot wait for a command");
  const Cost cost{wall_seconds() - start, seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime)};
  if (!in_time) {
    throw std::runtime_error(
        fmt::format("{} was stopped after {} s", fmt::join(command, " "), limit.count()));
  }
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), output.text(),
          errors.text(), cost};
}

Finished run_to_success(const Command& command) {
  Finished finished = run_command(command);
  if (finished.status != 0) {
    throw std::runtime_error(fmt::format("{} ended with status {}: {:.2000}{:.2000}",
                                         fmt::join(command, " "), finished.status, finished.errors,
                                         finished.output));
  }
  return finished;
}

Side whole_run(const Command& command) {
  return {name_of(command), [command](const Stopwatch&) { return run_to_success(command).cost; }};
}

double peak_mebibytes(const Command& command) {
  // A child's figure starts at its parent's peak, so a small program has to be the parent.
  const Command time = {present_or_skip("/usr/bin/time"), "--format=\n%M"};
  const std::string errors = run_to_success(time + command).errors;
  return std::stod(errors.substr(errors.rfind('\n', errors.size() - 2))) / 1024;
}

Measurement compare_peak_memory(const Command& work, const Command& baseline) {
  const auto line = [](const Command& command, double mebibytes) {
    return fmt::format("{:<40} {:>6.1f} MiB", name_of(command), mebibytes);
  };
  const double of_work = peak_mebibytes(work);
  const double of_baseline = peak_mebibytes(baseline);
  return {of_work / of_baseline, {line(work, of_work), line(baseline, of_baseline)}};
}

}  // namespace halyard::bench
