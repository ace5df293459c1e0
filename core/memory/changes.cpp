// Writes the bytes that differ between two versions of a range, and touches no other.
#include <algorithm>
#include <array>

#include "commands/splitting.hpp"
#include "device/device_state.hpp"
#include "memory/staging.hpp"

namespace halyard {
namespace detail {
namespace {

constexpr size_t changes_chunk = 1 << 20;
constexpr size_t max_copies_of_changes = 4096;  // in one submission

// Calls `visit` with the start and the length of each run of bytes that differ.
template <class Visit>
Status for_each_change(std::span<const std::byte> before, std::span<const std::byte> after,
                       const Visit& visit) {
  for (size_t end = 0; end < after.size();) {
    size_t start = end;
    while (start < after.size() && before[start] == after[start]) {
      ++start;
    }
    for (end = start; end < after.size() && before[end] != after[end];) {
      ++end;
    }
    if (end > start) {
      HALYARD_TRY(visit(start, end - start));
    }
  }
  return {};
}

Status store_changes(const Buffer& buffer, std::span<const std::byte> before,
                     std::span<const std::byte> after, uint64_t offset) {
  HALYARD_ASSIGN(const Mapping mapping, buffer.map(MapAccess::read_write, offset, after.size()));
  const std::span<std::byte> target = mapping.bytes();
  return for_each_change(before, after, [&](size_t start, size_t length) {
    std::ranges::copy(after.subspan(start, length), &target[start]);
    return Status();
  });
}

// The device copies each run, since the host could only rewrite the bytes between them too.
Status copy_changes(const Buffer& buffer, std::span<const std::byte> before,
                    std::span<const std::byte> after, uint64_t offset) {
  enum : uint32_t { target_slot, staging_slot };
  DeviceState& device = Access::state(buffer)->device();
  // In step with the target, for a copy engine that needs alignment.
  const uint64_t lead = offset % device.description().limits.copy_alignment;
  HALYARD_ASSIGN(const Buffer staging, allocate_staging_buffer(device, lead + after.size()));
  HALYARD_TRY(write_in_place(staging, after, lead));
  const std::array slots = {BoundSlot{Access::state(buffer), offset, after.size()},
                            BoundSlot{Access::state(staging), lead, after.size()}};
  std::vector<hy_command> copies;
  const auto submit = [&] {
    const std::vector<hy_command> batch = std::exchange(copies, {});
    return run_in_parts(device, device.transfer_queue(), {batch, slots});
  };
  HALYARD_TRY(for_each_change(before, after, [&](size_t start, size_t length) {
    copies.push_back(
        {.kind = HY_COMMAND_COPY,
         .as = {.copy = {{start, length, staging_slot}, {start, length, target_slot}}}});
    report_transfer(buffer, HY_HOST_WRITE, after.subspan(start, length), offset + start);
    return copies.size() == max_copies_of_changes ? submit() : Status();
  }));
  return submit();
}

}  // namespace
}  // namespace detail

Status Buffer::write_changes(std::span<const std::byte> before, std::span<const std::byte> after,
                             uint64_t offset) const {
  return detail::catch_bad_alloc([&]() -> Status {
    HALYARD_TRY(detail::check_transfer(*this, offset, after.size()));
    if (before.size() != after.size()) {
      return detail::error(Code::invalid_argument,
                           "the two versions must have the same length, but have {} and {} bytes",
                           before.size(), after.size());
    }
    const detail::BufferState& state = *detail::Access::state(*this);
    const auto write = state.maps_coherently() ? detail::store_changes : detail::copy_changes;
    for (size_t done = 0; done < after.size(); done += detail::changes_chunk) {
      const size_t length = std::min(detail::changes_chunk, after.size() - done);
      if (std::memcmp(&before[done], &after[done], length) != 0) {
        HALYARD_TRY(state.check_host_write());
        HALYARD_TRY(
            write(*this, before.subspan(done, length), after.subspan(done, length), offset + done));
      }
    }
    return {};
  });
}

}  // namespace halyard
