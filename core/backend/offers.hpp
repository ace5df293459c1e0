// The offers of a driver's operations extension, and which operations they take.
#pragma once

#include <optional>
#include <vector>

#include "halyard/operations.h"
#include "halyard/status.hpp"

namespace halyard::detail {

inline constexpr uint32_t operation_constant_count = sizeof(hy_operation_call) / sizeof(uint32_t);
// With this bound, a driver may hold extents and coordinates in an int32_t.
inline constexpr uint32_t largest_operation_extent = INT32_MAX;

// Copies the offers of the kinds that this release knows. Returns an error if one of them could
// never be dispatched on a device with those limits.
Result<std::vector<hy_offer>> read_offers(const hy_operations_extension& table,
                                          const hy_device_info& limits);

// Returns an error if the operation, which may come from a damaged file, has no meaning.
Status check_operation(const hy_operation& operation);

// Returns the largest extent for which some offer takes the operation, or nothing if none takes it.
std::optional<uint32_t> offered_extent(std::span<const hy_offer> offers,
                                       const hy_operation& operation);

}  // namespace halyard::detail
