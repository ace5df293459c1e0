// Tells the attached layers about devices. Test layers::active before each call.
#pragma once

#include "backend/backend.hpp"
#include "hooks/hooks.hpp"

namespace halyard::detail::layers {

// Introduces the device to the layers that do not know it, and returns its id.
uint64_t mention(const Hooks& hooks, const Backend& backend);

void opened(const Backend& backend);
void closing(const Backend& backend);
void memory(const Backend& backend, bool staging, uint64_t reserved, uint64_t used);
bool want_counters();
// This calls the driver, so the caller holds no lock.
void counters(const Backend& backend);
// An error from either of these two takes the place of the driver's answer.
Status allocate(const Backend& backend, uint64_t length);
Status load(const Backend& backend, const hy_executable_source& source);

}  // namespace halyard::detail::layers
