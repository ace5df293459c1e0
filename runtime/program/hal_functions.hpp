// What each function of the modules hal, hal_inline and hal_loader does to the bytes of its
// operands. The analysis takes one that is missing here to do anything.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

namespace halyard::detail {

enum class HalRole {
  reads,        // at most, and its results share no bytes with its operands
  views_first,  // its result shares the bytes of that reference
  views_last,
  writes_last,  // at once, or on a queue
  commands,     // it records or runs commands that may write
};

inline std::optional<HalRole> hal_role_of(std::string_view name) {
  using enum HalRole;
  using Row = std::pair<std::string_view, HalRole>;
  static constexpr auto rows = std::to_array<Row>({
      {"allocator.allocate", reads},
      {"allocator.import", views_last},
      {"allocator.select", reads},
      {"buffer.allocate", reads},
      {"buffer.allocate.initialized", reads},
      {"buffer.allocation.discard", reads},
      {"buffer.allocation.is_terminal", reads},
      {"buffer.allocation.preserve", reads},
      {"buffer.assert", reads},
      {"buffer.length", reads},
      {"buffer.load", reads},
      {"buffer.storage", views_first},
      {"buffer.store", writes_last},
      {"buffer.subspan", views_first},
      {"buffer.wrap", views_first},
      {"buffer_view.assert", reads},
      {"buffer_view.buffer", views_first},
      {"buffer_view.create", views_first},
      {"buffer_view.dim", reads},
      {"buffer_view.element_type", reads},
      {"buffer_view.encoding_type", reads},
      {"buffer_view.rank", reads},
      {"buffer_view.trace", reads},
      {"channel.create", reads},
      {"channel.rank_and_count", reads},
      {"channel.split", reads},
      {"command_buffer.advise_buffer", reads},
      {"command_buffer.begin_debug_group", reads},
      {"command_buffer.collective", commands},
      {"command_buffer.copy_buffer", commands},
      {"command_buffer.create", reads},
      {"command_buffer.dispatch", commands},
      {"command_buffer.dispatch.indirect", commands},
      {"command_buffer.end_debug_group", reads},
      {"command_buffer.execution_barrier", reads},
      {"command_buffer.fill_buffer", commands},
      {"command_buffer.finalize", reads},
      {"command_buffer.update_buffer", commands},
      {"device.allocator", reads},
      {"device.query.i64", reads},
      {"device.queue.alloca", reads},
      {"device.queue.barrier", reads},
      {"device.queue.copy", writes_last},
      {"device.queue.dealloca", reads},
      {"device.queue.execute", commands},
      {"device.queue.execute.indirect", commands},
      {"device.queue.fill", writes_last},
      {"device.queue.flush", reads},
      {"device.queue.read", writes_last},
      {"device.queue.update", writes_last},
      {"device.queue.write", writes_last},
      {"devices.count", reads},
      {"devices.get", reads},
      {"ex.file.from_memory", views_last},
      {"executable.create", reads},
      {"executable.dispatch", commands},
      {"executable.load", reads},
      {"executable.lookup.function", reads},
      {"executable.query_support", reads},
      {"fence.await", reads},
      {"fence.create", reads},
      {"fence.fail", reads},
      {"fence.join", reads},
      {"fence.query", reads},
      {"fence.signal", reads},
  });
  static_assert(std::ranges::is_sorted(rows));
  const auto found = std::ranges::lower_bound(rows, name, {}, &Row::first);
  return found != rows.end() && found->first == name ? std::optional(found->second) : std::nullopt;
}

}  // namespace halyard::detail
