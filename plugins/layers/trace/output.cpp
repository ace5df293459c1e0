#include "trace/output.hpp"

#include <unistd.h>

#include <csignal>
#include <system_error>
#include <utility>

#include "formats/layer_output/printable.hpp"
#include "halyard/driver.hpp"

namespace halyard::trace {
namespace {

using namespace std::chrono_literals;

constexpr auto longest_delay = 50ms;
constexpr size_t worth_writing = 64 << 10;

std::string last_error() { return std::generic_category().message(errno); }

// Blocks all signals on this thread while it lives. A new thread inherits the mask.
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
  try {
    return std::thread(std::move(body));
  } catch (const std::system_error& error) {
    throw plugin::Error(HY_OUT_OF_MEMORY,
                        fmt::format("cannot start a thread for the trace: {}; raise the limit on "
                                    "processes or on memory",
                                    error.code().message()));
  }
}

Output::Output(std::string path) : path_(formats::with_process_id(std::move(path))) {
  try {
    file_.emplace(path_, formats::LayerFile::Kind{"trace", Packets::starts_a_trace});
  } catch (const std::runtime_error& error) {
    problem_ = error.what();
  }
  writer_ = start_without_signals([this] { run(); });
}

Output::~Output() { stop(); }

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
  const int fd = file_ ? file_->fd() : -1;
  for (std::string_view rest = bytes; problem_.empty() && !rest.empty();) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(fd, rest.data(), rest.size()));
    if (count < 0) {
      problem_ = last_error();
      // Cutting off the partly written packet leaves a file that Perfetto can still open.
      std::ignore = ::ftruncate(fd, static_cast<off_t>(written_));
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
}

void Output::finish(const plugin::RunOutcome& run) {
  stop();
  try {
    if (file_ && problem_.empty()) {
      file_->check_written();
      run.keep_or_replace_earlier(*file_, "trace", "trace");
    }
  } catch (const std::runtime_error& error) {
    problem_ = error.what();
  }
  if (!problem_.empty()) {
    throw plugin::Error(HY_IO_ERROR, fmt::format("cannot write the trace {}: {}",
                                                 formats::printable(path_), problem_));
  }
}

}  // namespace halyard::trace
