#include "queue.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace halyard::vulkan {
namespace {

// Enough to keep the device fed while the host records. Past it the core gathers a larger batch,
// which delays nothing, since a queue's signals come in order anyway.
constexpr uint32_t max_batches_in_flight = 3;
constexpr size_t max_runs_per_batch = 64;
constexpr size_t max_runs = max_batches_in_flight * max_runs_per_batch;  // for each engine
// Idle recordings of one command buffer, each with other slots, before the oldest is replaced.
constexpr size_t max_variants = 4;

constexpr std::chrono::microseconds idle_pause{200};

constexpr size_t max_waits = max_queues + 1;
constexpr std::array<VkPipelineStageFlags, max_waits> wait_stages{
    VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
    VK_PIPELINE_STAGE_ALL_COMMANDS_BIT};

// The first submission of a run is signalled with the last, so a run of several must be brief.
// Costs are in bytes moved.
constexpr uint64_t run_budget = 1 << 20;
constexpr uint64_t command_cost = 4096;

// Anything over the budget means that the submission must run alone.
uint64_t cost_of(const hy_submission& submission) {
  uint64_t cost = command_cost;
  for (const hy_command& command : std::span(submission.commands, submission.command_count)) {
    switch (command.kind) {
      case HY_COMMAND_BARRIER:
        break;
      case HY_COMMAND_FILL:
        cost += hy_resolve(&submission, command.as.fill.target).length;
        break;
      case HY_COMMAND_UPDATE:
        cost += hy_resolve(&submission, command.as.update.target).length;
        break;
      case HY_COMMAND_COPY:
        cost += hy_resolve(&submission, command.as.copy.source).length;
        break;
      default:
        return run_budget + 1;  // a kernel may take any time
    }
    cost += command_cost;
  }
  return cost;
}

// Waiting for the serial itself would be valid, but older validation layers hang on a value that is
// skipped.
uint64_t signal_among(const auto& runs, uint64_t serial) {
  const auto found = std::ranges::find_if(runs, [serial](const auto* run) {
    return run->first_serial <= serial && serial <= run->last_serial;
  });
  return found == runs.end() ? 0 : (*found)->last_serial;
}

}  // namespace

void QueueSet::lose_device(const Error& cause) {
  if (!lost.exchange(true)) {
    host->lose_device(core, host->error(HY_DEVICE_LOST, "%s", cause.what()));
  }
}

Serials latest(std::span<const hy_timepoint> timepoints) {
  Serials serials{};
  for (const hy_timepoint& timepoint : timepoints) {
    serials[timepoint.queue] = std::max(serials[timepoint.queue], timepoint.serial);
  }
  return serials;
}

Queue::Queue(const Context& context, QueueSet& set, uint32_t index)
    : context_(context), set_(set), index_(index), builtins_(context) {
  const DeviceFunctions& vk = context.vk;
  for (uint32_t native = 0; native <= index && native < context.families.size(); ++native) {
    Engine& engine = engines_.emplace_back();
    engine.mutex = &set.submit_mutexes[native];
    engine.family = context.families[native];
    vk.GetDeviceQueue(context.device, engine.family, 0, &engine.queue);
    const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                       .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                       .queueFamilyIndex = engine.family};
    engine.pool =
        context.create(vk.CreateCommandPool, vk.DestroyCommandPool, pool, "create a command pool");
  }
  last_engine_ = &engine();

  const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                       .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  const VkSemaphoreCreateInfo semaphore{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type};
  timeline_ =
      context.create(vk.CreateSemaphore, vk.DestroySemaphore, semaphore, "create a semaphore");

  // So that moving a run from one list to another cannot fail.
  recorded_.reserve(max_runs_per_batch);
  submit_infos_.reserve(max_runs_per_batch);
  idle_.reserve(max_runs * engines_.size());
  in_flight_.reserve(max_runs);
}

uint32_t Queue::submit(std::span<const hy_submission* const> batch) {
  if (batches_in_flight_ >= max_batches_in_flight || batch.empty()) {
    return 0;
  }
  try {
    return record_and_launch(batch);
  } catch (const Error& error) {
    if (batch.size() == 1 || error.code() == HY_DEVICE_LOST) {
      throw;
    }
    // An error has to be pinned on one submission, so try the first alone.
    return record_and_launch(batch.first(1));
  }
}

