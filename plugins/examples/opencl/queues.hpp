// Runs submissions on in-order OpenCL queues, which events order among themselves.
//
// OpenCL leaves it undefined to write a buffer while a sub-buffer of it is in use, and likewise for
// two sub-buffers that overlap. The core puts unrelated buffers in one block, so each command uses
// a sub-buffer of just the aligned bytes that it needs, and waits for other queues' clashing ones.
#pragma once

#include <algorithm>
#include <array>
#include <condition_variable>
#include <list>
#include <map>
#include <mutex>

#include "api.hpp"

namespace opencl {

// A hy_memory.handle is the cl_mem of the block, whose length is a multiple of `alignment`.
class Queues {
 public:
  static constexpr uint32_t count = 2;

  Queues(hy_core* core, cl_context context, cl_device_id device, uint64_t alignment);

  bool submit(const hy_submission& submission);  // false if the queue is full
  void poll(uint32_t index, uint64_t timeout_ns);

  // These three methods block until their work has ended.
  void commit(cl_mem block);
  void write(hy_span span);
  void read(hy_span span);

 private:
  struct Region {
    uintptr_t block;
    uint64_t begin, end;
    auto operator<=>(const Region&) const = default;
    bool overlaps(const Region& other) const {
      return block == other.block && std::max(begin, other.begin) < std::min(end, other.end);
    }
  };

  struct View {
    Buffer buffer;
    bool written = false;
  };

  struct Queue;

  struct Work {
    Queue* queue;
    uint64_t serial;
    std::map<Region, View> views{};
    std::vector<Event> events{};  // one for each command; the last one ends last
  };

  struct Queue {
    CommandQueue handle;
    std::list<Work> unfinished;  // oldest first, under mutex_

    // OpenCL's callbacks take only this lock, under which nothing calls OpenCL.
    std::mutex ended_mutex;
    std::condition_variable ended_changed;
    size_t ended = 0;  // how many of `unfinished` have ended
  };

  Region region_of(hy_span span) const;
  Region region_to_bind(const hy_submission& submission, const hy_dispatch& dispatch,
                        uint32_t index) const;
  cl_mem view(Work& work, Region region, bool written);
  void encode(Work& work, const hy_submission& submission, const hy_command& command);
  void copy(Work& work, hy_span source, hy_span target);
  void dispatch(Work& work, const hy_submission& submission, const hy_dispatch& dispatch);
  void run_for_host(const auto& encode_work, bool allocates = false);
  void lose(cl_int cause);
  void refuse_if_lost() const;

  static void enqueue(Work& work, const char* action, auto function, auto... arguments);
  static void wait_for(const Work& work, const Work& earlier);
  static void CL_CALLBACK on_ended(cl_event event, cl_int status, void* queue);

  hy_core* core_;
  uint64_t alignment_;
  std::mutex mutex_;  // also covers kernels' arguments, which OpenCL does not lock
  bool lost_ = false;
  std::array<Queue, count + 1> queues_;  // the last serves the calls that block
};

}  // namespace opencl
