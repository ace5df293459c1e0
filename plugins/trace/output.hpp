// The trace's file. A thread of its own writes it, so that a slow disk delays no work, and a run
// that hangs or is killed leaves all but its last moments.
#pragma once

#include <array>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "trace/packets.hpp"

namespace halyard::trace {

class Output {
 public:
  // Threads that use different stripes do not contend. Stripe 0 is written first.
  static constexpr size_t stripe_count = 32;

  // `{pid}` in the path stands for the process's id. A file that cannot be opened fails `finish`.
  explicit Output(std::string path);
  ~Output();

  // Empties the packets. It blocks only while the disk is far behind.
  void take(size_t stripe, Packets& packets);
  // Throws if anything could not be written.
  void finish();

 private:
  struct alignas(64) Stripe {
    std::mutex mutex;
    std::string bytes;
  };

  void open();
  void run();
  void write(std::string_view bytes);
  void stop();

  std::string path_;
  int fd_ = -1;
  uint64_t written_ = 0;
  std::string problem_;  // the first; nothing is written after it
  std::array<Stripe, stripe_count> stripes_;

  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t rounds_ = 0;  // of emptying every stripe
  bool wanted_ = false;
  bool stopping_ = false;
  std::thread writer_;
};

}  // namespace halyard::trace
