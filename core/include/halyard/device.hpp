// Devices, their queues, and device groups.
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

// Submits operations to one queue of a device. Any number of threads may submit at once. A Queue
// handle keeps its device open. CommandRecorder documents the arguments of the commands.
//
// Each operation starts once `wait` is reached, and signals `signal` when it has finished. Nothing
// else orders operations, not even the order of submission. If an operation or its wait fails, the
// operation fails `signal` with the first cause. If a call returns an error, nothing was submitted
// and neither fence has changed.
//
// These calls do not wait for their work. A call pauses only when thousands of operations are
// unfinished, not counting those that wait for a signal from the host. A pause always times out, so
// work that needs the calling thread in some other way can delay the call, but cannot deadlock it.
class HALYARD_API Queue : public detail::Handle<detail::DeviceOwner> {
 public:
  Device device() const;
  uint32_t index() const { return index_; }

  // Runs a command buffer that was recorded for this device. Entry i of the binding table supplies
  // the bytes for Range::of_slot(i).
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
  // The two buffers may belong to any devices. Other commands can use another device's buffer only
  // if Device::can_bind is true for it.
  Status copy(const Fence& wait, const Fence& signal, const Range& source,
              const Range& target) const;
  // Runs nothing, and signals `signal` once `wait` is reached.
  Status barrier(const Fence& wait, const Fence& signal) const;

  // These two transfer the whole range from or to the file, starting at `offset` in the file. The
  // buffer may belong to any device. A read fails if the file ends early, and the target's bytes
  // are then unspecified.
  Status read(const Fence& wait, const Fence& signal, const File& source, uint64_t offset,
              const Range& target) const;
  Status write(const Fence& wait, const Fence& signal, const Range& source, const File& target,
               uint64_t offset) const;

  // Besides waiting for `wait`, a collective starts only after the channel's earlier collectives
  // have started. The channel must have been opened on this device. After a failure, the bytes of
  // the receiving range are unspecified.
  Status collective(const Fence& wait, const Fence& signal, const Channel& channel,
                    const Collective& collective) const;

  // Runs the function on a core thread, where it may block and may use all of Halyard. An error or
  // an exception from the function fails `signal`. The function is destroyed before `signal`
  // changes.
  Status host_call(const Fence& wait, const Fence& signal, std::function<Status()> function) const;

  // Allocates in queue order. The returned handle can be used immediately, in work that is ordered
  // after `signal`.
  //
  // The allocation is delayed while running work is about to release many buffers whose handles
  // were dropped. If the pool is full, the allocation waits for running work, and for submitted
  // frees that depend neither on this allocation nor on a signal from the host. If those make no
  // room, `signal` fails with Code::out_of_memory.
  Result<Buffer> allocate(const Fence& wait, const Fence& signal, uint64_t size,
                          Memory memory = Memory::device) const;
  // Frees a buffer of this device in queue order, even if handles of it remain. The storage returns
  // to the pool once running work has stopped using it, and later uses of the buffer fail. If
  // `wait` fails, other users of the buffer may not have run yet, so the storage is kept until the
  // last handle is dropped.
  Status free(const Fence& wait, const Fence& signal, const Buffer& buffer) const;

 private:
  friend class Device;
  uint32_t index_ = 0;
};

// The state of a device's memory pool. All fields but `blocks` are in bytes.
struct MemoryStatistics {
  uint64_t limit = 0;     // the most that `reserved` may grow to
  uint64_t reserved = 0;  // taken from the driver for buffers
  uint64_t used = 0;      // the part of `reserved` that is in live buffers
  uint64_t peak_used = 0;
  uint64_t blocks = 0;
  uint64_t staging = 0;  // taken for the core's own transfers, outside the limit
};

// The counters of one queue. Each submission to the driver gets a serial: 1, 2, 3 and so on.
struct QueueStatistics {
  uint64_t submitted = 0;      // the latest serial; work that the core runs itself gets none
  uint64_t retired = 0;        // every serial up to this one has completed
  uint64_t native_waits = 0;   // dependencies that the device waited for itself
  uint64_t implied_waits = 0;  // dependencies dropped because others implied them
};

inline constexpr std::chrono::seconds default_close_time{60};

