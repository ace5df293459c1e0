#include "core/mock_driver.hpp"

#include <cstring>

namespace halyard::testing {
namespace {

MockDriver* current = nullptr;
const hy_host* host_services = nullptr;
thread_local bool inside_complete = false;

constexpr const char* formats[] = {"mock", nullptr};
constexpr const char* options[] = {"speed", nullptr};

}  // namespace

struct MockTables {
  static const hy_device_info* describe() {
    current->info.queues = current->queues.data();
    current->info.queue_count = current->queues.size();
    current->info.heaps = current->heaps.data();
    current->info.heap_count = current->heaps.size();
    return &current->info;
  }

  static hy_status enumerate(void (*found)(void*, const hy_device_info*), void* context) {
    for (uint32_t index = 0; index < current->device_count; ++index) {
      hy_device_info info = *describe();
      info.uuid[15] = 0xA0 + index;
      found(context, &info);
    }
    return HY_OK;
  }

  static hy_status open(hy_core* core, uint32_t index, hy_device** /*device*/,
                        const hy_device_info** info) {
    current->host = host_services;
    current->core = core;
    current->opened_index = index;
    current->last_serial_.clear();
    *info = describe();
    return HY_OK;
  }

  static hy_status allocate(hy_device* /*device*/, uint32_t heap, uint64_t length,
                            hy_memory* memory) {
    current->during_allocate();
    if (current->allocation_loses_device) {
      current->lose_device("a sticky error");
      return host_services->error(HY_DEVICE_LOST, "a sticky error");
    }
    const std::lock_guard lock(current->mutex_);
    if (length > current->memory_left) {
      return host_services->error(HY_OUT_OF_MEMORY, "the mock is full");
    }
    current->memory_left -= length;
    current->memory_held_ += length;
    current->most_memory_held = std::max(current->most_memory_held, current->memory_held_);
    ++current->blocks;
    ++current->blocks_fetched;
    void* bytes = std::aligned_alloc(256, length);
    *memory = {bytes, current->heaps[heap].flags & HY_HEAP_MAPPABLE
                          ? static_cast<char*>(bytes) + current->host_address_error
                          : nullptr};
    return HY_OK;
  }

  static void free(hy_device* /*device*/, hy_memory memory, uint64_t length) {
    current->during_free();
    const std::lock_guard lock(current->mutex_);
    current->memory_held_ -= length;
    current->memory_left += length;
    --current->blocks;
    std::free(memory.handle);
  }

  static hy_status load(hy_device* /*device*/, const hy_executable_source* /*source*/,
                        hy_executable* executable) {
    ++current->executables;
    *executable = {nullptr, current->entries.data(),
                   static_cast<uint32_t>(current->entries.size())};
    return HY_OK;
  }

  static hy_status submit(hy_device* /*device*/, const hy_submission* submission, bool* busy) {
    const std::lock_guard lock(current->mutex_);
    if (current->submits_to_refuse > 0) {
      --current->submits_to_refuse;
      return host_services->error(HY_INTERNAL, "the mock refused serial %d",
                                  static_cast<int>(submission->serial));
    }
    *busy = current->held_.size() >= current->ring_size;
    if (!*busy) {
      EXPECT_EQ(submission->serial, ++current->last_serial_[submission->queue]);
      for (const hy_timepoint& wait : std::span(submission->waits, submission->wait_count)) {
        EXPECT_LE(wait.serial, current->last_serial_[wait.queue]) << "a wait precedes its signal";
      }
      current->held_[{submission->queue, submission->serial}] = submission;
      current->changed_.notify_all();
    }
    return HY_OK;
  }

  static hy_status submit_batch(hy_device* device, const hy_submission* const* batch,
                                uint32_t count, uint32_t* accepted) {
    current->batch_sizes.push_back(count);
    current->during_batch();
    bool busy = false;
    for (*accepted = 0; *accepted < count; ++*accepted) {
      if (hy_status status = submit(device, batch[*accepted], &busy); status || busy) {
        return status;
      }
    }
    *accepted += current->accepted_error;
    return HY_OK;
  }

  static void poll(hy_device* /*device*/, uint32_t /*queue*/, uint64_t timeout_ns) {
    std::unique_lock lock(current->mutex_);
    if (current->changed_.wait_for(lock, std::chrono::nanoseconds(timeout_ns),
                                   [] { return current->poll_finishes_; })) {
      lock.unlock();
      current->finish_all();
    }
  }

