// A stand-in for libvulkan.so.1 that forwards to the real loader. Linking it into a test makes the
// driver find it first. It shows the driver hardware that the machine lacks, holds back news of
// finished work, injects errors, and records what the driver asked for.
#pragma once

#include <vulkan/vulkan_core.h>

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace halyard::testing {

struct FakeSubgroups {
  uint32_t default_size = 64;
  uint32_t min_size = 32;
  uint32_t max_size = 64;
  VkShaderStageFlags required_stages = VK_SHADER_STAGE_COMPUTE_BIT;
  uint32_t max_per_workgroup = 32;
};

// The types are values of VkComponentTypeKHR, which older headers lack: 0 is f16, 1 is f32, 3 is i8
// and 5 is i32.
struct FakeMatrixShape {
  uint32_t m = 16, n = 16, k = 16;
  uint32_t a = 0, b = 0, c = 1, result = 1;
  bool saturating = false;
  uint32_t scope = 3;  // a subgroup
};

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
  // Turns features and extensions on or off, by their Vulkan names. A feature that is turned on
  // brings its extension. fake_features.cpp lists the features that can be named.
  std::map<std::string, bool, std::less<>> features;
  // Kernels still run at the real size.
  std::optional<FakeSubgroups> subgroups;
  std::vector<FakeMatrixShape> matrix_shapes;
  uint32_t storage_alignment = 0;  // 0 keeps the real one
  uint32_t uniform_alignment = 0;
  // Every shader becomes an empty one, so that the real device never sees what it lacks.
  bool skips_compilation = false;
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

struct PipelineRequest {
  std::string entry;
  uint32_t required_subgroup_size = 0;  // 0 if none was required
  VkPipelineShaderStageCreateFlags flags = 0;
  uint32_t compiled_subgroup_size = 0;  // with LoaderState::inspect_pipelines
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
  uint64_t heap_budget = 0;       // of each heap of a fake with VK_EXT_memory_budget
  uint64_t heap_usage = 0;
  // Asks the real device about each pipeline, through VK_KHR_pipeline_executable_properties.
  bool inspect_pipelines = false;
  // For a real device that can only compile: semaphores are null, and every submission fails.
  bool compiles_only = false;

  // What it saw.
  std::set<std::string>
      enabled;  // the last device's extensions, and its features that can be faked
  std::vector<PipelineRequest> pipelines;
  std::vector<uint32_t> update_families;  // of each vkCmdUpdateBuffer
  uint32_t host_imports = 0;
  std::vector<std::vector<NativeSubmission>> submit_calls;
  std::vector<uint32_t> allocated_types;
  std::vector<uint32_t> pool_families;
  uint32_t sharing_families = 0;  // of the last buffer, or 0 if it was exclusive
  std::vector<OwnershipTransfer> transfers;
  uint32_t dedicated_allocations = 0;
  uint32_t command_buffers = 0;
  uint32_t freed_command_buffers = 0;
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