// An open device, which any thread may use. The device closes when its last Device, Queue or
// DeviceGroup handle is dropped, and that drop waits as `close` does. Buffers outlive the close,
// and mappable ones can still be read. Calls that make buffers, executables or work fail on a
// device that is closed or lost, and on one that a forked child has inherited.
class HALYARD_API Device : public detail::Handle<detail::DeviceOwner> {
 public:
  // The reference is valid as long as any handle of the device exists.
  const DeviceInfo& info() const;
  // Names the device in traces, captures and hang reports.
  void set_name(std::string_view name) const;
  // The index is not checked here. If the device has no such queue, each operation on the returned
  // queue fails with Code::out_of_range.
  Queue queue(uint32_t index = 0) const;

  // Returns a new buffer, which is not cleared. If the pool is full, the call waits for running
  // work that may make room, and then fails with Code::out_of_memory.
  //
  // A freed or dropped buffer may still be waiting for a host call, a collective, a pipe or an
  // imported fence. Such work may need the calling thread, so the call waits only 10 s for it. The
  // call also pauses, for up to a second, while running work is about to release many buffers from
  // earlier calls.
  Result<Buffer> allocate(uint64_t size, Memory memory = Memory::device) const;
  // Returns a new buffer that holds a copy of the bytes. The call blocks until they are copied.
  Result<Buffer> upload(std::span<const std::byte> bytes, Memory memory = Memory::device) const;
  // Returns a buffer that uses the caller's memory without a copy. The address must be a multiple
  // of Limits::binding_alignment. `owner` is kept until neither the buffer nor any work needs the
  // bytes. A device without the host_import ability returns Code::unsupported.
  Result<Buffer> import_host_memory(std::span<std::byte> bytes,
                                    std::shared_ptr<void> owner = {}) const;
  // As import_host_memory, for bytes that neither the host nor the device will change, so a capture
  // has to read them only once. Halyard refuses the host's writes to the buffer, commands that
  // write to it, and bindings of it that a kernel declares as written. A kernel that declares no
  // access cannot be checked, and must only read the buffer.
  Result<Buffer> import_constant_memory(std::span<const std::byte> bytes,
                                        std::shared_ptr<const void> owner = {}) const;

  // Whether this device's commands can use the buffer without a copy. That is true of the device's
  // own buffers. It is true of another device's buffer if the buffer is fast_to_read and coherent,
  // and this device can import host memory.
  bool can_bind(const Buffer& buffer) const;

  // Loads kernels for this device. The bytes are needed only during the call. A format that the
  // device lacks is Code::unsupported. An executable holds native code, so load only one that you
  // would trust as a library.
  Result<Executable> load_executable(std::span<const std::byte> bytes,
                                     const ExecutableOptions& options = {}) const;
  Result<Executable> load_executable_file(const std::filesystem::path& path,
                                          const ExecutableOptions& options = {}) const;

  MemoryStatistics memory_statistics() const;
  // Returns one element for each queue.
  std::vector<QueueStatistics> queue_statistics() const;
  // Returns what the device measures now, such as its temperature. The list is empty for a device
  // without the counters ability. The call may block while the driver asks the hardware.
  Result<std::vector<Counter>> counters() const;
  // Returns the pool's unused memory to the driver.
  void trim() const;

  // Closes the device for all of its handles. The device refuses new work, cancels work that waits
  // for a signal which no submitted work will give, and waits for the rest. At the deadline, the
  // remaining work fails and this returns Code::deadline_exceeded. The memory of that work is not
  // reused while the work may still be running. Inside a host call, `close` does not wait.
  Status close(Deadline deadline = default_close_time) const;
};

// Opens the device that a URI names. The form is driver[://index-or-uuid][?key=value&...], and an
// empty URI means local-task. A driver may accept an address of its own in place of the index, as
// in remote://host:7000/0.
//
// A malformed URI or option is Code::invalid_argument, an unknown driver or device is
// Code::not_found, and a plugin or backend that cannot be used is Code::unavailable.
HALYARD_API Result<Device> open_device(std::string_view uri = {},
                                       const DriverPath& driver_path = {});

// Opens a device for plain host memory. The device has no worker threads, so its work runs on the
// thread that submits or releases the work.
HALYARD_API Result<Device> open_host_device();

// Devices that are opened together, and that share one record of how far each queue has progressed.
// The group keeps its devices open.
class HALYARD_API DeviceGroup : public detail::Handle<const detail::DeviceGroupState> {
 public:
  // Opens each URI as open_device does. Fails if the list is empty, or if any device fails to open.
  static Result<DeviceGroup> open(List<std::string> uris, const DriverPath& driver_path = {});

  // The devices are in the order of the URIs. The span is valid as long as the group exists.
  std::span<const Device> devices() const;
  // Returns QueueStatistics::retired for every queue of every device, in order.
  std::vector<uint64_t> frontier() const;
};

}  // namespace halyard
