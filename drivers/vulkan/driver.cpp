// The plugin's entry, and the tables through which the core calls the driver.
#include <algorithm>

#include "description.hpp"
#include "interop.hpp"
#include "pipeline_cache.hpp"
#include "target.hpp"

using namespace halyard::vulkan;
using namespace std::chrono_literals;

struct hy_device {
  hy_device(hy_core* core, uint32_t index, Options options)
      : context(index, std::move(options)),
        description(context.adapter, context.features.shaders, context.options,
                    Block::allowed_types(context)),
        target(description.info().properties, context.features.shaders),
        pipeline_cache(context),
        work{.core = core},
        interop(context, work) {
    for (uint32_t queue = 0; queue < description.info().queue_count; ++queue) {
      work.queues[queue] = std::make_unique<Queue>(context, work, queue);
    }
  }

  Context context;
  Description description;
  Target target;
  PipelineCache pipeline_cache;
  QueueSet work;
  Interop interop;
  hy_host_import_extension host_import{};
  hy_interop_extension interop_table{};
};

namespace {

hy_status read_options(hy_core* core, Options& options) {
  hy_status status = HY_OK;
  const auto number = [&](const char* key, uint64_t max) {
    uint64_t value = 0;
    if (status == HY_OK) {
      status = host->option_number(core, key, max, &value);
    }
    return value;
  };
  options.validation = static_cast<Validation>(number("validation", 2));
  options.queues = static_cast<uint32_t>(number("queues", max_queues));
  options.compute_only = number("compute_only", 1) != 0;
  options.force_staging = number("force_staging", 1) != 0;
  options.force_non_coherent = number("force_non_coherent", 1) != 0;
  options.min_limits = number("min_limits", 1) != 0;
  const char* path = host->option_text(core, "pipeline_cache");
  return status != HY_OK || !path ? status : guarded([&] { options.pipeline_cache = path; });
}

// Like `guarded`, and also tells the core if the device turns out to be lost.
template <class Function>
hy_status on_device(hy_device* device, Function function) {
  return guarded([&] {
    try {
      function();
    } catch (const Error& error) {
      if (error.code() == HY_DEVICE_LOST) {
        device->work.lose_device(error);
      }
      throw;
    }
  });
}

hy_status import_memory(hy_device* device, void* address, uint64_t length, void** handle) {
  return on_device(device,
                   [&] { *handle = Block::import(device->context, address, length).release(); });
}

void free_block(hy_device* /*device*/, void* handle) { delete static_cast<Block*>(handle); }

void free_memory(hy_device* device, hy_memory memory, uint64_t /*length*/) {
  free_block(device, memory.handle);
}

template <auto method, class... Arguments>
hy_status call_interop(hy_device* device, Arguments... arguments) {
  return on_device(device, [&] { (device->interop.*method)(arguments...); });
}

hy_status enumerate(void (*found)(void*, const hy_device_info*), void* context) {
  return guarded([&] {
    const Instance instance(Validation::off);
    for (const Adapter& adapter : list_adapters(instance)) {
      found(context, &Description(adapter, Features(instance, adapter).shaders, {}).info());
    }
  });
}

hy_status open_device(hy_core* core, uint32_t index, hy_device** device,
                      const hy_device_info** info) {
  Options options;
  if (hy_status status = read_options(core, options)) {
    return status;
  }
  return guarded([&] {
    *device = new hy_device(core, index, std::move(options));
    *info = &(*device)->description.info();
    const Adapter& adapter = (*device)->context.adapter;
    (*device)->host_import = {sizeof(hy_host_import_extension),
                              Block::import_alignment((*device)->context), import_memory,
                              free_block};
    (*device)->interop_table = {.size = sizeof(hy_interop_extension),
                                .native_handle = call_interop<&Interop::native_handle>,
                                .shared_types = (*device)->interop.shared_types(),
                                .allocate_shared = call_interop<&Interop::allocate_shared>,
                                .import_memory = call_interop<&Interop::import_memory>,
                                .release_memory = free_memory,
                                .export_memory = call_interop<&Interop::export_memory>,
                                .export_sync = call_interop<&Interop::export_sync>};
    host->log(HY_LOG_INFO, "vulkan", "using device %u, %s (%s, %s)", index,
              adapter.properties.deviceName, adapter.properties12.driverName,
              adapter.properties12.driverInfo);
  });
}

void close_device(hy_device* device) {
  // All work has ended, but Vulkan may still be tidying up after it. A lost device returns at once.
  device->context.vk.DeviceWaitIdle(device->context.device);
  device->pipeline_cache.save();
  delete device;
}

hy_status allocate(hy_device* device, uint32_t heap, uint64_t length, hy_memory* memory) {
  return on_device(device, [&] {
    auto mapping = Block::Mapping::none;
    if (device->description.info().heaps[heap].flags & HY_HEAP_MAPPABLE) {
      mapping = device->context.options.force_non_coherent ? Block::Mapping::shadowed
                                                           : Block::Mapping::direct;
    }
    auto block =
        Block::allocate(device->context, device->description.memory_type(heap), length, mapping);
    memory->host = block->host_address();
    memory->handle = block.release();
  });
}

hy_status load_executable(hy_device* device, const hy_executable_source* source,
                          hy_executable* executable) {
  return on_device(device, [&] {
    auto* loaded = new Executable(device->context, device->pipeline_cache.handle(), *source);
    *executable = {loaded, loaded->entries().data(),
                   static_cast<uint32_t>(loaded->entries().size())};
  });
}

void free_executable(hy_device* /*device*/, void* handle) {
  delete static_cast<Executable*>(handle);
}

hy_status submit_batch(hy_device* device, const hy_submission* const* batch, uint32_t count,
                       uint32_t* accepted) {
  *accepted = 0;
  return on_device(
      device, [&] { *accepted = device->work.queues[batch[0]->queue]->submit({batch, count}); });
}

// Any error but a lost device is a passing lack of memory, and the core will call again.
void advance(hy_device* device, uint32_t queue, std::chrono::nanoseconds timeout) {
  if (hy_status status = on_device(device, [&] { device->work.queues[queue]->advance(timeout); })) {
    host->discard(status);
  }
}

std::chrono::nanoseconds at_most(uint64_t timeout_ns, std::chrono::nanoseconds limit) {
  return std::chrono::nanoseconds(std::min<uint64_t>(timeout_ns, limit.count()));
}

void poll(hy_device* device, uint32_t queue, uint64_t timeout_ns) {
  advance(device, queue, at_most(timeout_ns, 1s));
}

// A Vulkan wait cannot be interrupted, so this waits in slices, and leaves long waits to the core.
// It takes one queue at a time, because Mesa busy-polls to wait for any of several semaphores.
void wait(hy_device* device, const hy_timepoint* timepoints, uint32_t count, uint32_t /*flags*/,
          uint64_t timeout_ns, hy_waiter* waiter) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::nanoseconds slice = 1ms;
  const Clock::time_point deadline = Clock::now() + at_most(timeout_ns, 4 * slice);

