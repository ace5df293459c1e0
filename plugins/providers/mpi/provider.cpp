// The channel provider `mpi`: its tables, its lock, and the beginning and end of MPI.
#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <thread>

#include "job.hpp"
#include "main_thread.hpp"

namespace halyard::mpi {
namespace {

using plugin::Error;

template <class Function>
hy_status guarded(const Function& function) noexcept {
  return plugin::guarded(function, "mpi provider");
}

// These are never destroyed, since the core's threads outlive main.
Job* the_job = nullptr;
MainThread* main_thread = nullptr;  // null if the application initialised MPI
std::mutex job_mutex;
std::atomic<int> mutex_waiters = 0;
pid_t joined_pid = 0;

// Runs the action under the mutex. The collectives that it ends are reported after the unlock.
template <class Action>
void with_job(const Action& action) {
  Ended ended;
  ++mutex_waiters;
  const std::lock_guard lock(job_mutex);
  --mutex_waiters;
  action(*the_job, ended);
}

Channel& channel_of(hy_channel* handle) { return *static_cast<Channel*>(handle); }

// MPI_Finalize first deletes the attributes of MPI_COMM_SELF, which calls this function, whether
// the provider or the application finalises.
int before_finalising(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*state*/) {
  with_job([](Job& job, Ended& ended) { job.end(Error(0, "it has finalised MPI"), ended); });
  // The wait for the other ranks may be long, so it sleeps without the mutex.
  for (bool all_ended = false;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    with_job([&](Job& job, Ended&) { all_ended = job.have_all_ended(); });
    if (all_ended) {
      break;
    }
  }
  with_job([](Job& job, Ended&) { job.discard_unreceived(); });
  return MPI_SUCCESS;
}

// MPI_Finalize waits for all ranks. A rank that exits with a failure skips it, so that the launcher
// ends the job at once.
void end_with_the_process(int exit_status, void* /*state*/) {
  if (getpid() != joined_pid) {
    return;
  }
  with_job([&](Job& job, Ended& ended) {
    job.end(Error(0, fmt::format("it has exited with status {}", exit_status)), ended);
  });
  if (main_thread && exit_status == 0) {
    main_thread->finalise();
  }
}

// Initialises MPI, unless the application has already done so.
void begin_mpi() {
  int initialised = 0;
  int finalised = 0;
  int level = 0;
  MPI_Initialized(&initialised);
  MPI_Finalized(&finalised);
  if (finalised != 0) {
    throw Error(HY_FAILED_PRECONDITION, "the application has finalised MPI");
  }
  // The application may use MPI itself later, so MPI_THREAD_MULTIPLE is needed in either case.
  if (initialised == 0) {
    main_thread = new MainThread;
    main_thread->wait_until_initialised();
  }
  check(MPI_Query_thread(&level), "MPI_Query_thread");
  if (level < MPI_THREAD_MULTIPLE) {
    throw Error(HY_FAILED_PRECONDITION,
                initialised != 0 ? "the application has initialised MPI for fewer threads than "
                                   "Halyard needs: give MPI_THREAD_MULTIPLE to MPI_Init_thread"
                                 : "this MPI does not support MPI_THREAD_MULTIPLE");
  }
}

hy_status join(hy_channel** channel, uint32_t* rank, uint32_t* count) {
  return guarded([&] {
    if (the_job) {
      throw Error(HY_FAILED_PRECONDITION, "a process that forked from a rank cannot use MPI");
    }
    begin_mpi();
    the_job = new Job;
    joined_pid = getpid();
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, before_finalising, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
    on_exit(end_with_the_process, nullptr);
    *channel = &the_job->world_channel();
    *rank = the_job->world_channel().group.rank;
    *count = the_job->world_channel().group.addresses.size();
  });
}

uint32_t poll() {
  // Yields to threads that wait for the mutex. A loop of polls would otherwise take it again before
  // they could wake.
  if (mutex_waiters > 0) {
    return HY_POLL_WAITING;
  }
  Ended ended;
  const std::lock_guard lock(job_mutex);
  return the_job->poll(ended);
}

hy_status create(hy_device* /*device*/, hy_channel** handle, hy_channel_address* address) {
  return guarded([&] {
    with_job([&](Job& job, Ended&) {
      Channel& channel = job.create();
      std::memcpy(address->bytes, &channel.address, sizeof(Address));
      *handle = &channel;
    });
  });
}

hy_status connect(hy_channel* handle, const hy_channel_address* addresses, uint32_t count,
                  uint32_t rank) {
  return guarded([&] {
    with_job([&](Job&, Ended&) {
      Group& group = channel_of(handle).group;
      for (const hy_channel_address& address : std::span(addresses, count)) {
        std::memcpy(&group.addresses.emplace_back(), address.bytes, sizeof(Address));
      }
      group.rank = rank;
    });
  });
}

void start(hy_channel* handle, const hy_collective* collective) {
  std::shared_ptr<PendingCollective> pending;
  if (hy_status failure =
          guarded([&] { pending = std::make_shared<PendingCollective>(*collective); })) {
    collective->done(collective->context, failure, 0);
    return;
  }
  with_job([&](Job& job, Ended& ended) {
    try {
      job.start(channel_of(handle), pending, ended);
    } catch (const Error& error) {
      pending->failure = error;
    } catch (const std::bad_alloc&) {
      pending->failure = out_of_memory;
    }
  });
}

void leave(hy_channel* handle, uint32_t code, const char* cause, bool abandon) {
  with_job([&](Job& job, Ended& ended) {
    job.leave(channel_of(handle), Error(code, cause), abandon, ended);
  });
}

void destroy(hy_channel* handle) {
  with_job([&](Job& job, Ended&) { job.destroy(channel_of(handle)); });
}

uint32_t awaited(hy_channel* handle, const hy_collective* collective) {
  uint32_t rank = HY_NO_RANK;
  with_job([&](Job&, Ended&) { rank = Job::awaited_rank(channel_of(handle), *collective); });
  return rank;
}

constexpr hy_transport transport = {.size = sizeof(hy_transport),
                                    .kinds = (2U << HY_COLLECTIVE_SEND_RECEIVE) - 1,
                                    .reductions = (2U << HY_REDUCTION_AVERAGE) - 1,
                                    .types = (2U << HY_NUMBER_BF16) - 1,
                                    .protocol = "mpi",
                                    .create = create,
                                    .connect = connect,
                                    .start = start,
                                    .leave = leave,
                                    .destroy = destroy,
                                    .awaited = awaited};

constexpr hy_provider provider = {sizeof(hy_provider), HY_PROVIDER_VERSION, &transport, join, poll};

}  // namespace
}  // namespace halyard::mpi

const hy_provider* halyard_provider_entry(const hy_host* host, const char* /*name*/) {
  halyard::plugin::host = host;
  return &halyard::mpi::provider;
}
