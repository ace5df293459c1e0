// The registry of loaders for kernels that run on the host, as hy_host offers it.
#pragma once

#include "halyard/driver.h"

namespace halyard::detail {

// Each registration makes a new list. Earlier lists stay valid.
const char* const* host_formats();
// Whether host_formats has returned this very pointer.
bool is_list_of_host_formats(const char* const* formats);

hy_status load_host_executable(const hy_host& host, const hy_executable_source* source,
                               hy_executable* executable);
void free_host_executable(void* handle);

}  // namespace halyard::detail