uint32_t Queue::record_and_launch(std::span<const hy_submission* const> batch) {
  size_t taken = 0;
  const Engine& engine = engine_for(*batch.front());
  try {
    while (taken < batch.size() && recorded_.size() < max_runs_per_batch &&
           &engine_for(*batch[taken]) == &engine) {
      taken += add_run(engine, batch.subspan(taken));
    }
    launch(engine);
  } catch (...) {
    const std::lock_guard lock(mutex_);
    idle_.insert(idle_.end(), recorded_.begin(), recorded_.end());
    recorded_.clear();
    recording_ = false;
    throw;
  }
  return static_cast<uint32_t>(taken);
}

// A copy engine cannot store a timestamp. Shared memory belongs to one queue family at a time, so
// keeping it on the compute engine lets both queues read the same bytes with no order between them.
const Engine& Queue::engine_for(const hy_submission& submission) const {
  const auto is_timestamp = [](const hy_command& each) {
    return each.kind == HY_COMMAND_TIMESTAMP;
  };
  const auto is_shared = [](const hy_span& slot) {
    return slot.length != 0 && block_of(slot).shared_type();
  };
  const bool borrows =
      engines_.size() > 1 &&
      (std::ranges::any_of(std::span(submission.commands, submission.command_count),
                           is_timestamp) ||
       std::ranges::any_of(std::span(submission.slots, submission.slot_count), is_shared));
  return borrows ? engines_.front() : engines_.back();
}

// Only work that runs alone is kept: the rest gains more from sharing a command buffer.
void Queue::set_key(const hy_submission& submission, bool starts_with_barrier) {
  key_.prepared = nullptr;
  key_.starts_with_barrier = starts_with_barrier;
  key_.slots.clear();
  if (!submission.prepared || cost_of(submission) <= run_budget) {
    return;
  }
  if (!*submission.prepared) {
    *submission.prepared = new Prepared{*this};
  }
  key_.prepared = static_cast<const Prepared*>(*submission.prepared);
  for (const hy_span& slot : std::span(submission.slots, submission.slot_count)) {
    key_.slots.push_back({slot.length == 0 ? 0 : block_of(slot).id(), slot.offset, slot.length});
  }
}

// The run that holds key_'s recording, or else the one that is least worth keeping. A recording in
// flight is never among them, so submitting it again meanwhile makes a second copy.
Queue::Run& Queue::idle_run(const Engine& engine) {
  std::unique_lock lock(mutex_);
  recording_ = true;
  Run* blank = nullptr;
  Run* oldest = nullptr;
  Run* oldest_variant = nullptr;
  size_t variants = 0;
  const auto take = [this](Run* run) -> Run& {
    idle_.erase(std::find(idle_.rbegin(), idle_.rend(), run).base() - 1);
    return *run;
  };
  for (Run* run : idle_ | std::views::reverse) {
    if (&run->encoder.engine() != &engine) {
      continue;
    }
    if (run->key.prepared == key_.prepared && (!key_.prepared || run->key == key_)) {
      return take(run);
    }
    oldest = run;
    if (!run->key.prepared) {
      blank = run;
    } else if (run->key.prepared == key_.prepared) {
      oldest_variant = run;
      ++variants;
    }
  }
  if (variants >= max_variants) {
    return take(oldest_variant);
  }
  if (blank || (oldest && runs_.size() >= max_runs)) {
    return take(blank ? blank : oldest);
  }
  lock.unlock();
  runs_.reserve(max_runs * engines_.size());
  return *runs_.emplace_back(new Run{Encoder(context_, builtins_, engine)});
}

void Queue::forget(const Prepared& prepared) {
  const std::lock_guard lock(mutex_);
  for (Run* run : idle_) {
    if (run->key.prepared == &prepared) {
      run->key.prepared = nullptr;
    }
  }
}

void Queue::trim() {
  const std::lock_guard lock(mutex_);
  if (recording_) {
    return;
  }
  for (const Run* run : idle_) {
    context_.vk.FreeCommandBuffers(context_.device, run->encoder.engine().pool.get(), 1,
                                   &run->encoder.handle());
    runs_.erase(std::ranges::find(runs_, run, &std::unique_ptr<Run>::get));
  }
  idle_.clear();
  for (const Engine& engine : engines_) {
    context_.vk.TrimCommandPool(context_.device, engine.pool.get(), 0);
  }
}

