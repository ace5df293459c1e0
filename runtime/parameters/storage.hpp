// Brings parameters' bytes within the host's reach.
#pragma once

#include "parameters/catalogue.hpp"

namespace halyard::parameters {

// Gives a source a mapping of its file, which is not empty.
Status map_file(int fd, uint64_t size, Source& source);

// Moves every entry into one block of memory, aligned so that devices can use it in place. The
// entries are in the order of their bytes.
Status preload(Catalogue& catalogue, const ProgressSink& sink);

// The range is known to lie in the entry.
Status read_entry(const Entry& entry, uint64_t offset, std::span<std::byte> target);

}  // namespace halyard::parameters
