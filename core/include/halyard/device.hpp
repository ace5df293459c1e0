// Devices, their queues, and groups of them.
#pragma once

#include "halyard/commands.hpp"
#include "halyard/device_info.hpp"
#include "halyard/fence.hpp"
#include "halyard/file.hpp"

namespace halyard {

namespace detail {
class DeviceOwner;
struct DeviceGroupState;
}  // namespace detail

// Each operation starts once `wait` is reached, and then signals `signal`. Nothing else orders
// operations. An operation that fails, or whose wait does, fails its signals with the first cause.
// One that is refused returns the error and touches no fence. The commands' rules are on
// CommandRecorder.
//
// These calls do not wait for their work. They pause only when thousands of operations are
// unfinished, not counting those that wait for a semaphore which the host has yet to signal. A
// pause ends by itself, so work that needs this thread in another way delays it, but cannot
// deadlock it.
class HALYARD_API Queue : public detail::Handle<detail::DeviceOwner> {
 public:
  Device device() const;
  uint32_t index() const { return index_; }

  Status execute(const Fence& wait, const Fence& signal, const CommandBuffer& commands,
                 List<Range> binding_table = {}) const;
  Status dispatch(const Fence& wait, const Fence& signal, const Kernel& kernel, Grid grid,
                  List<Range> bindings, List<Constant> constants = {}) const;
  Status dispatch_indirect(const Fence& wait, const Fence& signal, const Kernel& kernel,
                           const Range& grid, List<Range> bindings,
                           List<Constant> constants = {}) const;
  Status fill(const Fence& wait, const Fence& signal, const Range& target, Pattern pattern) const;
  Status update(const Fence& wait, const Fence& signal, const Range& target,
                std::span<const std::byte> data) const;
  // The buffers may belong to any devices. Other operations take another device's buffer only if
  // it is fast_to_read and coherent, and this device can import host memory.
  Status copy(const Fence& wait, const Fence& signal, const Range& source,
              const Range& target) const;
  Status barrier(const Fence& wait, const Fence& signal) const;

  // These move all of the range, from or to the file at the offset, and take any device's buffer. A
  // file that ends early is a failure, after which the bytes of the target are unspecified.
  Status read(const Fence& wait, const Fence& signal, const File& source, uint64_t offset,
              const Range& target) const;
  Status write(const Fence& wait, const Fence& signal, const Range& source, const File& target,
               uint64_t offset) const;

  // Also starts only after the channel's earlier collectives have. The channel is one of this
  // device's. After a failure, the bytes that it should receive are unspecified.
  Status collective(const Fence& wait, const Fence& signal, const Channel& channel,
                    const Collective& collective) const;

  // Runs on a core thread, where it may block and use all of Halyard. An error or an exception
  // fails the signals. The function is destroyed before they change.
  Status host_call(const Fence& wait, const Fence& signal, std::function<Status()> function) const;

  // The handle can be used at once, in work that is ordered after `signal`. The allocation is held
  // back while running work is about to release many dropped buffers. If the pool is full, it waits
  // for running work, and for submitted frees that need neither it nor a signal from the host.
  // If those make no room, it fails `signal`.
  Result<Buffer> allocate(const Fence& wait, const Fence& signal, uint64_t size,
                          Memory memory = Memory::device) const;
  // Returns the storage to the pool once running work has left it, although handles remain. Later
  // uses of the buffer fail. If a wait fails first, other users may still be held, so the storage
  // stays until the last handle goes.
  Status free(const Fence& wait, const Fence& signal, const Buffer& buffer) const;

