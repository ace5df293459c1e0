#include "threads/crew.hpp"

#include <thread>

#include "support/sized.hpp"
#include "threads/cascade.hpp"
#include "threads/worker_pool.hpp"

namespace halyard::detail {
namespace {

using namespace std::chrono_literals;

// A job for a crew of no workers. The thread that released the work runs it, after that thread has
// left the driver.
class InlineJob final : public CascadeStep, private Callback {
 public:
  static void post(hy_crew& crew, const hy_job& task) {
    auto* job = new InlineJob(crew, task);
    ++crew.inline_jobs;
    if (Cascade::is_open_for_application() && has_kernel_stack()) {
      Cascade::schedule_last(*job);
      return;
    }
    // A driver's thread must stay free to report completions.
    post_callback(*job);
  }

  void run() override {
    {
      const KernelFloatMode mode;
      const hy_worker worker = {sizeof(hy_worker), 0};
      const layers::Activity activity = begin_job_activity(task_);
      task_.run(task_.context, 0, task_.count, &worker);
      activity.end(task_.count);
    }
    task_.done(task_.context);
    --crew_.inline_jobs;
    delete this;
  }

 private:
  InlineJob(hy_crew& crew, const hy_job& task) : crew_(crew), task_(task) {}

  void call() override {
    const Cascade cascade;
    Cascade::schedule_last(*this);
  }

  hy_crew& crew_;
  hy_job task_;
};

}  // namespace

hy_crew* create_crew(uint32_t workers) try {
  auto crew = std::make_unique<hy_crew>();
  crew->size = workers;
  for (uint32_t index = workers; index > 0; --index) {
    crew->free_indices.push_back(index - 1);
  }
  WorkerPool::instance().add(*crew);
  return crew.release();
} catch (const std::bad_alloc&) {
  return nullptr;
}

void destroy_crew(hy_crew* crew) {
  // All work has completed, so at most the end of a `done` is left.
  while (!WorkerPool::instance().remove_if_idle(*crew)) {
    std::this_thread::yield();
  }
  delete crew;
}

bool try_post_job(hy_crew* crew, const hy_job* job) try {
  if (crew->size == 0) {
    InlineJob::post(*crew, read_sized(job));
  } else {
    WorkerPool::instance().post(*crew, read_sized(job));
  }
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

void post_job(hy_crew* crew, const hy_job* job) {
  while (!try_post_job(crew, job)) {
    std::this_thread::sleep_for(1ms);
  }
}

bool help_with_jobs(hy_crew* crew, uint64_t tag, hy_waiter* waiter) {
  return crew->size > 0 && has_kernel_stack() && WorkerPool::instance().help(*crew, tag, *waiter);
}

}  // namespace halyard::detail