  const Serials wanted = latest({timepoints, count});
  for (bool pending = true; pending;) {
    pending = false;
    for (uint32_t queue = 0; queue < device->description.info().queue_count; ++queue) {
      if (wanted[queue] <= device->work.queues[queue]->retired()) {
        continue;
      }
      const std::chrono::nanoseconds left = deadline - Clock::now();
      if (left <= 0ns || device->work.lost || host->interrupted(waiter)) {
        return;
      }
      advance(device, queue, std::min(left, slice));
      pending = true;
    }
  }
}

void trim(hy_device* device) {
  for (uint32_t queue = 0; queue < device->description.info().queue_count; ++queue) {
    device->work.queues[queue]->trim();
  }
}

hy_status flush(hy_device* device, hy_span span) {
  return on_device(device, [&] { block_of(span).flush(span.offset, span.length); });
}

hy_status invalidate(hy_device* device, hy_span span) {
  return on_device(device, [&] { block_of(span).invalidate(span.offset, span.length); });
}

void release_prepared(hy_device* /*device*/, void* cell) {
  const std::unique_ptr<Prepared> prepared(static_cast<Prepared*>(cell));
  prepared->queue.forget(*prepared);
}

// Vulkan measures only memory. A software device's budget counts every process of the host.
hy_status read_counters(hy_device* device, void (*found)(void*, hy_counter), void* context) {
  const Adapter& adapter = device->context.adapter;
  const auto report = [&](const char* name, uint64_t bytes) {
    found(context, {name, "bytes", static_cast<double>(bytes)});
  };
  report("memory_total", device->description.info().heaps[0].capacity);
  if (!adapter.is_software() && adapter.has_extension(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME)) {
    const MemoryBudget budget =
        read_budget(device->context.instance, adapter, device->description.memory_type(0));
    report("memory_used", budget.used);
    report("memory_budget", budget.allowed);
  }
  return HY_OK;
}

