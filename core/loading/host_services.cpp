#include "loading/host_services.hpp"

#include <cstdarg>
#include <cstdio>

#include "backend/backend.hpp"
#include "backend/host_loaders.hpp"
#include "backend/targets.hpp"
#include "base/cgroup.hpp"
#include "base/log.hpp"
#include "loading/driver_io.hpp"
#include "threads/cascade.hpp"
#include "threads/crew.hpp"
#include "threads/topology.hpp"
#include "threads/waiter.hpp"

namespace halyard::detail {
namespace {

static_assert(static_cast<int>(Code::internal) == HY_INTERNAL);
static_assert(static_cast<int>(LogLevel::debug) == HY_LOG_DEBUG);

Backend& backend_of(hy_core* core) { return static_cast<Backend&>(*core); }

using PrintedText = std::unique_ptr<char, void (*)(void*)>;

// Formats as printf does. Returns null if there is no memory for the text.
[[gnu::format(printf, 1, 0)]] PrintedText printed(const char* format, va_list arguments) {
  char* text = nullptr;
  return {vasprintf(&text, format, arguments) < 0 ? nullptr : text, std::free};
}

[[gnu::format(printf, 2, 3)]] hy_status make_error(uint32_t code, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const PrintedText message = printed(format, arguments);
  va_end(arguments);
  const bool known = code >= HY_INVALID_ARGUMENT && code <= HY_INTERNAL;
  return give_away(
      error(known ? Code{code} : Code::internal, "{}", message ? message.get() : format));
}

[[gnu::format(printf, 3, 4)]] void log_message(uint32_t level, const char* source,
                                               const char* format, ...) {
  const LogLevel known = std::min(LogLevel{level}, LogLevel::debug);
  if (log_enabled(known)) {
    va_list arguments;
    va_start(arguments, format);
    const PrintedText message = printed(format, arguments);
    va_end(arguments);
    write_log(known, source, message ? message.get() : format);
  }
}

void complete(hy_core* core, uint32_t queue, uint64_t serial, hy_status status) {
  const Status outcome = adopt(status);
  const Cascade cascade(Cascade::Origin::driver);
  backend_of(core).complete(queue, serial, outcome);
}

uint64_t usable_host_memory() try { return host_memory(); } catch (const std::bad_alloc&) {
  return physical_memory();
}

int32_t node_of_pci_function(uint32_t domain, uint32_t bus, uint32_t device,
                             uint32_t function) try {
  return pci_numa_node({domain, bus, device, function});
} catch (const std::bad_alloc&) {
  return -1;
}

const hy_target_extension* target_of_host() try {
  return &host_target_table();
} catch (const std::bad_alloc&) {
  return nullptr;
}

void lose_device(hy_core* core, hy_status cause) {
  const Cascade cascade(Cascade::Origin::driver);
  backend_of(core).fail(adopt(cause), Backend::Hardware::halted);
}

}  // namespace

const hy_host& host_services() {
  static constexpr hy_host host = {
      .size = sizeof(hy_host),
      .abi_version = HY_ABI_VERSION,
      .error = make_error,
      .discard = [](hy_status status) { std::ignore = adopt(status); },
      .log = log_message,
      .option_text = [](hy_core* core,
                        const char* key) { return backend_of(core).options().option_text(key); },
      .option_number =
          [](hy_core* core, const char* key, uint64_t max, uint64_t* value) {
            return give_away(catch_bad_alloc(
                [&] { return backend_of(core).options().option_number(key, max, *value); }));
          },
      .complete = complete,
      .lose_device = lose_device,
      .interrupted = [](hy_waiter* waiter) { return waiter->interrupted(); },
      .host_memory = usable_host_memory,
      .default_workers = [] { return topology().default_workers(); },
      .crew_create = create_crew,
      .crew_destroy = destroy_crew,
      .post = post_job,
      .help = help_with_jobs,
      .host_formats = host_formats,
      .load_host_executable =
          [](const hy_executable_source* source, hy_executable* executable) {
            return load_host_executable(host_services(), source, executable);
          },
      .free_host_executable = free_host_executable,
      .io_start = start_driver_io,
      .io_cancel = cancel_driver_io,
      .io_release = release_driver_io,
      .pci_numa_node = node_of_pci_function,
      .try_post = try_post_job,
      .host_target = target_of_host,
      .version = HALYARD_VERSION,
  };
  return host;
}

}  // namespace halyard::detail
