// A test double for hardware that is awkward, hangs, or has a wrong driver. See ../README.md.
#include <sys/eventfd.h>

#include <algorithm>
#include <atomic>

#include "engines.hpp"

namespace halyard::simulated {
namespace {

constexpr uint64_t capacity = uint64_t{1} << 30;

struct Description {
  explicit Description(const Traits& traits) {
    for (uint32_t queue = 0; queue < traits.queues; ++queue) {
      queues.push_back({sizeof(hy_queue_info), traits.queue_flags(queue)});
    }
    const auto add_heap = [&](uint32_t flags) {
      heaps.push_back({sizeof(hy_heap_info), flags, capacity, capacity,
                       flags & HY_HEAP_NON_COHERENT ? line : 1});
    };
    const uint32_t mappable =
        HY_HEAP_MAPPABLE | HY_HEAP_CACHED | (traits.non_coherent ? HY_HEAP_NON_COHERENT : 0);
    const uint32_t window = traits.uncached ? mappable & ~HY_HEAP_CACHED : mappable;
    add_heap(HY_HEAP_DEVICE_LOCAL | (traits.dma ? 0 : window));
    if (traits.dma || traits.uncached) {
      add_heap(mappable);
    }
    info = {
        .size = sizeof(info),
        .kind = HY_KIND_OTHER,
        .name = "simulated device",
        .uuid = {'s', 'i', 'm', 'u', 'l', 'a', 't', 'e', 'd'},
        .ids = ids,
        .formats = host->host_formats(),
        .queues = queues.data(),
        .heaps = heaps.data(),
        .queue_count = static_cast<uint32_t>(queues.size()),
        .heap_count = static_cast<uint32_t>(heaps.size()),
        .numa_node = -1,
        .concurrency = static_cast<uint32_t>(traits.workers),
        .max_workgroups = {max_workgroups, max_workgroups, max_workgroups},
        .max_bindings = 32,
        .max_constants = 64,
        .binding_alignment = traits.has_bug("leaves_an_alignment_zero") ? 0 : traits.alignment(),
        .max_binding_length = capacity,
        .fill_alignment = traits.dma ? 0U : 1U,
        .update_alignment = traits.dma ? 0U : 1U,
        .max_update_length = traits.dma ? 0 : capacity,
        .copy_alignment = traits.alignment(),
        .flags = traits.one_client == 1 ? uint32_t{HY_DEVICE_ONE_CLIENT} : 0,
        .max_commands = static_cast<uint32_t>(traits.max_commands)};
    if (traits.has_bug("changes_its_uuid")) {
      info.uuid[15] = 1;
    }
  }
  Description(const Description&) = delete;
  Description& operator=(const Description&) = delete;

  static constexpr const char* ids[] = {"simulated", nullptr};
  std::vector<hy_queue_info> queues;
  std::vector<hy_heap_info> heaps;
  hy_device_info info;
};

}  // namespace
}  // namespace halyard::simulated

struct hy_device {
  hy_device(hy_core* core, halyard::simulated::Traits chosen)
      : traits(std::move(chosen)), description(traits), engines(core, traits) {}

  const halyard::simulated::Traits traits;
  const halyard::simulated::Description description;
  halyard::simulated::Engines engines;
  std::atomic<int64_t> objects = 0;  // blocks, imports and executables that the core holds

  // Only wrong drivers use these.
  std::atomic<std::byte*> arena = nullptr;
  std::atomic<const void*> code = nullptr;
  std::atomic<uint64_t> code_length = 0;
};

