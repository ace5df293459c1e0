#include "trace/output.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <system_error>
#include <utility>

#include "common/output_file.hpp"
#include "common/printable.hpp"
#include "halyard/driver.hpp"

namespace halyard::trace {
namespace {

using namespace std::chrono_literals;

constexpr auto longest_delay = 50ms;
constexpr size_t worth_writing = 64 << 10;

std::string last_error() { return std::generic_category().message(errno); }

// A new thread inherits this.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_;
};

}  // namespace

std::thread start_without_signals(std::function<void()> body) {
  const SignalsBlocked blocked;
  return std::thread(std::move(body));
}

Output::Output(std::string path) : path_(plugin::with_process_id(std::move(path))) {
  try {
    open();
    writer_ = start_without_signals([this] { run(); });
  } catch (...) {
    if (fd_ >= 0) {
      ::close(fd_);
    }
    throw;
  }
}

Output::~Output() { stop(); }

void Output::open() {
  fd_ = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  struct stat file{};
  if (fd_ < 0 || ::fstat(fd_, &file) != 0) {
    problem_ = last_error();
  } else if (S_ISREG(file.st_mode)) {
    problem_ = plugin::claim_output(fd_);
  }
}

void Output::take(Packets& packets) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return waiting_.size() <= worth_writing; });
  waiting_.append(packets.bytes());
  packets.clear();
  if (waiting_.size() > worth_writing) {
    changed_.notify_all();
  }
}

void Output::run() {
  pthread_setname_np(pthread_self(), "halyard-trace");
  std::string bytes;
  for (bool last = false; !last; bytes.clear()) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, longest_delay,
                      [this] { return waiting_.size() > worth_writing || stopping_; });
    last = stopping_;
    bytes.swap(waiting_);
    changed_.notify_all();
    lock.unlock();
    write(bytes);
  }
}

void Output::write(std::string_view bytes) {
  for (std::string_view rest = bytes; problem_.empty() && !rest.empty();) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(fd_, rest.data(), rest.size()));
    if (count < 0) {
      problem_ = last_error();
      // Without the part of a packet, what there is still opens.
      std::ignore = ::ftruncate(fd_, static_cast<off_t>(written_));
      return;
    }
    rest.remove_prefix(count);
  }
  written_ += bytes.size();
}

void Output::stop() {
  if (!writer_.joinable()) {
    return;
  }
  std::unique_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
  lock.unlock();
  writer_.join();
  if (fd_ < 0) {
    return;
  }
  plugin::release_output(fd_);
  if (::close(fd_) != 0 && problem_.empty()) {
    problem_ = last_error();
  }
}

void Output::finish() {
  stop();
  if (!problem_.empty()) {
    throw plugin::Error(HY_IO_ERROR, fmt::format("cannot write the trace {}: {}",
                                                 plugin::printable(path_), problem_));
  }
}

}  // namespace halyard::trace
