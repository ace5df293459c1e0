// Transfers for buffers that the host, or another device, cannot reach.
#pragma once

#include "halyard/buffer.hpp"
#include "halyard/fence.hpp"
#include "schedule/scheduler.hpp"

namespace halyard::detail {

// Returns an error if the handle is empty or inherited, or if the range leaves the buffer.
Status check_transfer(const Buffer& buffer, uint64_t offset, uint64_t length);
// Tells layers of a transfer. `kind` is HY_HOST_READ or HY_HOST_WRITE.
void report_transfer(const Buffer& buffer, uint32_t kind, std::span<const std::byte> bytes,
                     uint64_t offset);

// As Buffer::write and Buffer::read, but layers do not see the transfer.
Status write_for_core(const Buffer& buffer, std::span<const std::byte> source, uint64_t offset);
Status read_for_core(const Buffer& buffer, std::span<std::byte> target, uint64_t offset);
// Writes through a mapping of the buffer.
Status write_in_place(const Buffer& buffer, std::span<const std::byte> source, uint64_t offset);

// Submits a copy between a staging buffer and another buffer of the same device.
Result<Fence> start_staged_copy(Scheduler& scheduler, const Range& source, const Range& target);

// Copies between buffers of any two devices, and blocks until that is done. The ranges are valid,
// and have the same explicit length.
Status copy_through_host(const Range& source, const Range& target);

}  // namespace halyard::detail
