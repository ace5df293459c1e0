// Native handles, shared memory and exported fences, as another user of Vulkan meets them.
#include "halyard/interop.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>

#include "fixture.hpp"
#include "interop/two_processes.hpp"

namespace halyard::testing {
namespace {

constexpr uint32_t external = VK_QUEUE_FAMILY_EXTERNAL;
constexpr uint32_t foreign = VK_QUEUE_FAMILY_FOREIGN_EXT;
constexpr uint64_t patience_ns = std::chrono::nanoseconds(patience).count();

template <class Handle>
Handle native(const Device& device, std::string_view type, uint32_t queue = 0) {
  return std::bit_cast<Handle>(native_handle(device, type, queue).value());
}

// A Vulkan function, for the `device` in scope.
#define VK(name)                  \
  reinterpret_cast<PFN_vk##name>( \
      vkGetInstanceProcAddr(native<VkInstance>(device, "VkInstance"), "vk" #name))

class NativeHandles : public VulkanTest {
 protected:
  Device device = open("queues=2&force_staging=1");
  VkDevice raw = native<VkDevice>(device, "VkDevice");
  Semaphore step = Semaphore::create();
};

TEST_F(NativeHandles, NameThisDeviceAndItsQueues) {
  VkPhysicalDeviceProperties properties{};
  VK(GetPhysicalDeviceProperties)(native<VkPhysicalDevice>(device, "VkPhysicalDevice"),
                                  &properties);
  EXPECT_EQ(properties.deviceName, device.info().name);
  for (const uint32_t index : {0, 1}) {
    VkQueue queue = VK_NULL_HANDLE;
    VK(GetDeviceQueue)(raw, native_handle(device, "queueFamilyIndex", index).value(), 0, &queue);
    EXPECT_EQ(queue, native<VkQueue>(device, "VkQueue", index));
  }
  EXPECT_ERROR(native_handle(device, "CUstream"), Code::unsupported, "CUstream");
  EXPECT_ERROR(native_handle(device, "shaderInt8"), Code::unsupported, "DeviceInfo::properties");
}

TEST_F(NativeHandles, EachTimelineCountsItsQueuesSerials) {
  const Buffer buffer = device.allocate(4).value();
  for (uint64_t i = 0; i < 3; ++i) {
    ASSERT_OK(device.queue(i % 2).fill(step.at(i), step.at(i + 1), buffer, 1U));
  }
  ASSERT_OK(step.wait(3, patience));
  for (const uint32_t queue : {0, 1}) {
    uint64_t value = 0;
    VK(GetSemaphoreCounterValue)(raw, native<VkSemaphore>(device, "VkSemaphore", queue), &value);
    EXPECT_EQ(value, 2 - queue);
  }
}

TEST_F(NativeHandles, OwnCommandsFollowAnExportedFenceAndUseExportedBuffers) {
  const Buffer source = device.allocate(4).value();
  const Buffer target = device.allocate(4).value();
  const ExportedMemory from = export_memory(source, "VkBuffer").value();
  const ExportedMemory to = export_memory(target, "VkBuffer").value();
  EXPECT_NE(from.offset, to.offset);

  const VkCommandPoolCreateInfo pool_info{
      VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0,
      static_cast<uint32_t>(native_handle(device, "queueFamilyIndex").value())};
  VkCommandPool pool = VK_NULL_HANDLE;
  VK(CreateCommandPool)(raw, &pool_info, nullptr, &pool);
  const VkCommandBufferAllocateInfo one{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                        pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  VkCommandBuffer commands = VK_NULL_HANDLE;
  VK(AllocateCommandBuffers)(raw, &one, &commands);
  const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  VK(BeginCommandBuffer)(commands, &begin);
  const VkBufferCopy region{from.offset, to.offset, 4};
  VK(CmdCopyBuffer)(commands, std::bit_cast<VkBuffer>(from.handle),
                    std::bit_cast<VkBuffer>(to.handle), 1, &region);
  VK(EndCommandBuffer)(commands);
  const VkSemaphoreCreateInfo binary{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO};
  VkSemaphore filled = VK_NULL_HANDLE;
  VK(CreateSemaphore)(raw, &binary, nullptr, &filled);
  const VkFenceCreateInfo fence_info{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  VkFence copied = VK_NULL_HANDLE;
  VK(CreateFence)(raw, &fence_info, nullptr, &copied);

  hold_work();
  ASSERT_OK(device.queue(1).fill({}, step.at(1), source, 42U));
  EXPECT_OK(
      export_sync(device, step.at(1), "VkSemaphore", std::bit_cast<uint64_t>(filled), patience));
  const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_TRANSFER_BIT;
  const VkTimelineSemaphoreSubmitInfo none{VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO};
  const VkSubmitInfo submit{VK_STRUCTURE_TYPE_SUBMIT_INFO, &none, 1, &filled, &stage, 1, &commands};
  EXPECT_EQ(VK(QueueSubmit)(native<VkQueue>(device, "VkQueue"), 1, &submit, copied), VK_SUCCESS);
  release_work();
  EXPECT_EQ(VK(WaitForFences)(raw, 1, &copied, VK_TRUE, patience_ns), VK_SUCCESS);
  EXPECT_THAT(words_of(target), ElementsAre(42));

  VK(DestroyFence)(raw, copied, nullptr);
  VK(DestroySemaphore)(raw, filled, nullptr);
  VK(DestroyCommandPool)(raw, pool, nullptr);
}

TEST_F(NativeHandles, DeviceMemoryHoldsTheBufferAtItsOffset) {
  const Buffer first = upload(device, {1});
  const Buffer buffer = upload(device, {42});
  const ExportedMemory exported = export_memory(buffer, "VkDeviceMemory").value();
  EXPECT_GE(export_memory(buffer, "allocationSize")->handle, exported.offset + 4);
  VkPhysicalDeviceMemoryProperties types{};
  VK(GetPhysicalDeviceMemoryProperties)(native<VkPhysicalDevice>(device, "VkPhysicalDevice"),
                                        &types);
  if (!(types.memoryTypes[export_memory(buffer, "memoryTypeIndex")->handle].propertyFlags &
        VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)) {
    GTEST_SKIP() << "the host cannot map the device's memory";
  }
  auto* const memory = std::bit_cast<VkDeviceMemory>(exported.handle);
  void* address = nullptr;
  ASSERT_EQ(VK(MapMemory)(raw, memory, 0, VK_WHOLE_SIZE, 0, &address), VK_SUCCESS);
  EXPECT_EQ(static_cast<uint32_t*>(address)[exported.offset / 4], 42);
  VK(UnmapMemory)(raw, memory);
}

TEST_F(NativeHandles, AFenceNeedsAKnownTypeAndASemaphoreToSignal) {
  EXPECT_ERROR(export_sync(device, {}, "CUevent", 1), Code::unsupported, "CUevent");
  EXPECT_ERROR(export_sync(device, {}, "VkSemaphore"), Code::invalid_argument, "the one to signal");
}

struct Sharing {
  const char* type;
  bool on_double;
};

class SharedMemory : public VulkanTest, public ::testing::WithParamInterface<Sharing> {
 protected:
  void SetUp() override {
    if (GetParam().on_double) {
      pretend({{.extra_families = {VK_QUEUE_TRANSFER_BIT}, .shares_like_a_gpu = true}});
    }
    device = open();
    if (std::ranges::count(device.info().shared_types, type) == 0) {
      GTEST_SKIP() << "the device cannot share memory as " << type;
    }
  }

  const std::string type = GetParam().type;
  Device device;
};

TEST_P(SharedMemory, TwoDevicesSeeEachOthersWritesWhateverTheirOptions) {
  const Device other = open("force_staging=1&force_non_coherent=1&queues=1");
  Buffer original = allocate_shared(device, type, 4).value();
  const OwnedFd fd(export_memory(original, type)->handle);
  const Buffer imported = import_memory(other, type, fd.get(), 4).value();
  EXPECT_NE(fcntl(fd.get(), F_GETFD), -1) << "the caller's descriptor was closed";
  EXPECT_FALSE(imported.mappable());

  CommandRecorder recorder(device);
  ASSERT_OK(run(device, recorder.fill(original, 40U)));
  ASSERT_OK(run(other, kernel(other, "add"), {imported}, {2}));
  EXPECT_THAT(words_of(original), ElementsAre(42));
  original = {};
  device = {};
  EXPECT_THAT(words_of(imported), ElementsAre(42));
}

TEST_P(SharedMemory, IsOwnedOnlyDuringASubmissionAndOnlyWhereItIsUsed) {
  const Buffer shared = allocate_shared(device, type, 4096).value();
  const Buffer plain = device.allocate(4).value();
  CommandRecorder recorder(device);
  recorder.fill(Range::of_slot(0, 0, 4), 1U).fill(Range::of_slot(1, 0, 4), 2U).fill(plain, 3U);
  const uint32_t queue = device.info().queues.size() - 1;
  const Semaphore done = Semaphore::create();
  ASSERT_OK(device.queue(queue).execute({}, done.at(1), recorder.finish().value(),
                                        {shared.range(512, 4), shared.range(256, 4)}));
  ASSERT_OK(done.wait(1, patience));

  // Even on queue 1, only the compute family ever owns it.
  const uint32_t own = native_handle(device, "queueFamilyIndex").value();
  const uint32_t outside = type == "dma_buf" ? foreign : external;
  EXPECT_THAT(loader_state().transfers, ElementsAre(OwnershipTransfer{outside, own, 256, 260},
                                                    OwnershipTransfer{own, outside, 256, 260}));
}

TEST_P(SharedMemory, AnOpaqueDescriptorOfAFarLargerAllocationIsRefused) {
  const Buffer shared = allocate_shared(device, type, 8 << 20).value();
  const OwnedFd fd(export_memory(shared, type)->handle);
  struct stat file{};
  if (fstat(fd.get(), &file) != 0 || file.st_size == 0) {
    GTEST_SKIP() << "the device's descriptors do not tell their size";
  }
  EXPECT_OK(import_memory(device, type, fd.get(), 8 << 20));
  if (type == "opaque_fd") {
    EXPECT_ERROR(import_memory(device, type, fd.get(), 4096), Code::invalid_argument,
                 "the size that it was allocated with");
  }
}

TEST_P(SharedMemory, OnlyWhatWasAllocatedForTheTypeIsExported) {
  EXPECT_ERROR(export_memory(device.allocate(4).value(), type), Code::failed_precondition,
               "allocate_shared");
  const Buffer shared = allocate_shared(device, type, 4).value();
  const OwnedFd fd(export_memory(shared, type)->handle);
  EXPECT_ERROR(export_memory(import_memory(device, type, fd.get(), 4).value(), type),
               Code::failed_precondition, "allocate_shared");
  for (const std::string& other : device.info().shared_types) {
    if (other != type) {
      EXPECT_ERROR(export_memory(shared, other), Code::failed_precondition, other);
    }
  }
  EXPECT_ERROR(export_memory(shared, "memfd"), Code::unsupported, "memfd");
}

TEST_P(SharedMemory, BadSizesAndDescriptorsAreRefusedAndNoDescriptorLeaks) {
  const ptrdiff_t before = open_descriptor_count();
  {
    EXPECT_ERROR(allocate_shared(device, type, 1ULL << 50), Code::out_of_memory, "");
    const Buffer shared = allocate_shared(device, type, 4096).value();
    const OwnedFd fd(export_memory(shared, type)->handle);
    EXPECT_ERROR(import_memory(device, type, fd.get(), 1 << 24), Code::out_of_range, "holds");
    EXPECT_ERROR(import_memory(device, type, 1 << 30, 4096), Code::invalid_argument, "not an open");
    EXPECT_ERROR(import_memory(device, type, (1ULL << 32) + fd.get(), 4096), Code::invalid_argument,
                 "not an open");
    change_loader([](LoaderState& state) { state.refuse_memory = true; });
    EXPECT_ERROR(import_memory(device, type, fd.get(), 4096), Code::out_of_memory, "");
    change_loader([](LoaderState& state) { state.refuse_memory = false; });
    EXPECT_OK(import_memory(device, type, fd.get(), 4096));
  }
  EXPECT_EQ(open_descriptor_count(), before);
}

std::string sharing_name(const ::testing::TestParamInfo<Sharing>& info) {
  return info.param.type + std::string(info.param.on_double ? "_on_double" : "");
}

INSTANTIATE_TEST_SUITE_P(Types, SharedMemory,
                         ::testing::Values(Sharing{"opaque_fd", false}, Sharing{"dma_buf", false},
                                           Sharing{"opaque_fd", true}, Sharing{"dma_buf", true}),
                         sharing_name);

using TwoProcesses = SharedMemory;

TEST_P(TwoProcesses, ShareABuffer) {
  expect_peer_to_copy(device, "vulkan://?validation=" + validation_level(), type);
}

INSTANTIATE_TEST_SUITE_P(Types, TwoProcesses,
                         ::testing::Values(Sharing{"opaque_fd", false}, Sharing{"dma_buf", false}),
                         sharing_name);

using DmaBufs = VulkanTest;

TEST_F(DmaBufs, AreDedicatedIfNeedBeAndImportedIntoATypeThatTakesThem) {
  constexpr VkMemoryPropertyFlags coherent =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  pretend({{.heaps = {{1 << 30}, {1 << 30}},
            .memory_types = {{coherent, 1}, {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0}},
            .shares_like_a_gpu = true}});
  change_loader([](LoaderState& state) { state.dma_buf_types = 1; });
  const Device device = open();
  ASSERT_OK(allocate_shared(device, "opaque_fd", 64));
  EXPECT_EQ(loader_state().dedicated_allocations, 0);
  const Buffer shared = allocate_shared(device, "dma_buf", 64).value();
  const OwnedFd fd(export_memory(shared, "dma_buf")->handle);
  EXPECT_FALSE(import_memory(device, "dma_buf", fd.get(), 64)->mappable());
  EXPECT_EQ(loader_state().dedicated_allocations, 2);
  EXPECT_THAT(loader_state().allocated_types, ElementsAre(1, 1, 0));

  change_loader([](LoaderState& state) { state.dma_buf_types = 0; });
  EXPECT_ERROR(import_memory(device, "dma_buf", fd.get(), 64), Code::unsupported,
               "no type of memory");
}

using SyncFiles = VulkanTest;

TEST_F(SyncFiles, TurnReadableAfterTheWorkOnTheRealDevice) {
  const Device device = open();
  const Buffer buffer = device.allocate(8 << 20, Memory::mappable).value();
  const Semaphore step = Semaphore::create();
  for (uint32_t round = 1; round <= 3; ++round) {
    ASSERT_OK(device.queue().fill({}, step.at(round), buffer, round));
    const Result<uint64_t> exported = export_sync(device, step.at(round), "sync_fd", 0, patience);
    if (exported.status().code() == Code::unsupported) {
      GTEST_SKIP() << exported.status().message();
    }
    const OwnedFd fd(exported.value());
    RecordProperty("sync_fd_" + std::to_string(round), fd.get());
    ASSERT_TRUE(fd.get() == -1 || fd.readable(patience));
    EXPECT_EQ(words_of(buffer).back(), round);
    ASSERT_OK(step.wait(round, patience));
  }
}

TEST_F(SyncFiles, StandForWorkOnBothQueuesWithNoHostWait) {
  pretend({{.extra_families = {VK_QUEUE_TRANSFER_BIT}, .shares_like_a_gpu = true}});
  const Device device = open();
  const Buffer buffer = device.allocate(8).value();
  const Semaphore first = Semaphore::create();
  const Semaphore second = Semaphore::create();
  hold_work();
  ASSERT_OK(device.queue(0).fill({}, first.at(1), buffer.range(0, 4), 1U));
  ASSERT_OK(device.queue(1).fill({}, {}, buffer.range(4, 4), 2U));
  const Buffer last = device.allocate(4).value();
  ASSERT_OK(device.queue(1).fill({}, second.at(1), last, 2U));
  const OwnedFd fd(
      export_sync(device, {first.at(1), second.at(1)}, "sync_fd", 0, patience).value());
  EXPECT_THAT(native_submissions().back().waits, ElementsAre(1, 2));
  EXPECT_FALSE(fd.readable());
  release_work();
  EXPECT_TRUE(fd.readable(patience));
}

TEST_F(SyncFiles, WorkThatHasEndedMayGiveNoFileAndARefusalDoesNoHarm) {
  pretend({{.shares_like_a_gpu = true}});
  const Device device = open();
  change_loader([](LoaderState& state) { state.refuse_sync_files = true; });
  EXPECT_ERROR(export_sync(device, {}, "sync_fd"), Code::out_of_memory, "export a fence");
  change_loader([](LoaderState& state) { state.refuse_sync_files = false; });
  for (const size_t waits : {1, 0}) {
    EXPECT_EQ(static_cast<int>(export_sync(device, {}, "sync_fd").value()), -1);
    EXPECT_EQ(native_submissions().back().waits.size(), waits) << "the unused signal is taken once";
  }
}

}  // namespace
}  // namespace halyard::testing
