#include "queue.hpp"

#include <algorithm>
#include <utility>

#include "memory.hpp"

namespace halyard::cuda {
namespace {

// What its commands add to a stream.
size_t count_items(const hy_submission& submission) {
  constexpr size_t kernels_of_a_product = 2;  // the second adds up a sum that cuBLAS has split
  size_t count = 0;
  for (const hy_command& command : std::span(submission.commands, submission.command_count)) {
    if (is_operation(command)) {
      for_each_product(submission, command.as.dispatch,
                       [&](const Product&) { count += kernels_of_a_product; });
    } else if (command.kind != HY_COMMAND_BARRIER) {
      ++count;
    }
  }
  return count;
}

}  // namespace

Queue::Queue(const Context& context, hy_core* core, uint32_t index, const Launches& launches)
    : context_(context),
      core_(core),
      index_(index),
      launches_(launches),
      // A transfer that is a kernel must not wait until a long dispatch has no more workgroups.
      stream_(make_stream(context, index == 0 ? 0 : -100)),
      alarm_stream_(make_stream(context)),
      alarm_(make_event(context, CU_EVENT_BLOCKING_SYNC)) {
  spare_events_.reserve(max_submissions + 2);
}

bool Queue::submit(const hy_submission& submission,
                   std::span<const std::unique_ptr<Queue>> queues) {
  const std::span commands(submission.commands, submission.command_count);
  // A graph's copies are kernels, so the transfer queues keep to the copy engines if they can.
  const bool reused = submission.prepared && index_ == 0 && commands.size() > 1;
  const size_t work = reused ? 0 : count_items(submission);
  const bool as_graph = reused || work > max_items;
  const uint32_t items = static_cast<uint32_t>(as_graph ? 1 : work) + submission.wait_count + 1;
  std::unique_lock lock(mutex_);
  if (submitted_ - retired_ == max_submissions || (items_ > 0 && items_ + items > max_items)) {
    return false;
  }
  // No other thread looks at it yet. If this submission fails, the next one finds the event there.
  InFlight& started = at(submitted_ + 1);
  if (!started.event) {
    started.event = take_event();
  }
  lock.unlock();

  for (const hy_timepoint& wait : std::span(submission.waits, submission.wait_count)) {
    if (wait.queue != index_) {
      queues[wait.queue]->order_before(wait.serial, stream());
    }
  }
  if (as_graph) {
    launch_graph(submission, started.graph);
  } else {
    for (const hy_command& command : commands) {
      enqueue(submission, command);
    }
  }
  check(cu.EventRecord(started.event.get(), stream()), "record an event");

  lock.lock();
  started.items = items;
  items_ += items;
  ++submitted_;
  return true;
}

Event Queue::take_event() {
  if (spare_events_.empty()) {
    return make_event(context_);
  }
  Event event = std::move(spare_events_.back());
  spare_events_.pop_back();
  return event;
}

// A stream runs in order, so a barrier needs nothing.
void Queue::enqueue(const hy_submission& submission, const hy_command& command) {
  if (command.kind == HY_COMMAND_BARRIER) {
    return;
  }
  if (command.kind == HY_COMMAND_AWAIT) {
    check(cu.StreamWaitEvent(stream(), static_cast<Event*>(command.as.await)->get(), 0),
          "wait for another library's work");
    return;
  }
  if (is_operation(command)) {
    launches_.multiplier().enqueue(submission, command.as.dispatch, stream());
    return;
  }
  if (command.kind == HY_COMMAND_COPY) {
    const hy_span source = hy_resolve(&submission, command.as.copy.source);
    const hy_span target = hy_resolve(&submission, command.as.copy.target);
    // From host memory to host memory, CUDA's copy would wait for the stream.
    if (!block_of(source).host || !block_of(target).host) {
      copy(source, target);
      return;
    }
  }
  const CUDA_KERNEL_NODE_PARAMS launch = launches_.describe(submission, command);
  check(cu.LaunchKernel(launch.func, launch.gridDimX, launch.gridDimY, launch.gridDimZ,
                        launch.blockDimX, launch.blockDimY, launch.blockDimZ, launch.sharedMemBytes,
                        stream(), launch.kernelParams, nullptr),
        "launch a kernel");
}

void Queue::copy(hy_span source, hy_span target) const {
  for (uint64_t done = 0; done < source.length;) {
    const uint64_t length =
        std::min({source.length - done, block_of(source).length_to_seam(source.offset + done),
                  block_of(target).length_to_seam(target.offset + done)});
    check(cu.MemcpyAsync(address_of(target) + done, address_of(source) + done, length, stream()),
          "start a copy");
    done += length;
  }
}

void Queue::launch_graph(const hy_submission& submission, std::unique_ptr<Graph>& temporary) {
  auto* graph = static_cast<Graph*>(submission.prepared ? *submission.prepared : nullptr);
  if (!graph || !graph->update(launches_, submission)) {
    auto made = std::make_unique<Graph>(context_, launches_, submission);
    // A graph that is replaced may still be in flight, so it goes when this submission ends.
    temporary.reset(std::exchange(graph, made.release()));
    if (submission.prepared) {
      *submission.prepared = graph;
    } else {
      temporary.reset(graph);
    }
  }
  graph->launch(stream());
}

void Queue::order_before(uint64_t serial, CUstream other) {
  // The lock keeps the event from being reused until the wait is issued.
  const std::lock_guard lock(mutex_);
  if (serial > retired_) {
    check(cu.StreamWaitEvent(other, at(serial).event.get(), 0), "order two streams");
  }
}

bool Queue::collect() {
  for (bool any = false;;) {
    std::unique_lock lock(mutex_);
    const uint64_t serial = retired_ + 1;
    if (serial > submitted_) {
      return any;
    }
    // If the event is reused meanwhile, it is for later work on this same stream.
    CUevent event = at(serial).event.get();
    lock.unlock();
    const CUresult state = cu.EventQuery(event);
    if (state == CUDA_ERROR_NOT_READY) {
      return any;
    }
    check(state, "finish the GPU's work");
    lock.lock();
    if (retired_ >= serial) {
      continue;
    }
    InFlight ended = std::move(at(serial));
    spare_events_.push_back(std::move(ended.event));
    items_ -= ended.items;
    retired_ = serial;
    lock.unlock();
    ended.graph = nullptr;
    host->complete(core_, index_, serial, HY_OK);
    any = true;
  }
}

void Queue::wait_for_oldest() {
  std::unique_lock lock(mutex_);
  if (retired_ == submitted_) {
    return;
  }
  const uint64_t oldest = retired_ + 1;
  lock.unlock();
  order_before(oldest, alarm_stream_.get());
  check(cu.EventRecord(alarm_.get(), alarm_stream_.get()), "record an event");
  check(cu.EventSynchronize(alarm_.get()), "finish the GPU's work");
}

}  // namespace halyard::cuda
