// Commands that are recorded once and submitted many times.
#pragma once

#include <bit>
#include <cstring>
#include <type_traits>

#include "halyard/channel.hpp"
#include "halyard/executable.hpp"

namespace halyard {

namespace detail {
class Recorder;
struct Recording;
}  // namespace detail

class Device;

// The number of workgroups along each axis. If any count is zero, the dispatch runs nothing.
struct Grid {
  uint32_t x = 1;
  uint32_t y = 1;
  uint32_t z = 1;
};

// A kernel argument of 32 or 64 bits. A kernel reads its constants as one C struct, so a 64-bit
// constant starts at a multiple of 8 bytes, after padding if necessary.
struct Constant {
  Constant(uint32_t value) : bits(value) {}
  Constant(int32_t value) : bits(std::bit_cast<uint32_t>(value)) {}
  Constant(float value) : bits(std::bit_cast<uint32_t>(value)) {}
  template <class T>
    requires(std::is_arithmetic_v<T> && sizeof(T) == 8)
  Constant(T value)
      : bits(static_cast<uint32_t>(std::bit_cast<uint64_t>(value))),
        high_bits(static_cast<uint32_t>(std::bit_cast<uint64_t>(value) >> 32)),
        size(8) {}

  uint32_t bits;  // all of a 32-bit value, or the low half of a 64-bit one
  uint32_t high_bits = 0;
  uint32_t size = 4;  // in bytes
};

// A value of 1, 2, 4 or 8 bytes that a fill repeats. A fill may start at any offset, and its length
// must be a multiple of the pattern's size.
struct Pattern {
  template <class T>
    requires(std::is_arithmetic_v<T> && sizeof(T) <= 8)
  Pattern(T value) : size(sizeof(T)) {
    std::memcpy(bytes.data(), &value, sizeof(T));
  }

  std::array<uint8_t, 8> bytes{};
  uint32_t size;
};

// A finished recording, which Queue::execute submits. A command buffer is immutable, and may be in
// flight many times at once. It keeps its buffers and kernels alive.
class HALYARD_API CommandBuffer : public detail::Handle<const detail::Recording> {
 public:
  // The number of entries that the binding table needs.
  uint32_t slot_count() const;
  // Names the command buffer in traces, captures and hang reports.
  void set_name(std::string_view name) const;
};

// Records commands for one device. The commands may run in any order, except across a barrier. Each
// call copies its arguments, including the bytes of an update. The recording calls return no
// errors: `finish` reports the first one. Use a recorder from one thread at a time.
class HALYARD_API CommandRecorder {
 public:
  explicit CommandRecorder(const Device& device);
  CommandRecorder(CommandRecorder&& other) noexcept;
  CommandRecorder& operator=(CommandRecorder&& other) noexcept;
  ~CommandRecorder();

  CommandRecorder& fill(const Range& target, Pattern pattern);
  // Writes `data` to the target. The target's length must equal the data's, or be `whole`.
  CommandRecorder& update(const Range& target, std::span<const std::byte> data);
  // Copies all of the source. The target's length must equal the source's, or be `whole`. The two
  // ranges must not overlap.
  CommandRecorder& copy(const Range& source, const Range& target);
  // The kernel must have been loaded on this device. Each binding's offset must be a multiple of
  // Limits::binding_alignment.
  CommandRecorder& dispatch(const Kernel& kernel, Grid grid, List<Range> bindings,
                            List<Constant> constants = {});
  // As `dispatch`, but the workgroup counts are read from `grid` when the command runs. They are
  // three uint32_t at the start of that range, aligned to 4 bytes.
  CommandRecorder& dispatch_indirect(const Kernel& kernel, const Range& grid, List<Range> bindings,
                                     List<Constant> constants = {});
  // Writes the device's time in nanoseconds, as a uint64_t at the start of the range, aligned to 8
  // bytes. Like any command, a timestamp is ordered only by barriers. Only differences between
  // timestamps of one device are meaningful.
  CommandRecorder& timestamp(const Range& target);
  // The channel must have been opened on this device. Each submission of the command buffer submits
  // the collective again.
  CommandRecorder& collective(const Channel& channel, const Collective& collective);
  // Commands after the barrier start only when those before it have finished.
  CommandRecorder& barrier();

  // Returns the command buffer, or the first error of the recording. Afterwards the recorder
  // ignores commands, and a second `finish` fails.
  Result<CommandBuffer> finish();

 private:
  std::unique_ptr<detail::Recorder> recorder_;
};

}  // namespace halyard
