// The trace's file. A background thread writes it, so a slow disk delays no work, and a run that
// hangs or is killed loses only its last moments.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "common/run_outcome.hpp"
#include "trace/packets.hpp"

namespace halyard::trace {

// Starts a thread with all signals blocked, so that a closed pipe or a file size limit gives an
// error and does not end the process. It throws if the thread cannot start.
std::thread start_without_signals(std::function<void()> body);

class Output {
 public:
  // `{pid}` in the path stands for the process's id. A file that cannot be opened fails `finish`.
  explicit Output(std::string path);
  ~Output();

  // Moves the packets to the writing thread. It blocks only if that thread has not yet taken the
  // previous large batch.
  void take(Packets& packets);
  // Throws if anything could not be written.
  void finish(const plugin::RunOutcome& run);

 private:
  void run();
  void write(std::string_view bytes);
  void stop();

  std::string path_;
  std::optional<formats::LayerFile> file_;
  uint64_t written_ = 0;
  std::string problem_;  // the first error, after which nothing is written

  std::mutex mutex_;
  std::condition_variable changed_;
  std::string waiting_;
  bool stopping_ = false;
  std::thread writer_;
};

}  // namespace halyard::trace
