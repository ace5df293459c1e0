#include "queues.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "program.hpp"

namespace opencl {
namespace {

// The most unfinished submissions on one queue. The limit bounds the search for overlapping
// sub-buffers.
constexpr size_t max_unfinished = 64;

// The first error among commands that have ended, or CL_SUCCESS.
cl_int outcome(const std::vector<Event>& events) {
  for (const Event& event : events) {
    cl_int status = CL_COMPLETE;
    const cl_int code = clGetEventInfo(event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS,
                                       sizeof(status), &status, nullptr);
    if (code != CL_SUCCESS || status < 0) {
      return code != CL_SUCCESS ? code : status;
    }
  }
  return CL_SUCCESS;
}

}  // namespace

Queues::Queues(hy_core* core, cl_context context, cl_device_id device, uint64_t alignment)
    : core_(core), alignment_(alignment) {
  for (Queue& queue : queues_) {
    queue.handle.reset(create("create a queue", clCreateCommandQueue, context, device, 0U));
  }
}

// Calls a clEnqueue... function, and keeps its event.
void Queues::enqueue(Work& work, const char* action, auto function, auto... arguments) {
  cl_event event = nullptr;
  check(function(work.queue->handle.get(), arguments..., 0, nullptr, &event), action);
  work.events.push_back(Event(event));
}

void Queues::wait_for(const Work& work, const Work& earlier) {
  if (earlier.queue != work.queue) {
    cl_event event = earlier.events.back().get();
    check(clEnqueueBarrierWithWaitList(work.queue->handle.get(), 1, &event, nullptr),
          "wait for another queue");
  }
}

Queues::Region Queues::region_of(hy_span span) const {
  return {reinterpret_cast<uintptr_t>(span.memory), span.offset / alignment_ * alignment_,
          (span.offset + span.length + alignment_ - 1) / alignment_ * alignment_};
}

cl_mem Queues::view(Work& work, Region region, bool written) {
  View& view = work.views[region];
  if (view.buffer && (view.written || !written)) {
    return view.buffer.get();
  }
  view.written = written;
  if (!view.buffer) {
    const cl_buffer_region bytes{region.begin, region.end - region.begin};
    view.buffer.reset(create("create a sub-buffer", clCreateSubBuffer,
                             reinterpret_cast<cl_mem>(region.block), 0U,
                             cl_buffer_create_type{CL_BUFFER_CREATE_TYPE_REGION}, &bytes));
  }
  const auto clashes = [&](const std::pair<const Region, View>& other) {
    return other.first.overlaps(region) && (written || other.second.written);
  };
  for (const Queue& queue : queues_) {
    if (&queue == work.queue) {
      continue;
    }
    const auto latest =
        std::find_if(queue.unfinished.rbegin(), queue.unfinished.rend(),
                     [&](const Work& other) { return std::ranges::any_of(other.views, clashes); });
    if (latest != queue.unfinished.rend()) {
      wait_for(work, *latest);
    }
  }
  return view.buffer.get();
}

void Queues::copy(Work& work, hy_span source, hy_span target) {
  Region from = region_of(source);
  Region to = region_of(target);
  // After alignment, the source and target regions may overlap. OpenCL refuses a copy between
  // overlapping sub-buffers, but allows one within a single sub-buffer.
  if (from.overlaps(to)) {
    from = to = {to.block, std::min(from.begin, to.begin), std::max(from.end, to.end)};
  }
  enqueue(work, "copy", clEnqueueCopyBuffer, view(work, from, false), view(work, to, true),
          source.offset - from.begin, target.offset - to.begin, target.length);
}

// Bindings that start together share the longest one's sub-buffer, since a kernel sees no lengths.
// Any other overlap would be of two sub-buffers, which is undefined if either is written.
Queues::Region Queues::region_to_bind(const hy_submission& submission, const hy_dispatch& dispatch,
                                      uint32_t index) const {
  const auto& kernel = *static_cast<const Kernel*>(dispatch.entry);
  const hy_span span = hy_resolve(&submission, dispatch.bindings[index]);
  const auto refusal = [&](uint32_t code, const std::string& problem) {
    return Error(code, "binding " + std::to_string(index) + " of the kernel '" + kernel.name +
                           "' " + problem);
  };
  if (const uint64_t longest = kernel.bindings[index].longest; span.length > longest) {
    throw refusal(HY_OUT_OF_RANGE, "has " + std::to_string(span.length) +
                                       " bytes, and a constant pointer takes at most " +
                                       std::to_string(longest) + ": declare it as global const");
  }
  const Region own = region_of(span);
  Region shared = own;
  for (uint32_t i = 0; i < dispatch.binding_count; ++i) {
    const Region other = region_of(hy_resolve(&submission, dispatch.bindings[i]));
    if (!own.overlaps(other)) {
      continue;
    }
    if (other.begin == own.begin) {
      shared.end = std::max(shared.end, other.end);
    } else if (kernel.bindings[index].written || kernel.bindings[i].written) {
      throw refusal(HY_UNSUPPORTED, "overlaps binding " + std::to_string(i) +
                                        ", which OpenCL leaves undefined when one is written: "
                                        "bind both from the same start, and pass an offset");
    }
  }
  return shared;
}

void Queues::dispatch(Work& work, const hy_submission& submission, const hy_dispatch& dispatch) {
  const auto& kernel = *static_cast<const Kernel*>(dispatch.entry);
  cl_kernel handle = kernel.handle.get();
  for (uint32_t i = 0; i < dispatch.binding_count; ++i) {
    const hy_span span = hy_resolve(&submission, dispatch.bindings[i]);
    const Kernel::Binding binding = kernel.bindings[i];
    cl_mem buffer = span.length == 0
                        ? nullptr
                        : view(work, region_to_bind(submission, dispatch, i), binding.written);
    check(clSetKernelArg(handle, binding.parameter, sizeof(cl_mem), &buffer), "bind a buffer");
  }
  for (uint32_t i = 0; i < dispatch.constant_count; ++i) {
    check(clSetKernelArg(handle, kernel.constants[i], sizeof(uint32_t), &dispatch.constants[i]),
          "set a constant");
  }
  // OpenCL counts the grid in items, not in workgroups.
  std::array<size_t, 3> items = kernel.workgroup_size;
  for (size_t axis = 0; axis < items.size(); ++axis) {
    items[axis] *= dispatch.grid.direct[axis];
  }
  enqueue(work, "launch a kernel", clEnqueueNDRangeKernel, handle, 3U, nullptr, items.data(),
          kernel.workgroup_size.data());
}

// A barrier needs nothing, since the queue runs in order.
void Queues::encode(Work& work, const hy_submission& submission, const hy_command& command) {
  if (command.kind == HY_COMMAND_FILL) {
    const hy_span target = hy_resolve(&submission, command.as.fill.target);
    const Region region = region_of(target);
    enqueue(work, "fill", clEnqueueFillBuffer, view(work, region, true), command.as.fill.pattern,
            sizeof(command.as.fill.pattern), target.offset - region.begin, target.length);
  } else if (command.kind == HY_COMMAND_UPDATE) {
    const hy_span target = hy_resolve(&submission, command.as.update.target);
    const Region region = region_of(target);
    enqueue(work, "update", clEnqueueWriteBuffer, view(work, region, true), cl_bool{CL_FALSE},
            target.offset - region.begin, target.length, command.as.update.data);
  } else if (command.kind == HY_COMMAND_COPY) {
    copy(work, hy_resolve(&submission, command.as.copy.source),
         hy_resolve(&submission, command.as.copy.target));
  } else if (command.kind == HY_COMMAND_DISPATCH) {
    dispatch(work, submission, command.as.dispatch);
  }
}

bool Queues::submit(const hy_submission& submission) {
  const std::lock_guard lock(mutex_);
  refuse_if_lost();
  Queue& queue = queues_[submission.queue];
  if (queue.unfinished.size() == max_unfinished) {
    return false;
  }
  Work& work = queue.unfinished.emplace_back(Work{&queue, submission.serial});
  try {
    for (uint32_t i = 0; i < submission.wait_count; ++i) {
      const hy_timepoint wait = submission.waits[i];
      const std::list<Work>& others = queues_[wait.queue].unfinished;
      // A producer that is no longer listed has ended.
      if (const auto producer = std::ranges::find(others, wait.serial, &Work::serial);
          producer != others.end()) {
        wait_for(work, *producer);
      }
    }
    for (uint32_t i = 0; i < submission.command_count; ++i) {
      encode(work, submission, submission.commands[i]);
    }
    if (work.events.empty()) {
      enqueue(work, "mark a queue", clEnqueueMarkerWithWaitList);
    }
    // Until it is flushed, the work need not start, and no other queue may wait for it.
    check(clFlush(queue.handle.get()), "flush a queue");
    check(clSetEventCallback(work.events.back().get(), CL_COMPLETE, on_ended, &queue),
          "watch an event");
  } catch (...) {
    clFinish(queue.handle.get());  // what was enqueued may still be reading the submission
    queue.unfinished.pop_back();
    throw;
  }
  return true;
}

// This callback only wakes `poll`. Completing a submission here could make the core call OpenCL,
// which is forbidden in a callback.
void Queues::on_ended(cl_event /*event*/, cl_int /*status*/, void* queue) {
  auto& self = *static_cast<Queue*>(queue);
  const std::lock_guard lock(self.ended_mutex);
  ++self.ended;
  self.ended_changed.notify_all();
}

void Queues::poll(uint32_t index, uint64_t timeout_ns) {
  Queue& queue = queues_[index];
  {
    std::unique_lock lock(queue.ended_mutex);
    const std::chrono::nanoseconds patience(std::min<uint64_t>(timeout_ns, 1'000'000'000));
    if (!queue.ended_changed.wait_for(lock, patience, [&] { return queue.ended != 0; })) {
      return;
    }
  }
  std::list<Work> ended;
  {
    const std::lock_guard lock(mutex_);
    const std::lock_guard ended_lock(queue.ended_mutex);
    if (lost_) {
      return;
    }
    const auto first = queue.unfinished.begin();
    const auto length = static_cast<ptrdiff_t>(std::exchange(queue.ended, 0));
    ended.splice(ended.end(), queue.unfinished, first, std::next(first, length));
  }
  while (!ended.empty()) {
    const uint64_t serial = ended.front().serial;
    const cl_int code = outcome(ended.front().events);
    ended.pop_front();  // its sub-buffers go before the core can free their block
    if (code != CL_SUCCESS) {
      lose(code);
      return;
    }
    host->complete(core_, index, serial, HY_OK);
  }
}

// Once a command has failed, OpenCL promises nothing more of its context.
void Queues::lose(cl_int cause) {
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(lost_, true)) {
      return;
    }
    for (uint32_t i = 0; i < count; ++i) {
      Queue& queue = queues_[i];
      std::unique_lock ended_lock(queue.ended_mutex);
      queue.ended_changed.wait(ended_lock, [&] { return queue.ended == queue.unfinished.size(); });
    }
  }
  host->lose_device(core_,
                    host->error(HY_DEVICE_LOST, "an OpenCL command failed (error %d)", cause));
}

void Queues::refuse_if_lost() const {
  if (lost_) {
    throw Error(HY_DEVICE_LOST, "an earlier OpenCL command failed");
  }
}

// Runs work for a blocking call. The work is listed while it runs, so that submissions which
// overlap its sub-buffers wait for it.
void Queues::run_for_host(const auto& encode_work, bool allocates) {
  Queue& queue = queues_.back();
  std::unique_lock lock(mutex_);
  refuse_if_lost();
  std::list<Work> own(1);
  const auto work = own.begin();
  work->queue = &queue;
  encode_work(*work);
  const cl_int flushed = clFlush(queue.handle.get());
  queue.unfinished.splice(queue.unfinished.end(), own);
  lock.unlock();

  cl_event event = work->events.back().get();
  const cl_int waited = clWaitForEvents(1, &event);
  lock.lock();
  own.splice(own.end(), queue.unfinished, work);
  const cl_int ended = outcome(work->events);
  // Running out of memory for a new block has to leave the device usable.
  if (ended != CL_SUCCESS && !(allocates && is_exhaustion(ended))) {
    own.clear();
    lock.unlock();
    lose(ended);
    throw Error(HY_DEVICE_LOST, "an OpenCL command failed (error " + std::to_string(ended) + ")");
  }
  check(ended, "finish a transfer");
  check(flushed != CL_SUCCESS ? flushed : waited, "wait for a transfer");
}

void Queues::commit(cl_mem block) {
  const auto place = [&](Work& work) {
    enqueue(work, "place a buffer on the device", clEnqueueMigrateMemObjects, 1U, &block,
            cl_mem_migration_flags{CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED});
  };
  run_for_host(place, /*allocates=*/true);
}

void Queues::write(hy_span span) {
  run_for_host([&](Work& work) {
    enqueue(work, "write a buffer", clEnqueueWriteBuffer, view(work, region_of(span), true),
            cl_bool{CL_FALSE}, 0U, span.length, span.host);
  });
}

void Queues::read(hy_span span) {
  run_for_host([&](Work& work) {
    enqueue(work, "read a buffer", clEnqueueReadBuffer, view(work, region_of(span), false),
            cl_bool{CL_FALSE}, 0U, span.length, span.host);
  });
}

}  // namespace opencl