namespace halyard::simulated {
namespace {

std::atomic<bool> has_client = false;  // of the devices that take only one

struct NumberOption {
  const char* key;
  uint64_t Traits::* member;
  uint64_t least;
  uint64_t most;
};

constexpr NumberOption number_options[] = {
    {"ring", &Traits::ring, 1, UINT64_MAX},
    {"dma", &Traits::dma, 0, 1},
    {"out_of_order", &Traits::out_of_order, 0, 1},
    {"indirect", &Traits::indirect, 0, 1},
    {"queues", &Traits::queues, 1, max_queues},
    {"workers", &Traits::workers, 1, 64},
    {"prepared", &Traits::prepared, 0, 1},
    {"timestamps", &Traits::timestamps, 0, 1},
    {"non_coherent", &Traits::non_coherent, 0, 1},
    {"uncached", &Traits::uncached, 0, 1},
    {"host_import", &Traits::host_import, 0, 1},
    {"abort", &Traits::abort, 0, 1},
    {"hang", &Traits::hang, 0, UINT64_MAX},
    {"max_commands", &Traits::max_commands, 0, UINT32_MAX},
    {"one_client", &Traits::one_client, 0, 2},
};

constexpr auto option_keys = [] {
  std::array<const char*, std::size(number_options) + 2> keys = {"bug"};
  std::ranges::transform(number_options, keys.begin() + 1, &NumberOption::key);
  return keys;
}();

hy_status enumerate(void (*found)(void*, const hy_device_info*), void* context) {
  return guarded([&] {
    const Description description({});
    found(context, &description.info);
  });
}

hy_status open(hy_core* core, uint32_t /*index*/, hy_device** device, const hy_device_info** info) {
  Traits traits;
  for (const NumberOption& option : number_options) {
    uint64_t& value = traits.*option.member;
    if (hy_status status = host->option_number(core, option.key, option.most, &value)) {
      return status;
    }
    if (value < option.least) {
      return host->error(HY_INVALID_ARGUMENT, "the option %s may not be 0", option.key);
    }
  }
  if (traits.one_client && has_client.exchange(true)) {
    return host->error(HY_UNAVAILABLE, "the board is in use");
  }
  return guarded([&] {
    const char* bug = host->option_text(core, "bug");
    traits.bug = bug ? bug : "";
    *device = new hy_device(core, traits);
    *info = &(*device)->description.info;
    if (traits.has_bug("leaks_a_descriptor")) {
      eventfd(0, EFD_CLOEXEC);
    }
  });
}

void close(hy_device* device) {
  host->discard(guarded([&] { require(device->objects == 0, "a close with objects left"); }));
  ::operator delete(device->arena, std::align_val_t{line});
  const bool frees_the_board = device->traits.one_client != 0;
  delete device;
  if (frees_the_board) {
    has_client = false;
  }
}

hy_status allocate(hy_device* device, uint32_t heap, uint64_t length, hy_memory* memory) {
  return guarded([&] {
    if (device->traits.has_bug("overlaps_allocations")) {
      // A bump allocator that never bumps.
      if (!device->arena) {
        device->arena = static_cast<std::byte*>(::operator new(capacity, std::align_val_t{line}));
      }
      *memory = {new Block{{device->arena.load(), length}}, device->arena};
    } else {
      *memory = allocate_block(device->traits, device->description.heaps.at(heap).flags, length);
    }
    ++device->objects;
  });
}

void free(hy_device* device, hy_memory memory, uint64_t /*length*/) {
  device->engines.forget_late_work();
  if (device->arena) {
    delete static_cast<Block*>(memory.handle);
  } else {
    free_block(memory);
  }
  --device->objects;
}

hy_status load_executable(hy_device* device, const hy_executable_source* source,
                          hy_executable* executable) {
  if (hy_status status = host->load_host_executable(source, executable)) {
    if (!device->traits.has_bug("calls_damage_an_internal_error")) {
      return status;
    }
    host->discard(status);
    return host->error(HY_INTERNAL, "the firmware answered -22");
  }
  ++device->objects;
  if (device->traits.has_bug("keeps_the_executables_bytes")) {
    device->code = source->data;
    device->code_length = source->length;
  } else if (device->traits.has_bug("leaves_entries_unsized")) {
    static constexpr hy_entry unsized[1] = {};
    *executable = {executable->handle, unsized, 1};
  }
  return HY_OK;
}

void free_executable(hy_device* device, void* handle) {
  device->engines.forget_late_work();
  host->free_host_executable(handle);
  --device->objects;
}

// Sends code to the device on its first use, from bytes that were only borrowed.
hy_status upload_kept_code(hy_device* device) {
  const hy_executable_source source = {.size = sizeof(source),
                                       .format = host->host_formats()[0],
                                       .data = device->code.exchange(nullptr),
                                       .length = device->code_length};
  hy_executable uploaded{};
  hy_status status = source.data ? host->load_host_executable(&source, &uploaded) : HY_OK;
  if (source.data && status == HY_OK) {
    host->free_host_executable(uploaded.handle);
  }
  return status;
}

hy_status submit_batch(hy_device* device, const hy_submission* const* batch, uint32_t count,
                       uint32_t* accepted) {
  *accepted = 0;
  if (hy_status status = upload_kept_code(device)) {
    return status;
  }
  return guarded([&] { device->engines.submit({batch, count}, *accepted); });
}

hy_status submit(hy_device* device, const hy_submission* submission, bool* busy) {
  uint32_t accepted = 0;
  hy_status status = submit_batch(device, &submission, 1, &accepted);
  *busy = status == HY_OK && accepted == 0;
  return status;
}

constexpr hy_non_coherent_extension non_coherent = {
    .size = sizeof(hy_non_coherent_extension),
    .flush = [](hy_device* device,
                hy_span span) { return guarded([&] { flush(device->traits, span); }); },
    .invalidate = [](hy_device* device,
                     hy_span span) { return guarded([&] { invalidate(device->traits, span); }); },
};

template <uint32_t alignment>
constexpr hy_host_import_extension host_import = {
    .size = sizeof(hy_host_import_extension),
    .alignment = alignment,
    .import_memory =
        [](hy_device* device, void* address, uint64_t length, void** handle) {
          return guarded([&] {
            *handle = import_block(device->traits, {static_cast<std::byte*>(address), length});
            ++device->objects;
          });
        },
    .release =
        [](hy_device* device, void* handle) {
          release_block(device->traits, static_cast<Block*>(handle));
          --device->objects;
        },
};

constexpr hy_abort_extension abort = {
    .size = sizeof(hy_abort_extension),
    .abort = [](hy_device* device) { device->engines.abort(); },
};

constexpr hy_prepared_extension prepared = {
    .size = sizeof(hy_prepared_extension),
    .release = [](hy_device*, void* cell) { delete static_cast<SharedProgram*>(cell); },
};

constexpr hy_timestamps_extension timestamps = {sizeof(hy_timestamps_extension)};

const void* find_extension(hy_device* device, const char* name, uint32_t version) {
  struct Extension {
    std::string_view name;
    uint64_t chosen;
    const void* table;
  };
  const Traits& traits = device->traits;
  for (const Extension& extension : std::initializer_list<Extension>{
           {HY_EXTENSION_NON_COHERENT, traits.non_coherent, &non_coherent},
           {HY_EXTENSION_HOST_IMPORT, traits.host_import,
            traits.dma ? &host_import<line> : &host_import<1>},
           {HY_EXTENSION_ABORT, traits.abort, &abort},
           {HY_EXTENSION_PREPARED, traits.prepared, &prepared},
           {HY_EXTENSION_TIMESTAMPS, traits.timestamps, &timestamps}}) {
    if (extension.name == name && extension.chosen && version == 1) {
      return extension.table;
    }
  }
  return nullptr;
}

constexpr hy_device_vtable device_vtable = {
    .size = sizeof(hy_device_vtable),
    .enumerate = enumerate,
    .open = open,
    .close = close,
    .allocate = allocate,
    .free = free,
    .load_executable = load_executable,
    .free_executable = free_executable,
    .submit = submit,
    .find_extension = find_extension,
};

constexpr hy_semaphore_vtable semaphore_vtable = {sizeof(hy_semaphore_vtable), 0, submit_batch};
constexpr hy_fence_vtable fence_vtable = {
    .size = sizeof(hy_fence_vtable),
    .wait =
        [](hy_device* device, const hy_timepoint* timepoints, uint32_t count, uint32_t,
           uint64_t timeout_ns,
           hy_waiter* waiter) { device->engines.wait({timepoints, count}, timeout_ns, waiter); },
};

constexpr hy_driver plain_driver = {sizeof(hy_driver), HY_ABI_VERSION,
                                    "a test double for awkward hardware", option_keys.data(),
                                    &device_vtable};
constexpr hy_driver timeline_driver = {
    sizeof(hy_driver),  HY_ABI_VERSION, "a test double for awkward hardware with native semaphores",
    option_keys.data(), &device_vtable, &semaphore_vtable,
    &fence_vtable};

}  // namespace
}  // namespace halyard::simulated

const hy_driver* halyard_driver_entry(const hy_host* host, const char* name) {
  namespace driver = halyard::simulated;
  // The second name may be loaded while devices of the first are running.
  if (!driver::host) {
    driver::host = host;
  }
  return name == std::string_view("simulated") ? &driver::plain_driver : &driver::timeline_driver;
}
