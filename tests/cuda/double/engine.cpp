#include "engine.hpp"

#include <pthread.h>

#include <algorithm>
#include <thread>

namespace cuda_double {
namespace {

using Lock = std::unique_lock<std::mutex>;

constexpr size_t stream_capacity = 1024;
constexpr uint64_t longest_burst = 16;

bool can_run(const Stream& stream) {
  return !stream.held && !stream.pending.empty() &&
         std::ranges::all_of(stream.pending.front().after, &Mark::reached);
}

void run_on_host(const Work& work, Lock& lock) {
  lock.unlock();
  this_thread().in_callback = true;
  work.run();
  this_thread().in_callback = false;
  this_thread().inside = true;
  lock.lock();
}

void run_next(const std::shared_ptr<Stream>& stream, Lock& lock) {
  const Work work = std::move(stream->pending.front());
  try {
    if (work.on_host) {
      run_on_host(work, lock);
    } else if (work.run) {
      work.run();
    }
  } catch (const Failure& failure) {
    fault_context(*stream->context, failure.result);
  }
  if (stream->pending.empty()) {  // after a fault
    return;
  }
  stream->pending.pop_front();
  ++stream->finished;
  if (stream->pending.empty()) {
    std::erase(state().busy_streams, stream);
  }
}

void pause(Lock& lock, uint64_t microseconds) {
  lock.unlock();
  std::this_thread::sleep_for(std::chrono::microseconds(microseconds));
  lock.lock();
}

[[noreturn]] void run_device() {
  pthread_setname_np(pthread_self(), "cuda-double");
  this_thread().inside = true;
  State& all = state();
  Lock lock(all.mutex);
  std::vector<std::shared_ptr<Stream>> ready;
  for (;;) {
    ready.clear();
    std::ranges::copy_if(all.busy_streams, std::back_inserter(ready),
                         [](const auto& stream) { return can_run(*stream); });
    if (ready.empty() || all.deinitialized) {
      all.work_arrived.wait(lock);
      // A late start lets work gather on several streams, so that there is an order to choose.
      if (all.random_below(2) == 0) {
        pause(lock, 1 + all.random_below(100));
      }
      continue;
    }
    const std::shared_ptr<Stream> stream = ready[all.random_below(ready.size())];
    for (uint64_t left = 1 + all.random_below(longest_burst); left > 0 && can_run(*stream);
         --left) {
      run_next(stream, lock);
    }
    all.progressed.notify_all();
    if (all.contenders.load(std::memory_order_relaxed) > 0) {
      pause(lock, 1);
    }
  }
}

}  // namespace

Mark enqueue(Call& call, const std::shared_ptr<Stream>& stream, Work work) {
  State& all = state();
  [[maybe_unused]] static const bool started = (std::thread(run_device).detach(), true);

  if (stream.get() == all.capturing) {
    refuse("capture-mode", CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
           "the work would join another library's capture, and not run");
  }
  if (stream->captured) {
    if (!work.run || work.on_host || !work.after.empty()) {
      refuse("modelled", CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the double captures only kernels");
    }
    stream->captured->push_back(std::move(work));
    return {};
  }
  const Context& context = *stream->context;
  for (const auto& other : all.busy_streams) {
    if (other->context == &context && ((stream == context.null_stream && other->blocking) ||
                                       (other == context.null_stream && stream->blocking))) {
      work.after.push_back({other, other->issued});
    }
  }
  if (stream->pending.empty()) {
    all.busy_streams.push_back(stream);
    all.work_arrived.notify_one();
  }
  stream->pending.push_back(std::move(work));
  Mark mark{stream, ++stream->issued};
  call.wait_until([&] { return stream->pending.size() <= stream_capacity; });
  return mark;
}

bool any_pending(const std::function<bool(const Work&)>& matches) {
  return std::ranges::any_of(state().busy_streams, [&](const auto& stream) {
    return std::ranges::any_of(stream->pending, matches);
  });
}

void fault_context(Context& context, CUresult error) {
  State& all = state();
  if (context.fault == CUDA_SUCCESS) {
    context.fault = error;
  }
  for (const auto& stream : all.busy_streams) {
    if (stream->context == &context) {
      stream->pending.clear();
      stream->finished = stream->issued;
    }
  }
  std::erase_if(all.busy_streams, [](const auto& stream) { return stream->pending.empty(); });
  all.progressed.notify_all();
  all.work_arrived.notify_one();
}

}  // namespace cuda_double
