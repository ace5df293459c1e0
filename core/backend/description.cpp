#include "backend/description.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "backend/host_loaders.hpp"
#include "support/error.hpp"
#include "support/sized.hpp"
#include "threads/topology.hpp"

namespace halyard::detail {
namespace {

std::string uuid_text(std::span<const uint8_t, 16> bytes) {
  const auto hex = [&](size_t first, size_t count) {
    return fmt::format("{:02x}", fmt::join(bytes.subspan(first, count), ""));
  };
  return fmt::format("{}-{}-{}-{}-{}", hex(0, 4), hex(4, 2), hex(6, 2), hex(8, 2), hex(10, 6));
}

const char* find_flaw(const Description& description) {
  const hy_device_info& limits = description.limits;
  if (description.queues.empty()) {
    return "no queue";
  }
  if (!(description.queues[0].flags & HY_QUEUE_DISPATCH)) {
    return "a first queue that does not dispatch";
  }
  if (std::ranges::none_of(description.heaps, [](const hy_heap_info& heap) {
        return heap.flags & (HY_HEAP_MAPPABLE | HY_HEAP_DMA);
      })) {
    return "no mappable heap, and none for DMA";
  }
  if (std::ranges::any_of(description.heaps, [](const hy_heap_info& heap) {
        return heap.capacity == 0 || heap.max_allocation == 0;
      })) {
    return "a heap with no capacity or no max_allocation";
  }
  if (!std::has_single_bit(limits.binding_alignment) || std::popcount(limits.fill_alignment) > 1 ||
      std::popcount(limits.update_alignment) > 1 || !std::has_single_bit(limits.copy_alignment) ||
      !std::ranges::all_of(description.heaps, std::has_single_bit<uint64_t>, &hy_heap_info::atom)) {
    return "an alignment that is not a power of two";
  }
  if (limits.copy_alignment > std::min(limits.binding_alignment, 4096U)) {
    return "a copy_alignment above its binding_alignment, or above 4096";
  }
  return nullptr;
}

// Returns the first heap that has the most of what is wanted.
uint32_t best_heap(std::span<const hy_heap_info> heaps, uint32_t needed, uint32_t preferred) {
  const auto merit = [&](const hy_heap_info& heap) {
    return (heap.flags & needed ? 2 : 0) + (heap.flags & preferred ? 1 : 0);
  };
  return std::ranges::max_element(heaps, {}, merit) - heaps.begin();
}

// The heap is not marked as cached, so that applications prefer `read` and `write`, each of which
// is one transfer. A mapping for writing would first have to fetch the bytes.
void add_shadow_heap(Description& description) {
  const uint32_t index = best_heap(description.heaps, HY_HEAP_DMA, HY_HEAP_DEVICE_LOCAL);
  hy_heap_info heap = description.heaps[index];
  const bool shares_capacity = index == 0 || (heap.flags & HY_HEAP_SHARES_CAPACITY) != 0;
  heap.flags = HY_HEAP_MAPPABLE | HY_HEAP_NON_COHERENT | HY_HEAP_DMA |
               (shares_capacity ? HY_HEAP_SHARES_CAPACITY : 0);
  description.shadowed_heap = index;
  description.mappable_heap = description.heaps.size();
  description.heaps.push_back(heap);
}

// Prefers a queue that runs no kernels.
uint32_t best_transfer_queue(std::span<const hy_queue_info> queues) {
  const auto found = std::ranges::find(queues, 0U, &hy_queue_info::flags);
  return found == queues.end() ? 0 : found - queues.begin();
}

DeviceInfo public_info(const Driver& driver, std::string_view address,
                       const Description& description) {
  const hy_device_info& source = description.limits;
  DeviceInfo info = {
      .uri = fmt::format("{}://{}", driver.name, address),
      .driver = driver.name,
      .name = source.name ? source.name : "",
      .uuid = uuid_text(source.uuid),
      .kind = source.kind <= HY_KIND_INTEGRATED ? DeviceKind{source.kind} : DeviceKind::other,
      .ids = read_names(source.ids),
      .formats = read_names(source.formats),
      .limits = {std::to_array(source.max_workgroups), source.max_bindings, source.max_constants,
                 source.binding_alignment, source.max_binding_length},
      .numa_node = source.numa_node,
      .io_node = topology().nodes()[description.io_node].id,
      .concurrency = source.concurrency,
      .waiters_run_work = (source.flags & HY_DEVICE_WAITERS_RUN_WORK) != 0,
      .one_client = (source.flags & HY_DEVICE_ONE_CLIENT) != 0,
      .driver_version = source.driver_version ? source.driver_version : "",
      .firmware_version = source.firmware_version ? source.firmware_version : "",
  };
  for (const hy_property* each = source.properties; each && each->name; ++each) {
    info.properties.emplace(each->name, each->value ? each->value : "");
  }
  for (const hy_queue_info& queue : description.queues) {
    info.queues.push_back(
        {(queue.flags & HY_QUEUE_DISPATCH) != 0, (queue.flags & HY_QUEUE_DISPATCH_INDIRECT) != 0});
  }
  for (const hy_heap_info& heap : description.heaps) {
    const auto has = [&](uint32_t flag) { return (heap.flags & flag) != 0; };
    info.heaps.push_back({has(HY_HEAP_DEVICE_LOCAL), has(HY_HEAP_MAPPABLE), has(HY_HEAP_CACHED),
                          has(HY_HEAP_MAPPABLE) && !has(HY_HEAP_NON_COHERENT), heap.capacity,
                          heap.max_allocation});
  }
  if (driver.semaphore.submit) {
    info.abilities.emplace_back("semaphore");
  }
  if (driver.fence.wait) {
    info.abilities.emplace_back("fence");
  }
  return info;
}

}  // namespace

Result<Description> Description::read(const Driver& driver, std::string_view address,
                                      const hy_device_info* info) {
  Description description = {read_sized(info)};
  description.limits.size = sizeof(hy_device_info);  // layers are given this copy
  description.queues = read_sized_array(description.limits.queues, description.limits.queue_count);
  description.heaps = read_sized_array(description.limits.heaps, description.limits.heap_count);
  description.limits.copy_alignment = std::max(description.limits.copy_alignment, 1U);
  for (hy_heap_info& heap : description.heaps) {
    if (heap.flags & HY_HEAP_MAPPABLE) {
      heap.flags &= ~uint32_t{HY_HEAP_DMA};
    }
    heap.atom = heap.flags & HY_HEAP_DMA ? 1 : std::max<uint64_t>(heap.atom, 1);
    // Leaves room to round any valid size up without overflow.
    heap.max_allocation = std::min<uint64_t>(heap.max_allocation, UINT64_MAX / 4);
  }
  if (const char* flaw = find_flaw(description)) {
    return broken_rule("describe-valid",
                       fmt::format("{} describes device {} with {}", driver.name, address, flaw));
  }
  description.device_heap = best_heap(description.heaps, HY_HEAP_DEVICE_LOCAL, 0);
  description.mappable_heap = best_heap(description.heaps, HY_HEAP_MAPPABLE, HY_HEAP_CACHED);
  if (!(description.heaps[description.mappable_heap].flags & HY_HEAP_MAPPABLE)) {
    add_shadow_heap(description);
  }
  description.transfer_queue = best_transfer_queue(description.queues);
  description.takes_host_formats = is_list_of_host_formats(description.limits.formats);
  description.io_node = topology().node_serving(description.limits.numa_node);
  description.info = public_info(driver, address, description);
  return description;
}

Result<std::vector<Description>> enumerate_devices(const Driver& driver) {
  struct Listing {
    const Driver& driver;
    std::vector<Result<Description>> found;
    bool out_of_memory = false;
  } listing{driver};
  const auto add = [](void* context, const hy_device_info* info) {
    auto& [source, found, out_of_memory] = *static_cast<Listing*>(context);
    try {
      found.push_back(Description::read(source, std::to_string(found.size()), info));
    } catch (const std::bad_alloc&) {
      out_of_memory = true;
    }
  };
  topology();  // before the driver asks for it, where an exception could not be passed on
  assert_driver_may_be_called();
  HALYARD_TRY(adopt(driver.device.enumerate(add, &listing)));
  if (listing.out_of_memory) {
    return Status::out_of_host_memory();
  }
  if (listing.found.empty()) {
    return error(Code::unavailable, "the driver {} found no device", driver.name);
  }
  std::vector<Description> devices;
  for (Result<Description>& device : listing.found) {
    HALYARD_ASSIGN(devices.emplace_back(), std::move(device));
  }
  return devices;
}

}  // namespace halyard::detail
