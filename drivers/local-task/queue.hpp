// The device's one queue. A submission starts when those that it waits for have ended, and no other
// holds it up, so its timeline is the set of serials that are still unfinished.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "execution.hpp"

namespace halyard::local_task {

class Queue {
 public:
  Queue(hy_core* core, uint32_t workers);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  // False if it cannot take the submission until another has ended. It throws nothing.
  bool submit(const hy_submission& submission);
  // Helps with the submission and what it waits for. False if it gave up before the end.
  bool help(uint64_t serial, hy_waiter* waiter);
  // From its execution.
  void finished(uint64_t serial, hy_status status);

 private:
  struct Entry {
    const hy_submission* submission = nullptr;
    std::unique_ptr<Execution> execution;
    std::vector<std::pair<Entry*, bool>> dependents;  // and whether each shares a failure
    Entry* next_ready = nullptr;
    uint32_t unmet_waits = 0;
    bool follows_failure = false;
  };
  using Entries = std::map<uint64_t, Entry>;

  void reserve_for(const hy_submission& submission);
  Entry& add(const hy_submission& submission);
  Entry* retire(uint64_t serial, hy_status status, Entry* ready);
  void start(Entry* ready);
  void note_failure(uint64_t serial);
  bool failed_lately(uint64_t serial) const;

  hy_core* core_;
  hy_crew* crew_ = nullptr;
  std::mutex mutex_;
  Entries unfinished_;
  std::vector<Entries::node_type> spare_;
  // Covers the moment between a failure here and the core learning of it.
  std::array<uint64_t, 64> recent_failures_{};
  uint64_t failure_count_ = 0;
};

}  // namespace halyard::local_task