const void* find_extension(hy_device* device, const char* name, uint32_t version) {
  static constexpr hy_counters_extension counters{sizeof(counters), 0, read_counters};
  static constexpr hy_non_coherent_extension non_coherent{
      .size = sizeof(hy_non_coherent_extension), .flush = flush, .invalidate = invalidate};
  static constexpr hy_prepared_extension prepared{.size = sizeof(hy_prepared_extension),
                                                  .release = release_prepared};
  static constexpr hy_timestamps_extension timestamps{sizeof(hy_timestamps_extension)};
  const std::pair<std::string_view, const void*> tables[] = {
      {HY_EXTENSION_NON_COHERENT, &non_coherent},
      {HY_EXTENSION_PREPARED, &prepared},
      {HY_EXTENSION_COUNTERS, &counters},
      {HY_EXTENSION_TARGET, &device->target.table()},
      {HY_EXTENSION_INTEROP, &device->interop_table},
      {HY_EXTENSION_TIMESTAMPS, device->context.features.timestamps ? &timestamps : nullptr},
      {HY_EXTENSION_HOST_IMPORT, device->host_import.alignment ? &device->host_import : nullptr}};
  for (const auto& [known, table] : tables) {
    if (version == 1 && name == known) {
      return table;
    }
  }
  return nullptr;
}

constexpr const char* option_keys[] = {"pipeline_cache",     "validation", "queues",
                                       "compute_only",       "min_limits", "force_staging",
                                       "force_non_coherent", nullptr};

constexpr hy_device_vtable device_vtable{.size = sizeof(hy_device_vtable),
                                         .enumerate = enumerate,
                                         .open = open_device,
                                         .close = close_device,
                                         .allocate = allocate,
                                         .free = free_memory,
                                         .load_executable = load_executable,
                                         .free_executable = free_executable,
                                         .poll = poll,
                                         .find_extension = find_extension,
                                         .trim = trim};

// A signal follows all that was submitted to its queue before it.
constexpr hy_semaphore_vtable semaphore_vtable{
    .size = sizeof(hy_semaphore_vtable), .flags = HY_SEMAPHORE_CUMULATIVE, .submit = submit_batch};

constexpr hy_fence_vtable fence_vtable{.size = sizeof(hy_fence_vtable), .wait = wait};

constexpr hy_driver driver{.size = sizeof(hy_driver),
                           .abi_version = HY_ABI_VERSION,
                           .summary = "GPUs with Vulkan 1.2 or later, running SPIR-V",
                           .options = option_keys,
                           .device = &device_vtable,
                           .semaphore = &semaphore_vtable,
                           .fence = &fence_vtable};

}  // namespace

const hy_driver* halyard_driver_entry(const hy_host* host, const char* /*name*/) {
  halyard::vulkan::host = host;
  return &driver;
}
