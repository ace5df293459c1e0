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

// Counts of workgroups. A count of zero runs nothing.
struct Grid {
  uint32_t x = 1;
  uint32_t y = 1;
  uint32_t z = 1;
};

// An argument of a kernel, of 32 or 64 bits. A kernel reads its constants as one C struct, so a
// 64-bit constant starts at a multiple of 8 bytes, after padding if that is needed.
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

// A value of 1, 2, 4 or 8 bytes to fill with. The fill may start anywhere, and holds whole values.
struct Pattern {
  template <class T>
    requires(std::is_arithmetic_v<T> && sizeof(T) <= 8)
  Pattern(T value) : size(sizeof(T)) {
    std::memcpy(bytes.data(), &value, sizeof(T));
  }

  std::array<uint8_t, 8> bytes{};
  uint32_t size;
};

// Finished commands. They never change, and may be in flight many times at once.
class HALYARD_API CommandBuffer : public detail::Handle<const detail::Recording> {
 public:
  // How many entries its binding table needs.
  uint32_t slot_count() const;
  // For traces, captures and hang reports.
  void set_name(std::string_view name) const;
};

// Records commands, which run in any order except across a barrier. Arguments, the bytes of an
// update included, are captured at once. finish reports the first mistake. For one thread at a
// time.
class HALYARD_API CommandRecorder {
 public:
  explicit CommandRecorder(const Device& device);
  CommandRecorder(CommandRecorder&& other) noexcept;
  CommandRecorder& operator=(CommandRecorder&& other) noexcept;
  ~CommandRecorder();

  CommandRecorder& fill(const Range& target, Pattern pattern);
  // The target's length is that of the data, or `whole`.
  CommandRecorder& update(const Range& target, std::span<const std::byte> data);
  // Copies all of the source. The target's length is the same, or `whole`. They may not overlap.
  CommandRecorder& copy(const Range& source, const Range& target);
  CommandRecorder& dispatch(const Kernel& kernel, Grid grid, List<Range> bindings,
                            List<Constant> constants = {});
  // The grid is three uint32_t at the start of the range, aligned to 4, read when the command runs.
  CommandRecorder& dispatch_indirect(const Kernel& kernel, const Range& grid, List<Range> bindings,
                                     List<Constant> constants = {});
  // Writes the device's time, in nanoseconds, as a uint64_t at the start of the range, aligned
  // to 8. Like any command, it is ordered only by barriers. Only differences on one device have a
  // meaning.
  CommandRecorder& timestamp(const Range& target);
  // The channel is one of this device's. Each submission counts as a submission of the collective.
  CommandRecorder& collective(const Channel& channel, const Collective& collective);
  CommandRecorder& barrier();

  // Ends the recording, for good.
  Result<CommandBuffer> finish();

 private:
  std::unique_ptr<detail::Recorder> recorder_;
};

}  // namespace halyard