  static const void* find_extension(hy_device* /*device*/, const char* name, uint32_t /*version*/) {
    static constexpr hy_abort_extension abort = {
        .size = sizeof(abort), .abort = [](hy_device*) { current->lose_device("aborted"); }};
    static constexpr hy_host_import_extension host_import = {
        .size = sizeof(host_import),
        .alignment = 1,
        .import_memory = [](hy_device*, void* host, uint64_t, void** handle) -> hy_status {
          current->during_import();
          const std::lock_guard lock(current->mutex_);
          if (current->refuses_imports) {
            return host_services->error(HY_UNSUPPORTED, "the mock cannot pin it");
          }
          ++current->imports;
          *handle = host;
          return HY_OK;
        },
        .release =
            [](hy_device*, void*) {
              current->during_release();
              const std::lock_guard lock(current->mutex_);
              --current->imports;
            }};
    static constexpr hy_prepared_extension prepared = {
        .size = sizeof(prepared),
        .release = [](hy_device*, void* cell) { current->released_cells.push_back(cell); }};
    if (current->can_prepare && name == std::string_view(HY_EXTENSION_PREPARED)) {
      return &prepared;
    }
    if (current->can_import && name == std::string_view(HY_EXTENSION_HOST_IMPORT)) {
      return &host_import;
    }
    return current->can_abort && name == std::string_view(HY_EXTENSION_ABORT) ? &abort : nullptr;
  }

  hy_driver driver;
  hy_device_vtable device = {.size = sizeof(hy_device_vtable),
                             .enumerate = enumerate,
                             .open = open,
                             .close =
                                 [](hy_device*) {
                                   EXPECT_FALSE(inside_complete) << "closed from inside complete";
                                   current->during_close();
                                   const std::lock_guard lock(current->mutex_);
                                   ++current->closes;
                                   current->changed_.notify_all();
                                 },
                             .allocate = allocate,
                             .free = free,
                             .load_executable = load,
                             .free_executable = [](hy_device*, void*) { --current->executables; },
                             .submit = submit,
                             .find_extension = find_extension};
  uint64_t from_a_later_release = UINT64_MAX;
  hy_semaphore_vtable semaphore = {sizeof(semaphore), HY_SEMAPHORE_CUMULATIVE, submit_batch};

  explicit MockTables(std::string_view name)
      : driver{sizeof(hy_driver), HY_ABI_VERSION, "a test double", options, &device} {
    if (name == "mock") {
      driver.semaphore = &semaphore;
    } else if (name == "mock-polled") {
      device.poll = poll;
    } else if (name == "mock-remote") {
      device.open_address = [](hy_core* core, const char* address, auto... results) {
        current->opened_address = address;
        return open(core, 0, results...);
      };
    } else if (name == "newer-abi") {
      driver.abi_version = HY_ABI_VERSION + 1;
    } else if (name == "no-submit") {
      device.submit = nullptr;
      driver.semaphore = nullptr;
    } else if (name == "hollow-semaphore") {
      semaphore.submit = nullptr;
      driver.semaphore = &semaphore;
    } else if (name == "shorter-tables") {
      driver.semaphore = &semaphore;
      driver.size = offsetof(hy_driver, semaphore);
      device.size = offsetof(hy_device_vtable, poll);
    } else if (name == "longer-tables") {
      device.size += sizeof(from_a_later_release);
    } else if (name == "no-hardware") {
      device.enumerate = [](auto, void*) {
        return host_services->error(HY_UNAVAILABLE, "no card is plugged in");
      };
    }
  }
};

MockDriver::MockDriver()
    : info{.size = sizeof(hy_device_info),
           .name = "mock device",
           .formats = formats,
           .binding_alignment = 1,
           .fill_alignment = 1,
           .update_alignment = 1,
           .max_update_length = UINT64_MAX},
      queues{{sizeof(hy_queue_info), HY_QUEUE_DISPATCH}},
      heaps{{sizeof(hy_heap_info), HY_HEAP_MAPPABLE | HY_HEAP_CACHED, 1 << 30, 1 << 30}} {
  current = this;
}

MockDriver::~MockDriver() { current = nullptr; }

void MockDriver::install(const std::string& name) const {
  const auto link = folder.path() / ("libhalyard_driver_" + name + ".so");
  if (!std::filesystem::exists(link)) {
    std::filesystem::create_symlink(HALYARD_FORWARDING_DRIVER, link);
  }
}

// NOLINTNEXTLINE(readability-make-member-function-const): the driver's calls change this object.
Device MockDriver::open(const std::string& uri) {
  install(uri.substr(0, uri.find_first_of(":?")));
  return open_device(uri, {folder.path()}).value();
}

Serials MockDriver::in_flight() {
  const std::lock_guard lock(mutex_);
  Serials serials;
  for (const auto& [name, submission] : held_) {
    serials.push_back(name);
  }
  return serials;
}

Serials MockDriver::waits_of(uint32_t queue, uint64_t serial) {
  const std::lock_guard lock(mutex_);
  const hy_submission& submission = *held_.at({queue, serial});
  Serials serials;
  for (const hy_timepoint& wait : std::span(submission.waits, submission.wait_count)) {
    serials.emplace_back(wait.queue, wait.serial);
  }
  return serials;
}

uint32_t MockDriver::command_count_of(uint32_t queue, uint64_t serial) {
  const std::lock_guard lock(mutex_);
  return held_.at({queue, serial})->command_count;
}

const hy_submission& MockDriver::await(uint32_t queue, uint64_t serial) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [&] { return held_.contains({queue, serial}); });
  return *held_.at({queue, serial});
}