// The highest serial of each queue that the submission still has to wait for.
Serials Queue::unfinished_waits(const hy_submission& submission) const {
  Serials serials = latest({submission.waits, submission.wait_count});
  for (uint32_t queue = 0; queue < max_queues; ++queue) {
    if (serials[queue] != 0 && serials[queue] <= set_.queues[queue]->retired()) {
      serials[queue] = 0;
    }
  }
  return serials;
}

// The value that the timeline takes when an accepted serial ends, or 0 if it has ended.
uint64_t Queue::signal_for(uint64_t serial) {
  const std::lock_guard lock(mutex_);
  return signal_among(in_flight_, serial);
}

// Makes a run of a prefix of the batch, of at least one submission, and returns its length.
size_t Queue::add_run(const Engine& engine, std::span<const hy_submission* const> batch) {
  const hy_submission& first = *batch.front();
  Serials waits = unfinished_waits(first);
  // The timeline has to rise in order, although the engines run side by side.
  const bool changes_engine = recorded_.empty() && &engine != last_engine_;
  if (changes_engine) {
    waits[index_] = first.serial - 1;
  }
  // A barrier is cheaper than a semaphore, and means the same if it is for the previous serial.
  set_key(first, !changes_engine && waits[index_] != 0 && waits[index_] + 1 == first.serial);

  Run& run = idle_run(engine);
  run.first_serial = first.serial;
  run.last_serial = first.serial;
  run.wait_count = 0;
  recorded_.push_back(&run);
  for (uint32_t queue = 0; queue < max_queues; ++queue) {
    const uint64_t serial = waits[queue];
    if (serial == 0 || (queue == index_ && key_.starts_with_barrier)) {
      continue;
    }
    Queue& producer = *set_.queues[queue];
    const bool unlaunched = queue == index_ && serial >= recorded_.front()->first_serial;
    if (const uint64_t signal =
            unlaunched ? signal_among(recorded_, serial) : producer.signal_for(serial)) {
      run.wait_semaphores[run.wait_count] = producer.timeline();
      run.wait_serials[run.wait_count++] = signal;
    }
  }
  if (key_.prepared && run.key == key_) {
    return 1;
  }
  run.key.prepared = nullptr;  // in case recording fails
  const size_t count = record(run.encoder, batch, waits);
  std::swap(run.key, key_);
  run.last_serial = batch[count - 1]->serial;
  return count;
}

size_t Queue::record(Encoder& encoder, std::span<const hy_submission* const> batch,
                     Serials ordered_after) {
  encoder.begin(key_.prepared != nullptr);
  if (key_.starts_with_barrier) {
    encoder.barrier();
  }
  encoder.record(*batch.front());

  size_t count = 1;
  for (uint64_t cost = cost_of(*batch.front()); count < batch.size(); ++count) {
    const hy_submission& next = *batch[count];
    const Serials waits = unfinished_waits(next);
    const uint32_t other = 1 - index_;
    cost += cost_of(next);
    // A new wait for the other queue would hold back the whole run.
    if (cost > run_budget || waits[other] > ordered_after[other] ||
        &engine_for(next) != &encoder.engine()) {
      break;
    }
    if (waits[index_] > ordered_after[index_]) {
      encoder.barrier();
      ordered_after[index_] = next.serial - 1;
    }
    encoder.record(next);
  }
  encoder.end();
  return count;
}

