// What a CommandBuffer holds.
#pragma once

#include <map>
#include <memory_resource>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "commands/encoder.hpp"

namespace halyard::detail {

// What one slot of a submission stands for.
struct BoundSlot {
  std::shared_ptr<BufferState> buffer;
  uint64_t offset = 0;
  uint64_t length = 0;
  std::shared_ptr<Storage> storage;  // from hand-over until completion
};

// Commands name every buffer by slot, recorded ones too. So a submission costs time for each
// distinct buffer, and none for each command.
struct Recording {
  // A recorded buffer, or else a summary of what the commands ask of an entry of the binding table.
  struct Slot {
    std::shared_ptr<BufferState> buffer;
    uint32_t table_index = 0;
    uint32_t alignment = 1;
    uint64_t min_length = 0;
    uint64_t open_binding_offset = whole;  // the lowest of a binding that runs to the entry's end
    std::optional<Use> write{};            // one use that writes to it, if there is any
  };

  // What may run at the same time, once the stage before has ended.
  struct Stage {
    CommandBuffer commands;  // or empty
    std::vector<std::pair<Channel, Collective>> collectives;
  };

  ~Recording();

  // Fills `bound`, which has an element for each slot, if the table suits the commands.
  Status bind(List<Range> table, std::span<BoundSlot> bound) const;

  // For hy_submission.prepared. Commands that run only once are not worth preparing.
  void** cell_for_submission(uint32_t queue) const;

  // Only layers and hang reports ask.
  const KernelState* find_kernel(const void* entry) const;

  std::shared_ptr<Backend> backend;
  std::vector<hy_command> commands;
  std::vector<Slot> slots;
  std::vector<Stage> stages;  // in place of the commands, if there are collectives among them
  std::vector<hy_copy> copies_through_table;  // only the table can tell whether these overlap
  // The same for results of device operations and their other operands. They are grouped by their
  // two slots, so that a submission takes no time for each command.
  std::map<std::pair<uint32_t, uint32_t>, std::vector<std::pair<hy_range, hy_range>>>
      operands_through_table;
  std::unordered_set<std::shared_ptr<const KernelState>> kernels;
  std::pmr::monotonic_buffer_resource arguments;
  uint32_t table_size = 0;
  uint32_t needs = 0;
  mutable std::vector<void*> prepared;  // the driver's, by queue; empty without the extension
  mutable std::atomic<bool> submitted = false;
  mutable std::once_flag indexed;
  mutable std::unordered_map<const void*, const KernelState*> kernel_by_entry;
  Identity identity;  // last, so that it goes before what the commands use
};

// Where commands came from, which tells their kernels. Whoever has the commands keeps it valid.
struct CommandOrigin {
  // Null unless the command is a dispatch.
  const KernelState* kernel_of(const hy_command& command) const;

  const Recording* recording = nullptr;
  const KernelState* kernel = nullptr;  // of a single dispatch
};

// Commands with their slots, and what keeps their arguments and kernels valid.
struct BoundCommands {
  std::span<const hy_command> commands;
  std::span<const BoundSlot> slots;
  std::shared_ptr<const void> owner;
  CommandOrigin origin;
};

}  // namespace halyard::detail
