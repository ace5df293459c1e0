// The CPU as a device. Under the name local-sync it has no workers.
#include <sys/mman.h>

#include <cerrno>
#include <cinttypes>
#include <cstring>
#include <string_view>

#include "host.hpp"
#include "offers.hpp"
#include "operation.hpp"
#include "queue.hpp"
#include "shared_memory.hpp"

namespace halyard::local_task {
namespace {

constexpr uint64_t max_workers = 4096;
constexpr uint64_t huge_page = 2 << 20;

struct Description {
  explicit Description(uint32_t workers) {
    const uint64_t memory = host->host_memory();
    heap = {sizeof(heap), HY_HEAP_DEVICE_LOCAL | HY_HEAP_MAPPABLE | HY_HEAP_CACHED, memory, memory};
    info = {.size = sizeof(info),
            .kind = HY_KIND_CPU,
            .name = workers > 0 ? "CPU, on worker threads" : "CPU, on the calling thread",
            .uuid = {'h', 'a', 'l', 'y', 'a', 'r', 'd', ' ', 'c', 'p', 'u'},
            .ids = workers > 0 ? task_ids : sync_ids,
            .formats = host->host_formats(),
            .queues = &queue,
            .heaps = &heap,
            .queue_count = 1,
            .heap_count = 1,
            .numa_node = -1,
            .concurrency = std::max(workers, 1U),
            .max_workgroups = {max_workgroups[0], max_workgroups[1], max_workgroups[2]},
            .max_bindings = max_bindings,
            .max_constants = 1024,
            .binding_alignment = 1,
            .max_binding_length = memory,
            .fill_alignment = 1,
            .update_alignment = 1,
            .max_update_length = UINT64_MAX,
            .flags = HY_DEVICE_WAITERS_RUN_WORK};
  }
  Description(const Description&) = delete;
  Description& operator=(const Description&) = delete;

  static constexpr const char* task_ids[] = {"local-task", "local", nullptr};
  static constexpr const char* sync_ids[] = {"local-sync", "local", nullptr};
  static constexpr hy_queue_info queue = {sizeof(hy_queue_info),
                                          HY_QUEUE_DISPATCH | HY_QUEUE_DISPATCH_INDIRECT};
  hy_heap_info heap;
  hy_device_info info;
};

}  // namespace
}  // namespace halyard::local_task

struct hy_device {
  hy_device(hy_core* core, uint32_t workers, const char* instructions)
      : instructions(instructions), description(workers), queue(core, workers) {}

  const char* instructions;
  halyard::local_task::Description description;
  halyard::local_task::Queue queue;
  halyard::local_task::SharedMemory shared;
};

