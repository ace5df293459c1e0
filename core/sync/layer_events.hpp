// Tells the attached layers about semaphores and waits. Test layers::active before each call.
#pragma once

#include "hooks/hooks.hpp"
#include "sync/semaphore.hpp"

namespace halyard::detail::layers {

// These introduce the semaphores to the layers that do not know them, and return their ids.
uint64_t mention(const Hooks& hooks, const SemaphoreState& semaphore, uint32_t flags = 0);
std::vector<hy_layer_timepoint> mention(const Hooks& hooks, std::span<const Timepoint> entries,
                                        uint32_t flags = 0);

void host_signal(const SemaphoreState& semaphore, uint64_t value, const Status& outcome);
void wait_begin(std::span<const Timepoint> entries, bool any);
void wait_end(const Status& outcome);
// The application is about to learn that all entries are reached or, with an error, that some have
// failed.
void observed(std::span<const Timepoint> entries, const Status& outcome = {});

}  // namespace halyard::detail::layers
