#include "loading/provider_loader.hpp"

#include <dlfcn.h>

#include <cstdlib>

#include "channels/channel.hpp"
#include "channels/solo.hpp"
#include "loading/search.hpp"
#include "support/sized.hpp"
#include "sync/blocked_waits.hpp"

namespace halyard::detail {
namespace {

struct JobMembership {
  Mutex mutex{LockRank::job_membership};
  Provider provider;
  Status failure;  // the error from joining the job, which cannot be retried
};

Status read_provider(const PluginFile& file, hy_provider& table) {
  HALYARD_ASSIGN(const void* exported, enter_plugin("provider", file));
  table = read_sized(static_cast<const hy_provider*>(exported));
  if (table.version != HY_PROVIDER_VERSION) {
    return error(Code::unavailable,
                 "the provider has version {}, but this Halyard has version {}, so rebuild it",
                 table.version, HY_PROVIDER_VERSION);
  }
  if (!table.join || !table.poll || !is_complete(read_sized(table.transport))) {
    return {Code::unavailable, "the provider lacks a required function, or its protocol"};
  }
  return {};
}

// Whether this process may be one of several ranks. This also looks for launchers that job_place
// does not know, because their processes must not each carry on as a job of one rank.
bool may_have_peers() {
  int initialised = 0;
  if (void* ask = dlsym(RTLD_DEFAULT, "MPI_Initialized")) {
    reinterpret_cast<int (*)(int*)>(ask)(&initialised);
  }
  return job_place().count > 1 || initialised != 0 || secure_getenv("PMIX_RANK") ||
         secure_getenv("PMI_RANK") || secure_getenv("PALS_RANKID");
}

Result<hy_provider> choose_provider(const DriverPath& driver_path) {
  const char* named = secure_getenv("HALYARD_CHANNEL_PROVIDER");
  const bool is_named = named && *named != '\0';
  if (!is_named && !may_have_peers()) {
    return solo_provider();
  }
  hy_provider table{};
  HALYARD_TRY(load_first("provider", is_named ? named : "mpi", driver_path,
                         [&](const PluginFile& file) { return read_provider(file, table); }));
  return table;
}

Status join_with(const hy_provider& table, Provider& provider) {
  provider.transport = read_sized(table.transport);
  provider.poller.set_poll(table.poll);
  hy_channel* handle = nullptr;
  uint32_t rank = 0;
  uint32_t count = 0;
  {
    const Timepoint joined = arrival_of_ranks(job_place().rank, job_place().count).at(1);
    const BlockedWait blocked({&joined, 1}, false, {});
    HALYARD_TRY(adopt(table.join(&handle, &rank, &count)));
  }
  // An MPI library that does not match the launcher makes each process a job of one rank.
  if (const uint32_t launched = job_place().count; launched > 1 && count == 1) {
    return error(Code::failed_precondition,
                 "{} ranks were launched, but the provider sees only this one: use the launcher "
                 "of the library that it was built with",
                 launched);
  }
  provider.everyone = std::make_shared<ChannelState>(
      provider, nullptr, rank, count, ChannelEnd(provider.transport, handle, /*owned=*/false),
      ChannelEnd(), CollectiveSupport());
  return {};
}

}  // namespace

Result<Provider*> join_job(const DriverPath& driver_path) {
  auto& membership = per_process<JobMembership>();
  const std::lock_guard lock(membership.mutex);
  HALYARD_TRY(membership.failure);
  if (!membership.provider.everyone) {
    HALYARD_ASSIGN(const hy_provider table, choose_provider(driver_path));
    membership.failure = catch_bad_alloc([&] {
                           return join_with(table, membership.provider);
                         }).with_context("joining the job");
    HALYARD_TRY(membership.failure);
  }
  // No channel may open without the poll thread. If the thread fails to start, the next call tries
  // again.
  HALYARD_TRY(membership.provider.poller.start_thread());
  return &membership.provider;
}

}  // namespace halyard::detail
