#include "operation.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string>

#include "host.hpp"
#include "operations/instruction_sets.hpp"

namespace halyard::local_task {
namespace {

// The library lies beside the driver's own file. It stays loaded, as the driver does.
hy_status open_library(const char* instructions, const operations::Library** library) {
  Dl_info driver = {};
  dladdr(reinterpret_cast<void*>(&open_library), &driver);
  std::error_code ignored;
  const std::filesystem::path path =
      std::filesystem::weakly_canonical(driver.dli_fname, ignored)
          .replace_filename(std::string("libhalyard_operations_") + instructions + ".so");
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* symbol = handle ? dlsym(handle, operations::library_symbol) : nullptr;
  if (!symbol) {
    return host->error(
        HY_UNAVAILABLE,
        "local-task's library of operations does not load, so install Halyard again: %s",
        dlerror());
  }
  *library = static_cast<const operations::Library*>(symbol);
  return HY_OK;
}

}  // namespace

hy_status choose_instructions(hy_core* core, const char** instructions) {
  const char* wanted = host->option_text(core, "instructions");
  std::string known;
  for (const operations::InstructionSet& set : operations::instruction_sets) {
    if (!set.is_supported()) {
      continue;
    }
    if (!wanted || wanted == std::string_view(set.name)) {
      *instructions = set.name;
      return HY_OK;
    }
    known.append(known.empty() ? "" : ", ").append(set.name);
  }
  return host->error(HY_INVALID_ARGUMENT,
                     "'instructions' is '%s', but this processor takes only %s", wanted,
                     known.c_str());
}

hy_status Operation::prepare(const hy_operation& operation, const char* instructions,
                             uint32_t workers, void** entry) try {
  const operations::Library* library = nullptr;
  if (hy_status status = open_library(instructions, &library)) {
    return status;
  }
  *entry = static_cast<hy_host_kernel*>(new Operation(operation, *library, workers));
  return HY_OK;
} catch (const std::bad_alloc&) {
  return no_host_memory();
}

void Operation::release(void* entry) {
  delete static_cast<Operation*>(static_cast<hy_host_kernel*>(entry));
}

operations::Plan Operation::plan(const hy_kernel_call& call) const {
  return library_.plan(dispatch_of(call), workers_);
}

hy_status Operation::run_workgroups(const hy_kernel_call& call, const operations::Plan& plan,
                                    uint64_t first, uint64_t end) const {
  thread_local std::unique_ptr<void, void (*)(void*)> scratch(nullptr, std::free);
  if (!scratch) {
    scratch.reset(std::aligned_alloc(64, library_.scratch_length));
    if (!scratch) {
      return no_host_memory();
    }
  }
  library_.run(dispatch_of(call), plan, first, end, scratch.get());
  return HY_OK;
}

operations::Dispatch Operation::dispatch_of(const hy_kernel_call& call) const {
  return {operation_, *reinterpret_cast<const hy_operation_call*>(call.constants), call.bindings};
}

}  // namespace halyard::local_task
