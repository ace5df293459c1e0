// The core's handles, as the objects that programs hold.
#pragma once

#include <map>

#include "executables/executables.hpp"
#include "hal/offload.hpp"
#include "halyard/tensor.hpp"
#include "vm/object.hpp"

namespace halyard::hal {

namespace executables = runtime::executables;

class AllocatorObject final : public vm::ObjectOf<AllocatorObject> {
 public:
  static constexpr std::string_view type_name = "hal.allocator";

  explicit AllocatorObject(Device device) : device(std::move(device)) {}

  // Where a buffer with the program's memory type goes.
  static Memory memory_for(uint32_t memory_types);

  const Device device;
};

class ChannelObject final : public vm::ObjectOf<ChannelObject> {
 public:
  static constexpr std::string_view type_name = "hal.channel";

  explicit ChannelObject(Channel channel) : channel(std::move(channel)) {}

  struct Part {
    int32_t color;
    int32_t key;
    vm::Ref<ChannelObject> object;  // null for no color
  };

  const Channel channel;
  std::map<std::pair<uint32_t, uint32_t>, Part> parts;  // by the Grouping of hal/split_sites.hpp
};

class DeviceObject final : public vm::ObjectOf<DeviceObject> {
 public:
  static constexpr std::string_view type_name = "hal.device";

  // The group is all the devices of the program.
  DeviceObject(const Device& device, std::span<const Device> group, const Device& accelerator);

  // The device that loads executables of that format.
  const Device& loader_of(std::string_view format) const;

  // The queue for the lowest bit of the mask, of those that can run kernels.
  const Queue& queue(uint64_t affinity) const;

  const Device device;
  const vm::Ref<AllocatorObject> allocator;
  const bool has_peers;
  const std::unique_ptr<Accelerator> accelerator;          // which does its operations, or null
  std::map<std::string, vm::Ref<ChannelObject>> channels;  // of all ranks, by the name of a group

 private:
  std::vector<Queue> queues_;
};

// The bit of a buffer's usage with which a program promises never to write to the buffer once it
// has been filled. The compiler sets it for weights, and for what it derives from them.
inline constexpr uint32_t immutable_usage = 0x80000;

// An allocation, or part of one.
class BufferObject final : public vm::ObjectOf<BufferObject> {
 public:
  static constexpr std::string_view type_name = "hal.buffer";

  // Each range has its true length. `origin` is the device on whose queue it was allocated, if any.
  explicit BufferObject(Range range, vm::Ref<DeviceObject> origin = {}, uint32_t usage = 0)
      : range(std::move(range)), origin(std::move(origin)), usage_(usage) {}
  BufferObject(Range range, BufferObject& outer)
      : range(std::move(range)), usage_(outer.usage_), allocation_(&outer.allocation()) {}

  BufferObject& allocation() { return allocation_ ? *allocation_ : *this; }
  // An input may be immutable too, but its owner may change it between calls.
  bool is_weight() const { return (usage_ & immutable_usage) != 0; }
  bool is_immutable() const { return is_weight() || range.buffer.is_constant(); }
  // A length of `whole` means the rest.
  Result<Range> part(uint64_t offset, uint64_t length) const;

  const Range range;
  // These three count only in an allocation.
  const vm::Ref<DeviceObject> origin;
  std::atomic<int32_t> owners = 1;
  std::atomic<bool> is_shared_with_fork = false;
  std::optional<uint32_t> input;  // its place among the inputs of a call, for errors

 private:
  const uint32_t usage_;
  vm::Ref<BufferObject> allocation_;
};

class BufferView final : public vm::ObjectOf<BufferView> {
 public:
  static constexpr std::string_view type_name = "hal.buffer_view";
  static constexpr uint32_t dense_row_major = 1;

  explicit BufferView(Tensor whole_of)
      : tensor(std::move(whole_of)),
        buffer(vm::make<BufferObject>(tensor.range())),
        encoding(dense_row_major) {}
  BufferView(Tensor tensor, vm::Ref<BufferObject> buffer, uint32_t encoding)
      : tensor(std::move(tensor)), buffer(std::move(buffer)), encoding(encoding) {}

  const Tensor tensor;
  const vm::Ref<BufferObject> buffer;
  const uint32_t encoding;
};

class FenceObject final : public vm::ObjectOf<FenceObject> {
 public:
  static constexpr std::string_view type_name = "hal.fence";

  explicit FenceObject(Fence fence) : fence(std::move(fence)) {}

  const Fence fence;
};

// A null fence is reached.
const Fence& fence_of(const FenceObject* object);

class FileObject final : public vm::ObjectOf<FileObject> {
 public:
  static constexpr std::string_view type_name = "hal.file";

  explicit FileObject(File file) : file(std::move(file)) {}

  const File file;
};

class ExecutableObject final : public vm::ObjectOf<ExecutableObject> {
 public:
  static constexpr std::string_view type_name = "hal.executable";

  explicit ExecutableObject(executables::Exports exports) : exports(std::move(exports)) {}

  const executables::Exports exports;
};

// A transfer reads or writes every byte of its range. A kernel may do anything.
enum class Access { read, write, unknown };

// What a command does to part of a slot.
struct Use {
  uint32_t slot;
  uint64_t offset;
  uint64_t length;
  Access access;
};

// It records until it is finalised, and only then has commands.
class CommandBufferObject final : public vm::ObjectOf<CommandBufferObject> {
 public:
  static constexpr std::string_view type_name = "hal.command_buffer";

  CommandBufferObject(DeviceObject& device, uint32_t slot_count, bool is_reusable)
      : device(&device),
        slot_count(slot_count),
        is_reusable(is_reusable),
        recorder(device.device) {}

  bool is_finalised() const { return commands || !refusal.ok(); }

  const vm::Ref<DeviceObject> device;
  const uint32_t slot_count;
  const bool is_reusable;
  CommandRecorder recorder;
  bool recorder_has_work = false;
  std::vector<OffloadedDispatch> offloaded;  // which come before `commands`
  CommandBuffer commands;
  // Why one of its kernels cannot run. It then never has commands, and executing it fails.
  Status refusal;
  // Buffers that the commands name, but reach through the slots after the program's own: those
  // that the device cannot bind, and in reusable commands those that a fork may have to replace.
  std::vector<vm::Ref<BufferObject>> extra_slots;
  std::map<const BufferObject*, uint32_t> extra_slot_of;  // for recording
  std::vector<Use> uses;                                  // only if the device has peers
};

}  // namespace halyard::hal