 private:
  friend class Device;
  uint32_t index_ = 0;
};

struct MemoryStatistics {
  uint64_t limit = 0;     // of reserved
  uint64_t reserved = 0;  // taken from the driver for buffers
  uint64_t used = 0;      // of that, in live buffers
  uint64_t peak_used = 0;
  uint64_t blocks = 0;
  uint64_t staging = 0;  // taken for the core's own transfers, outside the limit
};

struct QueueStatistics {
  uint64_t submitted = 0;      // the last serial given out; work done in the core takes none
  uint64_t retired = 0;        // every serial up to this one has completed
  uint64_t native_waits = 0;   // dependencies left to the device
  uint64_t implied_waits = 0;  // dependencies dropped because others implied them
};

inline constexpr std::chrono::seconds default_close_time{60};

// It closes when the last Device, Queue or DeviceGroup handle to it goes. Buffers outlive that, and
// mappable ones can still be read. In a forked child, an inherited device gives errors.
class HALYARD_API Device : public detail::Handle<detail::DeviceOwner> {
 public:
  const DeviceInfo& info() const;
  // For traces, captures and hang reports.
  void set_name(std::string_view name) const;
  // Operations on a queue that the device lacks give errors.
  Queue queue(uint32_t index = 0) const;

  // If the pool is full, this waits for running work that may make room. A freed or dropped buffer
  // behind a host call, a collective, a pipe or an imported fence may need this very thread, so it
  // gets only 10 s. This also pauses, for up to a second, while running work is about to release
  // many buffers that it made earlier.
  Result<Buffer> allocate(uint64_t size, Memory memory = Memory::device) const;
  // A new buffer that holds a copy of the bytes.
  Result<Buffer> upload(std::span<const std::byte> bytes, Memory memory = Memory::device) const;
  // A buffer over the caller's memory, with no copy, on a device with the host_import ability.
  // The address is a multiple of Limits::binding_alignment. `owner` is kept until neither the
  // buffer nor any work needs the bytes.
  Result<Buffer> import_host_memory(std::span<std::byte> bytes,
                                    std::shared_ptr<void> owner = {}) const;
  // The same for bytes that neither the host nor the device will change, which a capture then has
  // to look at only once. The host's writes are refused, as are commands that write there and
  // bindings that a kernel declares as written. A kernel that declares nothing must only read it.
  Result<Buffer> import_constant_memory(std::span<const std::byte> bytes,
                                        std::shared_ptr<const void> owner = {}) const;

  // Whether this device's commands can use the buffer where it is. They can use the device's own
  // buffers, and another device's if those are fast_to_read and coherent, and this device can
  // import host memory.
  bool can_bind(const Buffer& buffer) const;

  // Executables hold native code, and are trusted like any library.
  Result<Executable> load_executable(std::span<const std::byte> bytes,
                                     const ExecutableOptions& options = {}) const;
  Result<Executable> load_executable_file(const std::filesystem::path& path,
                                          const ExecutableOptions& options = {}) const;

  MemoryStatistics memory_statistics() const;
  std::vector<QueueStatistics> queue_statistics() const;
  // Gives unused memory back to the driver.
  void trim() const;

  // Refuses new work, cancels work that waits for a signal that nothing submitted will give, and
  // waits for the rest. At the deadline it fails what is left, and keeps its memory out of use.
  // Inside a host call it does not wait.
  Status close(Deadline deadline = default_close_time) const;
};

// A URI is driver[://index-or-uuid][?key=value&...]. An empty one means local-task. A driver may
// take an address of its own in place of the index, as in remote://host:7000/0.
// A malformed URI or option is Code::invalid_argument, an unknown driver or device is not_found,
// and a plugin or backend that cannot be used is unavailable.
HALYARD_API Result<Device> open_device(std::string_view uri = {},
                                       const DriverPath& driver_path = {});

// Opens a device for plain host memory. It has no thread, so whoever submits work also runs it.
HALYARD_API Result<Device> open_host_device();

// Devices that are opened together, and whose queues share one frontier tracker.
class HALYARD_API DeviceGroup : public detail::Handle<const detail::DeviceGroupState> {
 public:
  static Result<DeviceGroup> open(List<std::string> uris, const DriverPath& driver_path = {});

  std::span<const Device> devices() const;
  // The retired serial of every queue of every device, in order.
  std::vector<uint64_t> frontier() const;
};

}  // namespace halyard
