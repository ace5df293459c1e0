#include "interop.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <cstring>
#include <map>
#include <utility>

namespace halyard::vulkan {
namespace {

constexpr auto sync_file = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_SYNC_FD_BIT;

// A descriptor can be larger than its allocation, by a header and by rounding up to a 2 MiB page.
constexpr uint64_t most_padding = 4 << 20;

uint64_t number(const void* handle) { return std::bit_cast<uint64_t>(handle); }

hy_memory give(std::unique_ptr<Block> block) {
  std::byte* address = block->host_address();
  return {block.release(), address};
}

}  // namespace

Interop::Interop(const Context& context, QueueSet& work) : context_(context), work_(work) {
  const Adapter& adapter = context.adapter;
  if (adapter.has_extension(VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME)) {
    offer("opaque_fd", VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT, VK_QUEUE_FAMILY_EXTERNAL);
  }
  if (adapter.has_extension(VK_EXT_EXTERNAL_MEMORY_DMA_BUF_EXTENSION_NAME)) {
    // Only the foreign family stands for other devices and drivers.
    offer("dma_buf", VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT,
          adapter.has_extension(VK_EXT_QUEUE_FAMILY_FOREIGN_EXTENSION_NAME)
              ? VK_QUEUE_FAMILY_FOREIGN_EXT
              : VK_QUEUE_FAMILY_EXTERNAL);
  }

  const VkPhysicalDeviceExternalSemaphoreInfo query{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_SEMAPHORE_INFO, nullptr, sync_file};
  VkExternalSemaphoreProperties answer{VK_STRUCTURE_TYPE_EXTERNAL_SEMAPHORE_PROPERTIES};
  context.instance.vk.GetPhysicalDeviceExternalSemaphoreProperties(adapter.handle, &query, &answer);
  if (adapter.has_extension(VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME) &&
      (answer.externalSemaphoreFeatures & VK_EXTERNAL_SEMAPHORE_FEATURE_EXPORTABLE_BIT)) {
    const VkExportSemaphoreCreateInfo exported{VK_STRUCTURE_TYPE_EXPORT_SEMAPHORE_CREATE_INFO,
                                               nullptr, sync_file};
    const VkSemaphoreCreateInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &exported};
    sync_file_source_ = context.create(context.vk.CreateSemaphore, context.vk.DestroySemaphore,
                                       info, "create a semaphore");
  }
}

void Interop::offer(const char* name, VkExternalMemoryHandleTypeFlagBits bit,
                    uint32_t outside_family) {
  const VkExternalMemoryFeatureFlags features = Block::external_features(context_, bit);
  if ((features & VK_EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT) &&
      (features & VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT)) {
    types_.push_back({name, bit, outside_family,
                      (features & VK_EXTERNAL_MEMORY_FEATURE_DEDICATED_ONLY_BIT) != 0});
    names_.insert(names_.end() - 1, name);
  }
}

const SharedType& Interop::shared_type(std::string_view name) const {
  const auto found = std::ranges::find(types_, name, &SharedType::name);
  if (found == types_.end()) {
    throw Error(HY_UNSUPPORTED, "the device cannot share memory as '{}'", name);
  }
  return *found;
}

void Interop::native_handle(std::string_view type, uint32_t queue, uint64_t* handle) const {
  const Queue& owner = *work_.queues[queue];
  const std::map<std::string_view, uint64_t> handles{
      {"VkInstance", number(context_.instance.handle)},
      {"VkPhysicalDevice", number(context_.adapter.handle)},
      {"VkDevice", number(context_.device)},
      {"VkQueue", number(owner.engine().queue)},
      {"queueFamilyIndex", owner.engine().family},
      {"VkSemaphore", number(owner.timeline())}};
  if (!handles.contains(type)) {
    throw Error(HY_UNSUPPORTED,
                "the Vulkan driver has no native handle of type '{}'; DeviceInfo::properties has "
                "the device's features and limits",
                type);
  }
  *handle = handles.at(type);
}

void Interop::allocate_shared(std::string_view type, uint64_t length, hy_memory* memory) const {
  *memory = give(Block::share(context_, shared_type(type), length, -1));
}

