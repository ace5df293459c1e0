// A CPU library that shows what it is given, and does what no compiled kernel can be made to.
#include <cstring>

#include "halyard/firmware/library.h"

namespace {

int report(const hy_library_environment* environment, const hy_library_dispatch* dispatch,
           const hy_library_workgroup* group) {
  std::memset(group->local_memory, 1, group->local_memory_length);
  auto* out = static_cast<uint64_t*>(dispatch->bindings[0]);
  out[0] = environment->cpu_features[0];
  out[1] = group->local_memory_length;
  out[2] = dispatch->binding_lengths[0];
  out[3] = environment->import_functions[0] == nullptr ? 0 : 1;
  return 0;
}

int fail(const hy_library_environment* /*environment*/, const hy_library_dispatch* /*dispatch*/,
         const hy_library_workgroup* group) {
  return group->x == 2 && group->y == 1 ? 7 : 0;
}

constexpr const char* imports[] = {"?absent"};
constexpr const char* names[] = {"report", "fail"};
constexpr hy_library_function functions[] = {report, fail};
constexpr hy_library_kernel attributes[] = {{.local_memory_pages = 3, .binding_count = 1}, {}};
constexpr hy_library library = {.import_count = 1,
                                .import_names = imports,
                                .kernel_count = 2,
                                .functions = functions,
                                .attributes = attributes,
                                .kernel_names = names};

}  // namespace

extern "C" [[gnu::visibility("default")]] const hy_library* iree_hal_executable_library_query(
    uint32_t asked, const hy_library_environment* /*environment*/) {
  return asked == LIBRARY_VERSION ? &library : nullptr;
}
