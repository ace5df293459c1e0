// The trace's file. A thread of its own writes it, so that a slow disk delays no work, and a run
// that hangs or is killed leaves all but its last moments.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "common/run_outcome.hpp"
#include "trace/packets.hpp"

namespace halyard::trace {

// On that thread, a closed pipe or a size limit is only an error. It throws if none can start.
std::thread start_without_signals(std::function<void()> body);

class Output {
 public:
  // `{pid}` in the path stands for the process's id. A file that cannot be opened fails `finish`.
  explicit Output(std::string path);
  ~Output();

  // Empties the packets. It blocks only while the thread has yet to take the last large batch.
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
  std::string problem_;  // the first; nothing is written after it

  std::mutex mutex_;
  std::condition_variable changed_;
  std::string waiting_;
  bool stopping_ = false;
  std::thread writer_;
};

}  // namespace halyard::trace
