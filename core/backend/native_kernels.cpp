#include "backend/native_kernels.hpp"

#include <cstdlib>

#include "halyard/kernel.h"
#include "support/error.hpp"
#include "support/shared_object.hpp"
#include "support/sized.hpp"

namespace halyard::detail {
namespace {

// This thread's scratch memory, or null if it cannot grow to that length.
void* scratch_of(size_t length) {
  constexpr size_t alignment = 64;
  thread_local std::unique_ptr<void, void (*)(void*)> memory(nullptr, std::free);
  thread_local size_t capacity = 0;
  if (length > capacity) {
    memory.reset(std::aligned_alloc(alignment, (length + alignment - 1) / alignment * alignment));
    capacity = memory ? length : 0;
  }
  return memory.get();
}

struct NativeKernel : hy_host_kernel {
  explicit NativeKernel(const hy_kernel& kernel)
      : hy_host_kernel{.size = sizeof(hy_host_kernel), .run = run_workgroups}, kernel(kernel) {}

  static hy_status run_workgroups(const hy_host_kernel* self, const hy_kernel_call* call,
                                  uint64_t first, uint64_t end, uint32_t worker) {
    const hy_kernel& kernel = static_cast<const NativeKernel*>(self)->kernel;
    hy_workgroup group = {.size = sizeof(hy_workgroup), .worker = worker};
    if (kernel.scratch_length > 0) {
      group.scratch = scratch_of(kernel.scratch_length);
      if (!group.scratch) {
        return give_away(error(Code::out_of_memory,
                               "out of memory for the {} bytes of scratch of the kernel '{}'",
                               kernel.scratch_length, kernel.name));
      }
    }

    const hy_kernel_function function = kernel.function;
    const uint64_t width = call->workgroup_count[0];
    const uint64_t height = call->workgroup_count[1];
    uint64_t x = first % width;
    group.id[1] = first / width % height;
    group.id[2] = first / width / height;
    for (uint64_t left = end - first; left > 0; x = 0) {
      const uint64_t row_end = std::min(width, x + left);
      for (left -= row_end - x; x < row_end; ++x) {
        group.id[0] = x;
        if (const int result = function(call, &group); result != 0) [[unlikely]] {
          return give_away(error(Code::aborted, "the kernel '{}' returned {} in workgroup {},{},{}",
                                 kernel.name, result, x, group.id[1], group.id[2]));
        }
      }
      if (++group.id[1] == height) {
        group.id[1] = 0;
        ++group.id[2];
      }
    }
    return HY_OK;
  }

  hy_kernel kernel;
};

struct NativeLibrary {
  std::unique_ptr<SharedObject> object;
  std::vector<NativeKernel> kernels;
  std::vector<hy_entry> entries;
};

}  // namespace

Result<HostExecutable> load_native_kernels(const hy_host& /*host*/,
                                           const hy_executable_source& source) {
  if (source.specialization_count > 0) {
    return Status(Code::unsupported, "halyard-cpu kernels have no specialisation constants");
  }
  auto library = std::make_shared<NativeLibrary>();
  auto object = SharedObject::open({static_cast<const std::byte*>(source.data), source.length});
  if (!object.ok()) {
    return object.status().with_context("this device runs CPU kernels, in the format halyard-cpu");
  }
  library->object = *std::move(object);
  const auto query =
      library->object->find<decltype(halyard_kernel_library)>("halyard_kernel_library");
  if (!query) {
    return Status(Code::invalid_argument,
                  "the shared object exports no kernels: list them with HY_EXPORT_KERNELS");
  }
  const hy_kernel_library table = read_sized(query());
  if (table.abi_version != HY_KERNEL_ABI_VERSION) {
    return error(
        Code::unsupported,
        "the kernels have ABI version {}, but this Halyard has version {}, so rebuild them",
        table.abi_version, HY_KERNEL_ABI_VERSION);
  }

  for (const hy_kernel& kernel : read_sized_array(table.kernels, table.kernel_count)) {
    if (!kernel.name || !kernel.function) {
      return error(Code::invalid_argument, "kernel {} has no name or no function",
                   library->kernels.size());
    }
    library->kernels.emplace_back(kernel);
  }
  for (NativeKernel& native : library->kernels) {
    library->entries.push_back({sizeof(hy_entry),
                                native.kernel.binding_count,
                                native.kernel.constant_count,
                                {1, 1, 1},
                                native.kernel.name,
                                static_cast<hy_host_kernel*>(&native),
                                nullptr,
                                native.kernel.access});
  }
  return HostExecutable{library->entries, library};
}

}  // namespace halyard::detail
