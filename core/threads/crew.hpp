// A crew is a driver's share of the worker pool. These are the crew functions of hy_host.
#pragma once

#include "halyard/driver.h"

namespace halyard::detail {

hy_crew* create_crew(uint32_t workers);
void destroy_crew(hy_crew* crew);
bool try_post_job(hy_crew* crew, const hy_job* job);
void post_job(hy_crew* crew, const hy_job* job);
bool help_with_jobs(hy_crew* crew, uint64_t tag, hy_waiter* waiter);

}  // namespace halyard::detail
