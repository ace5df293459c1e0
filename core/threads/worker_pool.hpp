// The process's one pool of CPU workers, behind the crew functions of hy_host.
#pragma once

#include <cstdint>

#include "halyard/driver.h"

namespace halyard::detail {

hy_crew* create_crew(uint32_t workers);
void destroy_crew(hy_crew* crew);
void post_job(hy_crew* crew, const hy_job* job);
bool help_with_jobs(hy_crew* crew, uint64_t tag, hy_waiter* waiter);

// The calling thread's number among the workers, or HY_NO_WORKER.
uint32_t worker_number();

// Has one worker call the function, in turn with the jobs. Unlike a job, an errand may sleep.
void post_errand(void (*run)(void* context), void* context);
// A hint for a long errand that it should end, and post another to carry on.
bool jobs_are_waiting();
// An errand calls these before and after it sleeps. In between, a new thread may become the worker.
// Then reclaim_worker is false, and the calling thread ends with its errand.
void vacate_worker();
bool reclaim_worker();

}  // namespace halyard::detail

// A thread that waits, and may be given work meanwhile.
struct hy_waiter {
  virtual bool interrupted() = 0;

 protected:
  ~hy_waiter() = default;
};
