#include "conformance/harness/fixture.hpp"

#include <algorithm>

namespace halyard::conformance {

Fence new_fence() { return Semaphore::create().at(1); }

std::vector<Fence> new_fences(size_t count) {
  std::vector<Fence> fences(count);
  std::ranges::generate(fences, new_fence);
  return fences;
}

Status planted_failure() { return {Code::io_error, "the planted failure"}; }

Check is_planted(const Status& status) {
  const Status planted = planted_failure();
  return status.code() == planted.code() && status.cause() == planted.cause()
             ? Check(true)
             : mismatch(describe(planted), describe(status));
}

Check completes(const Fence& fence) {
  const Status status = fence.wait(patience);
  if (status.ok()) {
    return Check(true);
  }
  return mismatch("the work completes",
                  fence.query().ok()
                      ? "it was still pending after " + std::to_string(patience.count()) + " ms"
                      : describe(status));
}

Check fails_as_planted(const Fence& fence) { return is_planted(fence.wait(patience)); }

Check stays_pending(const Fence& fence) {
  const Status status = fence.wait(std::chrono::milliseconds(10));
  return status.code() == Code::deadline_exceeded
             ? Check(true)
             : mismatch("the fence is still pending", "it ended with " + describe(status));
}

void DeviceCase::need_ability(const std::string& ability) const {
  if (!has_ability(device, ability)) {
    skip("needs the " + ability + " ability");
  }
}

void DeviceCase::need_memory(uint64_t largest, uint64_t total) const {
  // The heaps that the core takes for the two kinds of memory.
  const std::vector<HeapInfo>& heaps = device.info().heaps;
  const auto fastest = std::ranges::max_element(heaps, {}, &HeapInfo::device_local);
  const auto mappable = std::ranges::max_element(
      heaps, {}, [](const HeapInfo& heap) { return std::pair(heap.mappable, heap.cached); });
  if (std::min(fastest->max_allocation, mappable->max_allocation) < largest ||
      std::min(fastest->capacity, mappable->capacity) < total) {
    skip("needs heaps of " + std::to_string(total / mib) + " MiB, in blocks of " +
         std::to_string(largest / mib) + " MiB");
  }
}

std::vector<Queue> DeviceCase::all_queues() const {
  std::vector<Queue> queues;
  for (uint32_t index = 0; index < device.info().queues.size(); ++index) {
    queues.push_back(device.queue(index));
  }
  return queues;
}

void DeviceCase::need_queues() const {
  if (device.info().queues.size() < 2) {
    skip("needs a second queue");
  }
}

Status DeviceCase::run(const CommandBuffer& commands, List<Range> binding_table) const {
  const Fence finished = new_fence();
  HALYARD_TRY(queue.execute({}, finished, commands, binding_table));
  return finished.wait(patience);
}

Status DeviceCase::run(CommandRecorder& recorder, List<Range> binding_table) const {
  HALYARD_ASSIGN(const CommandBuffer commands, recorder.finish());
  return run(commands, binding_table);
}

Status idle_work_on(const Device& device, const Fence& wait, const Fence& signal) {
  if (has_test_kernels(device)) {
    return device.queue().dispatch(wait, signal, load_kernel(device, "nothing"), {8}, {});
  }
  const uint64_t length = aligned_length(device, 4);
  HALYARD_ASSIGN(const Buffer buffer, device.allocate(2 * length));
  return device.queue().copy(wait, signal, buffer.range(0, length), buffer.range(length));
}

std::vector<Grid> grids_past_limit(const Device& device) {
  std::vector<Grid> grids;
  for (size_t axis = 0; axis < 3; ++axis) {
    if (const uint32_t limit = device.info().limits.max_workgroups.at(axis); limit < UINT32_MAX) {
      std::array<uint32_t, 3> counts{1, 1, 1};
      counts.at(axis) = limit + 1;
      grids.push_back({counts[0], counts[1], counts[2]});
    }
  }
  return grids;
}

}  // namespace halyard::conformance
