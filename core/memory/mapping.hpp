// The host's view of a mappable buffer.
#pragma once

#include "halyard/buffer.hpp"

namespace halyard::detail {

// As Buffer::map, but layers do not see the mapping.
Result<Mapping> map_for_core(const Buffer& handle, MapAccess access, uint64_t offset,
                             uint64_t length);

// Maps a range whose present bytes do not matter, so they are not fetched from the device. Only
// Mapping::flush writes them back. That writes whole atoms, so the other bytes of the range's atoms
// must not matter either.
Result<Mapping> map_to_overwrite(const Buffer& handle, uint64_t offset, uint64_t length);

}  // namespace halyard::detail