void Interop::import_memory(std::string_view type, uint64_t handle, uint64_t length,
                            hy_memory* memory) const {
  const SharedType& shared = shared_type(type);
  struct stat file{};
  if (handle > INT_MAX || fstat(static_cast<int>(handle), &file) != 0) {
    throw Error(HY_INVALID_ARGUMENT, "{} is not an open descriptor", handle);
  }
  // Some drivers' descriptors do not tell their size.
  if (file.st_size > 0 && std::cmp_less(file.st_size, length)) {
    throw Error(HY_OUT_OF_RANGE, "descriptor {} holds {} bytes, not {}", handle, file.st_size,
                length);
  }
  if (shared.bit == VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT &&
      std::cmp_greater(file.st_size, length + most_padding)) {
    throw Error(HY_INVALID_ARGUMENT,
                "descriptor {} holds {} bytes, not {}; import an opaque_fd with the size that it "
                "was allocated with",
                handle, file.st_size, length);
  }
  // Vulkan takes the descriptor if the import succeeds.
  const int copy = fcntl(static_cast<int>(handle), F_DUPFD_CLOEXEC, 0);
  if (copy < 0) {
    throw Error(HY_OUT_OF_MEMORY, "could not duplicate the descriptor: {}", std::strerror(errno));
  }
  try {
    *memory = give(Block::share(context_, shared, length, copy));
  } catch (...) {
    // It may be gone all the same: a later step may have failed, and lavapipe always closes it.
    struct stat now{};
    if (fstat(copy, &now) == 0 && now.st_dev == file.st_dev && now.st_ino == file.st_ino) {
      close(copy);
    }
    throw;
  }
}

void Interop::export_memory(std::string_view type, hy_span span, uint64_t* handle,
                            uint64_t* offset) const {
  if (type == "VkDeviceAddress") {
    if (const auto cause = context_.features.shaders.why_not_feature("bufferDeviceAddress")) {
      throw Error(HY_UNSUPPORTED, "{}", *cause);
    }
    *handle = address_of(span);
    *offset = 0;
    return;
  }
  const Block& block = block_of(span);
  *offset = span.offset;
  const std::map<std::string_view, uint64_t> handles{{"VkBuffer", number(block.buffer())},
                                                     {"VkDeviceMemory", number(block.memory())},
                                                     {"allocationSize", block.allocation_size()},
                                                     {"memoryTypeIndex", block.memory_type()}};
  *handle = handles.contains(type) ? handles.at(type) : block.export_descriptor(shared_type(type));
}

void Interop::export_sync(std::string_view type, const hy_timepoint* timepoints, uint32_t count,
                          uint64_t* handle) {
  if (type == "sync_fd" && sync_file_source_) {
    *handle = export_sync_file({timepoints, count});
  } else if (type != "VkSemaphore") {
    throw Error(HY_UNSUPPORTED, "the device cannot export a fence as '{}'", type);
  } else if (*handle == 0) {
    throw Error(HY_INVALID_ARGUMENT, "exporting a fence as 'VkSemaphore' needs the one to signal");
  } else {
    signal_after({timepoints, count}, std::bit_cast<VkSemaphore>(*handle), false);
  }
}

void Interop::signal_after(std::span<const hy_timepoint> timepoints, VkSemaphore binary,
                           bool reset) {
  // On a queue that has some of the work, so that it holds up no other.
  const Serials serials = latest(timepoints);
  work_.queues[serials[0] == 0 && serials[1] != 0 ? 1 : 0]->signal_after(serials, binary, reset);
}

int Interop::export_sync_file(std::span<const hy_timepoint> timepoints) {
  const std::lock_guard lock(mutex_);
  signal_after(timepoints, sync_file_source_.get(), source_is_signalled_);
  source_is_signalled_ = true;
  const VkSemaphoreGetFdInfoKHR info{VK_STRUCTURE_TYPE_SEMAPHORE_GET_FD_INFO_KHR, nullptr,
                                     sync_file_source_.get(), sync_file};
  int fd = -1;
  check(context_.vk.GetSemaphoreFdKHR(context_.device, &info, &fd), "export a fence");
  source_is_signalled_ = false;
  return fd;  // -1 may stand for work that has ended
}

}  // namespace halyard::vulkan