// Hands all recorded runs to the device in one call.
void Queue::launch(const Engine& engine) {
  VkSemaphore timeline = timeline_.get();
  submit_infos_.clear();
  for (Run* run : recorded_) {
    run->ends_batch = run == recorded_.back();
    run->values = {.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                   .waitSemaphoreValueCount = run->wait_count,
                   .pWaitSemaphoreValues = run->wait_serials.data(),
                   .signalSemaphoreValueCount = 1,
                   .pSignalSemaphoreValues = &run->last_serial};
    submit_infos_.push_back({.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                             .pNext = &run->values,
                             .waitSemaphoreCount = run->wait_count,
                             .pWaitSemaphores = run->wait_semaphores.data(),
                             .pWaitDstStageMask = wait_stages.data(),
                             .commandBufferCount = 1,
                             .pCommandBuffers = &run->encoder.handle(),
                             .signalSemaphoreCount = 1,
                             .pSignalSemaphores = &timeline});
  }
  // Held across the call, so that a thread that sees the work end also finds it in flight.
  const std::scoped_lock lock(*engine.mutex, mutex_);
  check(context_.vk.QueueSubmit(engine.queue, static_cast<uint32_t>(submit_infos_.size()),
                                submit_infos_.data(), VK_NULL_HANDLE),
        "submit work");
  in_flight_.insert(in_flight_.end(), recorded_.begin(), recorded_.end());
  recorded_.clear();
  recording_ = false;
  last_engine_ = &engine;
  ++batches_in_flight_;
  launched_.notify_all();
}

void Queue::signal_after(Serials serials, VkSemaphore binary, bool reset) {
  std::array<VkSemaphore, max_waits> semaphores{binary};
  std::array<uint64_t, max_waits> values{};
  uint32_t count = reset ? 1 : 0;
  for (uint32_t queue = 0; queue < max_queues; ++queue) {
    if (const uint64_t signal =
            serials[queue] ? set_.queues[queue]->signal_for(serials[queue]) : 0) {
      semaphores[count] = set_.queues[queue]->timeline();
      values[count++] = signal;
    }
  }
  const VkTimelineSemaphoreSubmitInfo waits{
      .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
      .waitSemaphoreValueCount = count,
      .pWaitSemaphoreValues = values.data()};
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .pNext = &waits,
                          .waitSemaphoreCount = count,
                          .pWaitSemaphores = semaphores.data(),
                          .pWaitDstStageMask = wait_stages.data(),
                          .signalSemaphoreCount = 1,
                          .pSignalSemaphores = &binary};
  const std::lock_guard lock(*engine().mutex);
  check(context_.vk.QueueSubmit(engine().queue, 1, &info, VK_NULL_HANDLE), "export a fence");
}

void Queue::advance(std::chrono::nanoseconds timeout) {
  std::unique_lock lock(mutex_);
  std::unique_lock validated(validated_wait_mutex_, std::defer_lock);
  if (in_flight_.empty() ||
      (context_.options.validation != Validation::off && !validated.try_lock())) {
    // Another thread is reporting the work. More work may never come, so this is only a pause.
    launched_.wait_for(lock, std::min<std::chrono::nanoseconds>(timeout, idle_pause));
    return;
  }
  const uint64_t next = in_flight_.front()->last_serial;
  lock.unlock();

  VkSemaphore timeline = timeline_.get();
  const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                 .semaphoreCount = 1,
                                 .pSemaphores = &timeline,
                                 .pValues = &next};
  check(context_.vk.WaitSemaphores(context_.device, &info, timeout.count()), "wait for work");
  // The wait may succeed on a lost device, and the counter may then read as all ones.
  uint64_t reached = 0;
  const VkResult read = context_.vk.GetSemaphoreCounterValue(context_.device, timeline, &reached);
  check(reached == UINT64_MAX ? VK_ERROR_DEVICE_LOST : read, "finish work");
  validated = {};
  while (complete_oldest(reached)) {
  }
}

bool Queue::complete_oldest(uint64_t reached) {
  std::unique_lock lock(mutex_);
  if (in_flight_.empty() || in_flight_.front()->last_serial > reached || set_.lost) {
    return false;
  }
  // Room is made before the core hears, because it offers held work only after a completion.
  Run* run = in_flight_.front();
  in_flight_.erase(in_flight_.begin());
  idle_.push_back(run);
  batches_in_flight_ -= run->ends_batch ? 1 : 0;
  const uint64_t first = run->first_serial;
  const uint64_t last = run->last_serial;
  hy_status outcome = run->encoder.outcome();  // only a run of one can fail
  retired_ = last;
  lock.unlock();

  for (uint64_t serial = first; serial <= last; ++serial) {
    host->complete(set_.core, index_, serial, std::exchange(outcome, HY_OK));
  }
  return true;
}

}  // namespace halyard::vulkan
