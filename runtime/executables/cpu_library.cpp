#include "executables/cpu_library.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "executables/cpu_features.hpp"
#include "executables/cpu_imports.hpp"
#include "halyard/kernel.h"
#include "support/shared_object.hpp"

namespace halyard::runtime::executables {
namespace {

// This thread's, or null if it cannot grow to that length, which is a multiple of the page.
void* local_memory(size_t length) {
  thread_local std::unique_ptr<void, void (*)(void*)> memory(nullptr, std::free);
  thread_local size_t capacity = 0;
  if (length > capacity) {
    memory.reset(std::aligned_alloc(HY_LIBRARY_PAGE, length));
    capacity = memory ? length : 0;
  }
  return memory.get();
}

struct CpuKernel : hy_host_kernel {
  const hy_host* host;
  const char* name;
  hy_library_function function;
  const hy_library_environment* environment;
  hy_library_dispatch dispatch;  // the part that every dispatch has in common
  uint32_t local_memory_length;
};

hy_status run_workgroups(const hy_host_kernel* self, const hy_kernel_call* call, uint64_t first,
                         uint64_t end, uint32_t worker) {
  const auto& kernel = *static_cast<const CpuKernel*>(self);
  const uint32_t width = call->workgroup_count[0];
  const uint32_t height = call->workgroup_count[1];
  const uint32_t depth = call->workgroup_count[2];
  if (depth > UINT16_MAX) {
    return kernel.host->error(HY_OUT_OF_RANGE,
                              "the kernel '%s' takes at most 65535 workgroups along z, not %u",
                              kernel.name, depth);
  }
  hy_library_dispatch dispatch = kernel.dispatch;
  dispatch.count_x = width;
  dispatch.count_y = height;
  dispatch.count_z = depth;
  dispatch.constants = call->constants;
  dispatch.bindings = call->bindings;
  dispatch.binding_lengths = call->binding_lengths;

  hy_library_workgroup group = {.processor = worker,
                                .local_memory_length = kernel.local_memory_length};
  if (group.local_memory_length > 0) {
    group.local_memory = local_memory(group.local_memory_length);
    if (!group.local_memory) {
      return kernel.host->error(HY_OUT_OF_MEMORY,
                                "out of memory for the %u local bytes of the kernel '%s'",
                                group.local_memory_length, kernel.name);
    }
  }

  const int result =
      hy_run_workgroups(kernel.function, kernel.environment, &dispatch, &group, first, end);
  return result == 0
             ? HY_OK
             : kernel.host->error(HY_ABORTED, "the kernel '%s' returned %d in workgroup %u,%u,%u",
                                  kernel.name, result, group.x, group.y, group.z);
}

int call_import(hy_library_import function, void* parameters, void* context, void* reserved) {
  return function(parameters, context, reserved);
}

// It must not move, since its parts point to each other.
struct CpuLibrary {
  std::unique_ptr<detail::SharedObject> image;
  std::vector<uint32_t> constants;
  ImportTable imports;
  hy_library_environment environment = {.call_import = call_import,
                                        .cpu_features = {host_cpu_features()}};
  std::vector<CpuKernel> kernels;
  std::vector<hy_entry> entries;
};

Result<const hy_library*> find_table(const CpuLibrary& library) {
  auto* query = library.image->find<hy_library_query>(HY_LIBRARY_SYMBOL);
  if (!query) {
    return Status(Code::invalid_argument,
                  fmt::format("the library does not export {}", HY_LIBRARY_SYMBOL));
  }
  if (const hy_library* table = query(HY_LIBRARY_VERSION, &library.environment)) {
    return table;
  }
  // Asking is the only way to learn its version.
  constexpr uint32_t versions_to_try = 64;
  for (uint32_t version = 0; version < versions_to_try; ++version) {
    if (query(version, &library.environment)) {
      return Status(Code::unsupported,
                    fmt::format("the library has ABI version {}, but Halyard runs version {}",
                                version, int{HY_LIBRARY_VERSION}));
    }
  }
  return Status(Code::unsupported, "the library declines to run on this host");
}

Status add_kernels(const hy_host& host, const hy_library& table, CpuLibrary& library) {
  const auto concurrency = static_cast<uint8_t>(std::min<uint32_t>(host.default_workers(), 255));
  library.kernels.reserve(table.kernel_count);  // the entries point into it
  for (uint32_t i = 0; i < table.kernel_count; ++i) {
    if (!table.functions || !table.functions[i] || !table.attributes || !table.kernel_names ||
        !table.kernel_names[i]) {
      return {Code::invalid_argument,
              fmt::format("kernel {} lacks its function, its attributes or its name", i)};
    }
    const hy_library_kernel& attributes = table.attributes[i];
    const hy_library_dispatch dispatch = hy_dispatch_of(&attributes, concurrency);
    library.kernels.push_back({{.size = sizeof(hy_host_kernel), .run = run_workgroups},
                               &host,
                               table.kernel_names[i],
                               table.functions[i],
                               &library.environment,
                               dispatch,
                               attributes.local_memory_pages * uint32_t{HY_LIBRARY_PAGE}});
    library.entries.push_back(
        {.size = sizeof(hy_entry),
         .binding_count = dispatch.binding_count,
         .constant_count = dispatch.constant_count,
         .workgroup_size = {dispatch.size_x, dispatch.size_y, dispatch.size_z},
         .name = table.kernel_names[i],
         .handle = static_cast<hy_host_kernel*>(&library.kernels.back())});
  }
  return {};
}

}  // namespace

Result<std::vector<uint32_t>> read_constants(const hy_executable_source& source, uint32_t least) {
  const std::span given(source.specializations, source.specialization_count);
  const size_t count = std::max<size_t>(least, given.size());
  // The core has checked that the ids differ.
  if (given.size() < count ||
      std::ranges::any_of(given, [&](hy_specialization each) { return each.id >= count; })) {
    return Status(Code::invalid_argument,
                  fmt::format("the library needs a constant for each id from 0 to {}", count - 1));
  }
  std::vector<uint32_t> constants(count);
  for (const auto [id, value] : given) {
    constants[id] = value;
  }
  return constants;
}

Result<HostExecutable> load_cpu_library(const hy_host& host, const hy_executable_source& source) {
  auto library = std::make_shared<CpuLibrary>();
  HALYARD_ASSIGN(library->image, detail::SharedObject::open(
                                     {static_cast<const std::byte*>(source.data), source.length}));
  HALYARD_ASSIGN(const hy_library* table, find_table(*library));
  HALYARD_ASSIGN(library->constants, read_constants(source, table->constant_count));
  HALYARD_ASSIGN(library->imports, resolve_imports({table->import_names, table->import_count}));
  library->environment.constants = library->constants.data();
  library->environment.import_functions = library->imports.functions.data();
  library->environment.import_contexts = library->imports.contexts.data();
  HALYARD_TRY(add_kernels(host, *table, *library));
  return HostExecutable{library->entries, library};
}

}  // namespace halyard::runtime::executables
