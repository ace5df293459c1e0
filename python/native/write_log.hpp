// The file writes that Python has submitted, so that none is lost in silence. A write counts as
// lost if it is unfinished or has failed, and the application has not met the cause of that
// failure. Any thread may call these functions, with or without the GIL. A forked child starts with
// no writes.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "halyard/fence.hpp"

namespace halyard::python {

// `owner` only tells one device's writes from another's. True for the first write of the process.
bool log_write(const std::weak_ptr<const void>& owner, const Fence& done, std::string file,
               uint64_t offset);

// The application has been given this failure, or made it, so it knows of the writes that share it.
void acknowledge(const Status& failure);

// The timepoints of the unfinished writes, oldest first, but for those that were given up.
std::vector<Timepoint> unfinished_writes();
// Leaves the writes so far out of unfinished_writes.
void give_up_writes();

// The failure of one device's first lost write, or ok.
Status first_failed_write(const std::weak_ptr<const void>& owner);

// Prints the lost writes to standard error, and forgets them. True if any was ever printed.
bool report_lost_writes();

}  // namespace halyard::python
