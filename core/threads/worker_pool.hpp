// The process's one pool of CPU workers, behind the crew functions of hy_host.
#pragma once

#include <cstdint>

#include "halyard/driver.h"
#include "halyard/status.hpp"

namespace halyard::detail {

hy_crew* create_crew(uint32_t workers);
void destroy_crew(hy_crew* crew);
bool try_post_job(hy_crew* crew, const hy_job* job);
void post_job(hy_crew* crew, const hy_job* job);
bool help_with_jobs(hy_crew* crew, uint64_t tag, hy_waiter* waiter);

// The calling thread's number among the workers, or HY_NO_WORKER.
uint32_t worker_number();

// Work for one worker, in turn with the jobs. Unlike a job, an errand may sleep.
class Errand {
 public:
  virtual void run() = 0;
  // In place of `run`, if no thread can start. It must not block.
  virtual void refuse(const Status& cause) = 0;

 protected:
  Errand();  // makes the pool, which may throw std::bad_alloc
  ~Errand() = default;
};

// It cannot fail. Post no other errand until this one has begun.
void post_errand(Errand& errand);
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
