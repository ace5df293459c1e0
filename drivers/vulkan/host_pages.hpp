// Tells whether a GPU can pin a range of host memory, without touching that memory.
#pragma once

#include <cstdint>

namespace halyard::vulkan {

// Throws HY_UNSUPPORTED, with the cause, unless the whole range is ordinary writable memory.
//
// A GPU's kernel driver pins imported pages for writing. Intel's drivers find out that they cannot
// only when they bind the pages, and then lose the device. A shared mapping of a file is refused
// too, since Linux may not write back what a GPU stores in its pages.
void check_pinnable(const void* address, uint64_t length);

}  // namespace halyard::vulkan