void MockDriver::run(const hy_submission& submission) const {
  const auto bytes_of = [&](hy_range range, uint32_t alignment) {
    const hy_span span = hy_resolve(&submission, range);
    EXPECT_TRUE(alignment > 0 && span.offset % alignment == 0 && span.length % alignment == 0);
    EXPECT_GT(span.length, 0U);
    return std::span(static_cast<uint8_t*>(span.memory) + span.offset, span.length);
  };
  for (const hy_command& command : std::span(submission.commands, submission.command_count)) {
    if (command.kind == HY_COMMAND_FILL) {
      const auto target = bytes_of(command.as.fill.target, info.fill_alignment);
      for (size_t i = 0; i < target.size(); ++i) {
        target[i] = command.as.fill.pattern[i % 4];
      }
    } else if (command.kind == HY_COMMAND_UPDATE) {
      const auto target = bytes_of(command.as.update.target, info.update_alignment);
      EXPECT_LE(target.size(), info.max_update_length);
      std::memcpy(target.data(), command.as.update.data, target.size());
    } else if (command.kind == HY_COMMAND_COPY) {
      const uint32_t alignment = std::max(info.copy_alignment, 1U);
      std::ranges::copy(bytes_of(command.as.copy.source, alignment),
                        bytes_of(command.as.copy.target, alignment).data());
    }
  }
}

void MockDriver::finish(uint32_t queue, uint64_t serial, const char* failure) {
  std::unique_lock lock(mutex_);
  run(*held_.at({queue, serial}));
  held_.erase({queue, serial});
  lock.unlock();
  inside_complete = true;
  host->complete(core, queue, serial, failure ? host->error(HY_ABORTED, "%s", failure) : HY_OK);
  inside_complete = false;
}

bool MockDriver::wait_until_closed() {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, patience, [this] { return closes > 0; });
}

void MockDriver::finish_all() {
  for (Serials left = in_flight(); !left.empty(); left = in_flight()) {
    finish(left[0].first, left[0].second);
  }
}

void MockDriver::lose_device(const char* cause) {
  std::unique_lock lock(mutex_);
  held_.clear();
  lock.unlock();
  host->lose_device(core, host->error(HY_DEVICE_LOST, "%s", cause));
}

void MockDriver::release_to_poll() {
  const std::lock_guard lock(mutex_);
  poll_finishes_ = true;
  changed_.notify_all();
}

}  // namespace halyard::testing

extern "C" [[gnu::visibility("default")]] const hy_driver* halyard_test_driver(const hy_host* host,
                                                                               const char* name) {
  static std::map<std::string, halyard::testing::MockTables> tables;
  halyard::testing::host_services = host;
  return &tables.try_emplace(name, name).first->second.driver;
}
