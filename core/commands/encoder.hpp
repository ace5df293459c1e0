// Checks commands against a device's limits, and writes them in the form that drivers read.
#pragma once

#include "commands/executable.hpp"
#include "commands/operation_call.hpp"
#include "halyard/commands.hpp"
#include "memory/buffer.hpp"

namespace halyard::detail {

// How a command uses a range, which decides the rules for it.
enum class Use { source, target, binding, written_binding, grid, timestamp };

inline bool is_binding(Use use) { return use == Use::binding || use == Use::written_binding; }
inline bool is_write(Use use) {
  return use == Use::target || use == Use::written_binding || use == Use::timestamp;
}

Status check_usable(const Backend& backend, const BufferState& buffer);
// For a use that is a write.
Status check_writable(const BufferState& buffer, Use use);
uint32_t alignment_for(const Backend& backend, Use use);
Status check_alignment(uint64_t offset, uint32_t alignment);
Status check_binding_length(const Backend& backend, uint64_t length);
Status check_grid(const Backend& backend, std::array<uint32_t, 3> counts);
Status check_no_overlap(uint64_t source_offset, uint64_t target_offset, uint64_t length);
// For the result of a device operation and another of its operands, which are in one buffer.
Status check_apart(hy_range result, hy_range operand);

// Places the constants as a C struct would, and returns how many 32-bit words they take. With null
// for `words`, it only counts.
size_t lay_out(List<Constant> constants, uint32_t* words);
// Whether the pattern is too long for a driver's fill, which repeats 4 bytes.
bool needs_copies(Pattern pattern);

// The same rules serve a recording and a single command, which differ only in where things are
// kept. A command that would do nothing is checked and then dropped.
class Encoder {
 public:
  // Not for a pattern that needs_copies.
  Status fill(const Range& target, Pattern pattern);
  Status update(const Range& target, std::span<const std::byte> data);
  Status copy(const Range& source, const Range& target);
  Status dispatch(const Kernel& kernel, Grid grid, List<Range> bindings, List<Constant> constants);
  Status dispatch_indirect(const Kernel& kernel, const Range& grid, List<Range> bindings,
                           List<Constant> constants);
  Status timestamp(const Range& target);

  // The HY_QUEUE_ flags that the commands need, and needs_timestamps.
  uint32_t needs() const { return needs_; }
  static constexpr uint32_t needs_timestamps = 1U << 31;

 protected:
  explicit Encoder(const Backend& backend) : backend_(backend) {}
  ~Encoder() = default;

  uint32_t take_needs() { return std::exchange(needs_, 0); }

  Result<hy_range> encode_fill_target(const Range& target, Pattern pattern);

  // A slot that spans the whole buffer.
  virtual Result<uint32_t> slot_for(const std::shared_ptr<BufferState>& buffer) = 0;
  // A slot for a range of the binding table, whose remaining checks wait for the table.
  virtual Result<uint32_t> slot_for(const Range& range, Use use, uint32_t alignment) = 0;
  // Leaves check_apart until the binding table shows whether the two slots are one buffer.
  virtual void check_apart_later(hy_range /*result*/, hy_range /*operand*/) {}
  virtual void* reserve(size_t bytes) = 0;
  virtual void keep(const std::shared_ptr<const KernelState>& kernel) = 0;
  virtual void emit(const hy_command& command) = 0;

  const Backend& backend_;

 private:
  // `length` stands in for the range's own.
  Result<hy_range> encode(const Range& range, uint64_t length, Use use, uint32_t element_size = 1);
  Result<hy_range> encode_target(const Range& target, uint64_t length);
  Result<hy_range> encode_start(const Range& range, uint64_t length, Use use,
                                std::string_view what);
  Result<hy_dispatch> encode_call(const Kernel& kernel, List<Range> bindings,
                                  List<Constant> constants);
  Status encode_operands(const DeviceOperation& entry, List<Range> bindings,
                         const Footprints& footprints, hy_range* ranges);
  Status dispatch_operation(const Kernel& kernel, Grid grid, List<Range> bindings,
                            List<Constant> constants);

  uint32_t needs_ = 0;
};

}  // namespace halyard::detail
