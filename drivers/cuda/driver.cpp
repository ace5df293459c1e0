// The plugin's entry, and the tables through which the core calls the driver.
#include <algorithm>

#include "counters.hpp"
#include "device.hpp"
#include "pinning.hpp"

using namespace halyard::cuda;

hy_device::hy_device(hy_core* core, std::shared_ptr<const Context> opened)
    : core(core),
      context(std::move(opened)),
      description(context->ordinal()),
      builtins(*context),
      multiplier(*context),
      interop(make_interop_extension(*context)) {
  const Launches launches(builtins, multiplier, description.info().concurrency);
  for (uint32_t index = 0; index < queues.size(); ++index) {
    queues[index] = std::make_unique<Queue>(*context, core, index, launches);
  }
}

void hy_device::lose(const Error& cause) {
  if (const std::lock_guard lock(loss_mutex); !loss) {
    loss = cause;
  }
  // After a sticky error these return at once. After any other, the GPU may still be writing.
  if (const Current current(*context, std::nothrow); current) {
    for (const auto& queue : queues) {
      cu.StreamSynchronize(queue->stream());
    }
  }
  host->lose_device(core, loss->status());
}

namespace {

// Past this, the cost of waking two threads is about 1% of the wait.
constexpr uint64_t default_spin_us = 10'000;
constexpr uint64_t max_spin_us = 10'000'000;

template <class T>
void dispose(hy_device* device, void* handle) {
  std::unique_ptr<T> object(static_cast<T*>(handle));
  host->discard(guarded([&] { device->reaper.add(std::move(object)); }));
}

hy_status enumerate(void (*found)(void*, const hy_device_info*), void* context) {
  return guarded([&] {
    initialise();
    int count = 0;
    check(cu.DeviceGetCount(&count), "count the GPUs");
    for (int ordinal = 0; ordinal < count; ++ordinal) {
      found(context, &Description(ordinal).info());
    }
  });
}

hy_status open_device(hy_core* core, uint32_t index, hy_device** device,
                      const hy_device_info** info) {
  uint64_t spin_us = default_spin_us;
  if (hy_status status = host->option_number(core, "spin_us", max_spin_us, &spin_us)) {
    return status;
  }
  return guarded([&] {
    initialise();
    const auto context = std::make_shared<const Context>(static_cast<int>(index));
    const Current current(*context);
    const int architecture = context->architecture();
    *device = new hy_device(core, context);
    (*device)->spin_time = std::chrono::microseconds(spin_us);
    *info = &(*device)->description.info();
    host->log(HY_LOG_INFO, "cuda", "using device %u, %s (sm_%d, driver for CUDA %s)", index,
              (*info)->name, architecture, version_text(cu.version).c_str());
  });
}

hy_status allocate(hy_device* device, uint32_t heap, uint64_t length, hy_memory* memory) {
  return device->run([&] {
    const auto attempt = heap == device_heap ? allocate_on_device : allocate_pinned;
    const bool frees_pending = device->reaper.has_work();
    try {
      *memory = give_to_core(attempt(*device->context, length));
    } catch (const Error& error) {
      if (error.code() != HY_OUT_OF_MEMORY || !frees_pending) {
        throw;
      }
      device->reaper.drain();
      *memory = give_to_core(attempt(*device->context, length));
    }
  });
}

hy_status load_executable(hy_device* device, const hy_executable_source* source,
                          hy_executable* executable) {
  return device->run(
      [&] { *executable = (new Executable(*device->context, *source))->describe(); });
}

hy_status submit_batch(hy_device* device, const hy_submission* const* batch, uint32_t count,
                       uint32_t* accepted) {
  *accepted = 0;
  Queue& queue = *device->queues[batch[0]->queue];
  return device->run([&] {
    const std::shared_lock lock(device->loss_mutex);
    if (device->loss) {
      throw Error(HY_DEVICE_LOST, device->loss->what());
    }
    while (*accepted < count && queue.submit(*batch[*accepted], device->queues)) {
      ++*accepted;
    }
  });
}

// Without its events the driver cannot tell what has ended, so any error here loses the device.
template <class Function>
void watch_events(hy_device* device, const Function& function) {
  host->discard(guarded([&] {
    try {
      const Current current(*device->context);
      function();
    } catch (const Error& error) {
      device->lose(error);
    }
  }));
}

// CUDA has no wait with a timeout.
void poll(hy_device* device, uint32_t index, uint64_t /*timeout_ns*/) {
  watch_events(device, [queue = device->queues[index].get()] {
    if (!queue->collect()) {
      queue->wait_for_oldest();
      queue->collect();
    }
  });
}

// A wait that sleeps cannot be interrupted, so this polls for a while and leaves the rest to
// `poll`.
void wait(hy_device* device, const hy_timepoint* timepoints, uint32_t count, uint32_t /*flags*/,
          uint64_t timeout_ns, hy_waiter* waiter) {
  using Clock = std::chrono::steady_clock;
  const uint64_t spin_ns = std::chrono::nanoseconds(device->spin_time).count();
  const auto deadline = Clock::now() + std::chrono::nanoseconds(std::min(timeout_ns, spin_ns));
  watch_events(device, [&] {
    for (const hy_timepoint& timepoint : std::span(timepoints, count)) {
      Queue& queue = *device->queues[timepoint.queue];
      while (queue.retired() < timepoint.serial) {
        if (!queue.collect() && (Clock::now() >= deadline || host->interrupted(waiter))) {
          return;
        }
      }
    }
  });
}

constexpr hy_host_import_extension host_import = {
    .size = sizeof(host_import),
    .alignment = binding_alignment,
    .import_memory =
        [](hy_device* device, void* address, uint64_t length, void** handle) {
          return device->run(
              [&] { *handle = import_host_memory(device->context, address, length).release(); });
        },
    // At once on any thread, because the application may unmap the memory next.
    .release = [](hy_device*, void* handle) { delete static_cast<Block*>(handle); }};

constexpr hy_prepared_extension prepared = {
    .size = sizeof(prepared),
    .release = [](hy_device*, void* graph) { delete static_cast<Graph*>(graph); }};

constexpr hy_timestamps_extension timestamps = {.size = sizeof(timestamps)};

hy_status prepare_operation(hy_device* device, const hy_operation* operation, void** entry) {
  return device->run([&] {
    device->multiplier.start();
    *entry = new Kernel{.operation = operation};
  });
}

const hy_operations_extension* find_operations(hy_device* device) {
  host->discard(guarded([&] {
    if (device->operations.size == 0 && find_cublas(device->context->architecture())) {
      const std::span<const hy_offer> offers = multiply_offers(*device->context);
      device->operations = {sizeof(hy_operations_extension), static_cast<uint32_t>(offers.size()),
                            offers.data(), prepare_operation,
                            [](hy_device*, void* entry) { delete static_cast<Kernel*>(entry); }};
    }
  }));
  return device->operations.size != 0 ? &device->operations : nullptr;
}

const void* find_extension(hy_device* device, const char* name, uint32_t version) {
  if (name == std::string_view(HY_EXTENSION_OPERATIONS) && version == 1) {
    return find_operations(device);
  }
  const std::pair<std::string_view, const void*> tables[] = {
      {HY_EXTENSION_HOST_IMPORT, &host_import},
      {HY_EXTENSION_PREPARED, &prepared},
      {HY_EXTENSION_COUNTERS, &counters},
      {HY_EXTENSION_TARGET, &device->description.target()},
      {HY_EXTENSION_TIMESTAMPS, &timestamps},
      {HY_EXTENSION_INTEROP, &device->interop}};
  for (const auto& [known, table] : tables) {
    if (known == name && version == 1) {
      return table;
    }
  }
  return nullptr;
}

constexpr const char* option_keys[] = {"spin_us", nullptr};

constexpr hy_device_vtable device_vtable = {
    .size = sizeof(device_vtable),
    .enumerate = enumerate,
    .open = open_device,
    .close = [](hy_device* device) { delete device; },
    .allocate = allocate,
    .free = free_block,
    .load_executable = load_executable,
    .free_executable = dispose<Executable>,
    .poll = poll,
    .find_extension = find_extension,
    .trim = [](hy_device* device) { device->reaper.drain(); }};

// An event follows all that was put on its stream before it.
constexpr hy_semaphore_vtable semaphore_vtable = {
    .size = sizeof(semaphore_vtable), .flags = HY_SEMAPHORE_CUMULATIVE, .submit = submit_batch};

constexpr hy_fence_vtable fence_vtable = {.size = sizeof(fence_vtable), .wait = wait};

constexpr hy_driver driver = {
    .size = sizeof(driver),
    .abi_version = HY_ABI_VERSION,
    .summary = "NVIDIA GPUs with CUDA 12.0 or later, running PTX, cubins and fatbins",
    .options = option_keys,
    .device = &device_vtable,
    .semaphore = &semaphore_vtable,
    .fence = &fence_vtable};

}  // namespace

void halyard::cuda::free_block(hy_device* device, hy_memory memory, uint64_t /*length*/) {
  dispose<Block>(device, memory.handle);
}

const hy_driver* halyard_driver_entry(const hy_host* host, const char* /*name*/) {
  halyard::plugin::host = host;
  return &driver;
}