namespace halyard::local_task {
namespace {

template <bool with_workers>
hy_status enumerate(void (*found)(void*, const hy_device_info*), void* context) try {
  const Description description(with_workers ? host->default_workers() : 0);
  found(context, &description.info);
  return HY_OK;
} catch (const std::bad_alloc&) {
  return no_host_memory();
}

template <bool with_workers>
hy_status open(hy_core* core, uint32_t /*index*/, hy_device** device,
               const hy_device_info** info) try {
  uint64_t workers = with_workers ? host->default_workers() : 0;
  if (hy_status status = host->option_number(core, "workers", max_workers, &workers)) {
    return status;
  }
  const char* instructions = nullptr;
  if (hy_status status = choose_instructions(core, &instructions)) {
    return status;
  }
  *device = new hy_device(core, workers, instructions);
  *info = &(*device)->description.info;
  return HY_OK;
} catch (const std::bad_alloc&) {
  return no_host_memory();
}

hy_status allocate(hy_device* /*device*/, uint32_t /*heap*/, uint64_t length, hy_memory* memory) {
  // Pages arrive on first touch, and so on the NUMA node of the worker that writes them.
  void* pages = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) {
    return host->error(HY_OUT_OF_MEMORY, "out of memory: the system refused %" PRIu64 " bytes: %s",
                       length, std::strerror(errno));
  }
  if (length > huge_page) {
    madvise(pages, length, MADV_HUGEPAGE);
  }
  *memory = {pages, pages};
  return HY_OK;
}

hy_status submit_batch(hy_device* device, const hy_submission* const* batch, uint32_t count,
                       uint32_t* accepted) {
  uint32_t taken = 0;
  while (taken < count && device->queue.submit(*batch[taken])) {
    ++taken;
  }
  *accepted = taken;
  return HY_OK;
}

void wait(hy_device* device, const hy_timepoint* timepoints, uint32_t count, uint32_t flags,
          uint64_t /*timeout_ns*/, hy_waiter* waiter) {
  for (uint32_t i = 0; i < count && (flags & HY_WAIT_MAY_HELP); ++i) {
    if (!device->queue.help(timepoints[i].serial, waiter)) {
      return;
    }
  }
}

constexpr hy_host_import_extension host_import = {
    .size = sizeof(hy_host_import_extension),
    .alignment = 1,
    .import_memory =
        [](hy_device*, void* address, uint64_t, void** handle) {
          *handle = address;
          return HY_OK;
        },
    .release = [](hy_device*, void*) {},
};

constexpr hy_interop_extension interop = {
    .size = sizeof(hy_interop_extension),
    .shared_types = SharedMemory::types,
    .allocate_shared = [](hy_device* device,
                          auto... rest) { return device->shared.allocate(rest...); },
    .import_memory = [](hy_device*, auto... rest) { return SharedMemory::import(rest...); },
    .release_memory = [](hy_device* device, auto... rest) { device->shared.release(rest...); },
    .export_memory = [](hy_device* device,
                        auto... rest) { return device->shared.export_descriptor(rest...); },
};

constexpr hy_timestamps_extension timestamps = {sizeof(hy_timestamps_extension)};

#ifdef HALYARD_HAS_OPERATIONS
hy_status prepare_operation(hy_device* device, const hy_operation* operation, void** entry) {
  // Workers past the count of cores would only make the shares smaller.
  const uint32_t workers = std::min(device->description.info.concurrency, host->default_workers());
  return Operation::prepare(*operation, device->instructions, workers, entry);
}

const hy_operations_extension* operations_extension() {
  static const hy_operations_extension extension = {
      .size = sizeof(hy_operations_extension),
      .offer_count = static_cast<uint32_t>(offers().size()),
      .offers = offers().data(),
      .prepare = prepare_operation,
      .release = [](hy_device*, void* entry) { Operation::release(entry); },
  };
  return &extension;
}
#else
const hy_operations_extension* operations_extension() { return nullptr; }
#endif

const void* find_extension(hy_device* /*device*/, const char* name, uint32_t version) {
  const auto is = [&](std::string_view known) { return version == 1 && name == known; };
  if (is(HY_EXTENSION_HOST_IMPORT)) {
    return &host_import;
  }
  if (is(HY_EXTENSION_TARGET)) {
    return HY_HAS(hy_host, host, host_target) ? host->host_target() : nullptr;
  }
  if (is(HY_EXTENSION_INTEROP)) {
    return &interop;
  }
  if (is(HY_EXTENSION_OPERATIONS)) {
    return operations_extension();
  }
  return is(HY_EXTENSION_TIMESTAMPS) ? &timestamps : nullptr;
}

template <bool with_workers>
constexpr hy_device_vtable device_vtable = {
    .size = sizeof(hy_device_vtable),
    .enumerate = enumerate<with_workers>,
    .open = open<with_workers>,
    .close = [](hy_device* device) { delete device; },
    .allocate = allocate,
    .free = [](hy_device*, hy_memory memory, uint64_t length) { munmap(memory.host, length); },
    .load_executable =
        [](hy_device*, const hy_executable_source* source, hy_executable* executable) {
          return host->load_host_executable(source, executable);
        },
    .free_executable = [](hy_device*, void* handle) { host->free_host_executable(handle); },
    .submit =
        [](hy_device* device, const hy_submission* submission, bool* busy) {
          *busy = !device->queue.submit(*submission);
          return HY_OK;
        },
    .find_extension = find_extension,
};

constexpr hy_semaphore_vtable semaphore_vtable = {sizeof(hy_semaphore_vtable), 0, submit_batch};
constexpr hy_fence_vtable fence_vtable = {sizeof(hy_fence_vtable), 0, wait};
constexpr const char* task_options[] = {"instructions", "workers", nullptr};
constexpr const char* sync_options[] = {"instructions", nullptr};

constexpr hy_driver task_driver = {
    sizeof(hy_driver), HY_ABI_VERSION,       "runs kernels on the CPU's cores",
    task_options,      &device_vtable<true>, &semaphore_vtable,
    &fence_vtable};
constexpr hy_driver sync_driver = {
    sizeof(hy_driver), HY_ABI_VERSION,        "runs kernels on the thread that releases them",
    sync_options,      &device_vtable<false>, &semaphore_vtable,
    &fence_vtable};

}  // namespace
}  // namespace halyard::local_task

const hy_driver* halyard_driver_entry(const hy_host* host, const char* name) {
  namespace driver = halyard::local_task;
  // The second name may be loaded while devices of the first are running.
  if (!driver::host) {
    driver::host = host;
  }
  return name == std::string_view("local-sync") ? &driver::sync_driver : &driver::task_driver;
}
