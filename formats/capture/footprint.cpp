#include "formats/capture/footprint.hpp"

#include <algorithm>

namespace halyard::capture {

BufferRange resolve(const SlotRange& range, std::span<const BufferRange> slots) {
  const BufferRange& slot = slots[range.slot];
  return {slot.buffer, slot.offset + range.offset,
          range.to_end ? slot.length - range.offset : range.length};
}

bool may_write(const Command& command, size_t index) {
  const bool last = index + 1 == command.ranges.size();
  if (!command.dispatches()) {
    return last;
  }
  const bool is_grid = last && command.kind == CommandKind::dispatch_indirect;
  return !is_grid && (index >= command.access.size() || command.access[index] != 'r');
}

std::vector<BufferRange> merged(std::vector<BufferRange> ranges) {
  std::ranges::sort(ranges, {},
                    [](const BufferRange& range) { return std::pair(range.buffer, range.offset); });
  std::vector<BufferRange> result;
  for (const BufferRange& range : ranges) {
    BufferRange* last = result.empty() ? nullptr : &result.back();
    if (last && last->buffer == range.buffer && range.offset <= last->offset + last->length) {
      last->length = std::max(last->length, range.offset + range.length - last->offset);
    } else if (range.length > 0) {
      result.push_back(range);
    }
  }
  return result;
}

}  // namespace halyard::capture
