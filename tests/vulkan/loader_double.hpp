// A stand-in for libvulkan.so.1 that forwards to the real loader. Linking it into a test makes the
// driver find it first. It shows the driver hardware that the machine lacks, holds back news of
// finished work, injects errors, and records what the driver asked for.
#pragma once

#include <vulkan/vulkan_core.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace halyard::testing {

// Each one is the real device under another description.
struct FakeDevice {
  std::string name = "fake";
  VkPhysicalDeviceType type = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  uint8_t uuid = 1;  // repeated in all its bytes
  uint32_t vendor = 0;
  uint32_t version = VK_API_VERSION_1_2;
  std::vector<VkMemoryHeap> heaps;  // if there are none, it has the real memory
  std::vector<VkMemoryType> memory_types;
  std::vector<VkQueueFlags> extra_families;
  uint32_t timestamp_bits = 64;
  float timestamp_period = 1;
  // Adds dma_buf, as the real opaque_fd under another name and only for dedicated allocations, and
  // sync_fd, as an eventfd for held work and no file for any other.
  bool shares_like_a_gpu = false;
};

struct OwnershipTransfer {
  uint32_t from = 0;
  uint32_t to = 0;
  uint64_t offset = 0;
  uint64_t length = 0;

  bool operator==(const OwnershipTransfer&) const = default;
};

struct NativeSubmission {
  std::vector<uint64_t> waits;
  uint64_t signal = 0;
  bool ends_with_host_barrier = false;
  uint32_t family = 0;  // of its command buffer
};

struct LoaderState {
  // What the double does.
  std::optional<std::vector<FakeDevice>> devices;
  bool hold = false;                    // all submitted work appears to be still running
  std::optional<VkResult> next_submit;  // returned once, in place of submitting
  bool refuse_descriptors = false;
  bool refuse_memory = false;
  VkResult memory_refusal = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  bool refuse_sync_files = false;
  uint32_t dma_buf_types = ~0U;   // the memory types that can import one
  std::optional<uint64_t> ticks;  // what every timestamp query gives
  bool lost = false;              // waits succeed, and then counters fail

  // What it saw.
  std::vector<std::vector<NativeSubmission>> submit_calls;
  std::vector<uint32_t> allocated_types;
  std::vector<uint32_t> pool_families;
  uint32_t sharing_families = 0;  // of the last buffer, or 0 if it was exclusive
  std::vector<OwnershipTransfer> transfers;
  uint32_t dedicated_allocations = 0;
  uint32_t command_buffers = 0;
  uint32_t recordings = 0;
  uint32_t descriptor_pools = 0;
  size_t initial_cache_bytes = 0;
};

// Both are safe while the driver's threads run.
[[gnu::visibility("default")]] void change_loader(const std::function<void(LoaderState&)>& change);
[[gnu::visibility("default")]] LoaderState loader_state();

extern "C" [[gnu::visibility("default")]] PFN_vkVoidFunction vkGetInstanceProcAddr(
    VkInstance instance, const char* name);

}  // namespace halyard::testing
