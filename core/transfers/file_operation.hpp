// Queue-ordered reads and writes. The core does them, so no driver has code for files.
#pragma once

#include "halyard/buffer.hpp"
#include "halyard/file.hpp"
#include "schedule/operation.hpp"

namespace halyard::detail {

// `kind` is HY_IO_READ or HY_IO_WRITE.
Status submit_file_transfer(const SubmitArgs& args, uint32_t kind, const File& file,
                            uint64_t offset, const Range& range);

}  // namespace halyard::detail
