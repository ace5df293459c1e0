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

constexpr auto longest_delay = 100ms;
constexpr size_t worth_writing = 128 << 10;
constexpr size_t stripe_limit = 512 << 10;

std::string last_error() { return std::generic_category().message(errno); }

// The new thread inherits this. There, a closed pipe or a size limit is only an error.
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

Output::Output(std::string path) : path_(plugin::with_process_id(std::move(path))) {
  try {
    open();
    const SignalsBlocked blocked;
    writer_ = std::thread([this] { run(); });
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

void Output::take(size_t stripe, Packets& packets) {
  std::unique_lock stripe_lock(stripes_[stripe].mutex);
  const size_t before = stripes_[stripe].bytes.size();
  const size_t after = stripes_[stripe].bytes.append(packets.bytes()).size();
  stripe_lock.unlock();
  packets.clear();

  const bool is_full = after > stripe_limit;
  if (is_full || (before <= worth_writing && after > worth_writing)) {
    std::unique_lock lock(mutex_);
    wanted_ = true;
    changed_.notify_all();
    changed_.wait(lock, [&, round = rounds_] { return !is_full || rounds_ != round; });
  }
}

void Output::run() {
  pthread_setname_np(pthread_self(), "halyard-trace");
  std::string bytes;
  for (bool last = false; !last;) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, longest_delay, [this] { return wanted_ || stopping_; });
    wanted_ = false;
    last = stopping_;
    lock.unlock();
    for (Stripe& stripe : stripes_) {
      std::unique_lock stripe_lock(stripe.mutex);
      if (!stripe.bytes.empty()) {
        bytes.swap(stripe.bytes);
        stripe_lock.unlock();
        write(bytes);
        bytes.clear();
      }
    }
    lock.lock();
    ++rounds_;
    changed_.notify_all();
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
