// Chooses and loads the channel provider.
#pragma once

#include "channels/provider.hpp"

namespace halyard::detail {

// The first call loads the provider and joins the job. The provider lives until the process ends.
Result<Provider*> join_job(const DriverPath& driver_path);

}  // namespace halyard::detail
