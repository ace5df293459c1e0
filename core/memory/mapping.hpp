// The host's view of a mappable buffer.
#pragma once

#include "halyard/buffer.hpp"

namespace halyard::detail {

// As Buffer::map, but layers do not see the mapping.
Result<Mapping> map_for_core(const Buffer& handle, MapAccess access, uint64_t offset,
                             uint64_t length);

}  // namespace halyard::detail
