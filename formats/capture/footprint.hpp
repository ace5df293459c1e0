// Works out which bytes commands read and write.
#pragma once

#include <span>

#include "formats/capture/records.hpp"

namespace halyard::capture {

// The part of a buffer that a slot's range stands for. The range must lie inside its slot.
BufferRange resolve(const SlotRange& range, std::span<const BufferRange> slots);

// Whether the command may write to its range with that index. A kernel may write to any binding
// that is not marked as read-only.
bool may_write(const Command& command, size_t index);

// Gives the same bytes as sorted ranges, none of which is empty or touches another.
std::vector<BufferRange> merged(std::vector<BufferRange> ranges);

}  // namespace halyard::capture
