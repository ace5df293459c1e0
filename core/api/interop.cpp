// The public functions of halyard/interop.hpp.
#include "halyard/interop.hpp"

#include <fcntl.h>

#include <climits>

#include "device/device_state.hpp"
#include "halyard/io.hpp"
#include "schedule/submit_commands.hpp"
#include "support/descriptor.hpp"
#include "sync/layer_events.hpp"
#include "sync/watch.hpp"

namespace halyard {
namespace detail {
namespace {

// One call of the extension, for one type.
template <class Function>
class InteropCall {
 public:
  InteropCall(const Backend& backend, Function hy_interop_extension::* function,
              std::string_view type, const char* action)
      : backend_(backend),
        function_(backend.abilities().interop.*function),
        type_(type),
        action_(action) {}

  Status check_offered() const {
    return function_ ? Status()
                     : in_context({Code::unsupported, "the device has no type for that"});
  }

  template <class... Arguments>
  Status operator()(Arguments... arguments) const {
    HALYARD_TRY(check_offered());
    return in_context(adopt(backend_.call(function_, type_.c_str(), arguments...)));
  }

 private:
  Status in_context(const Status& status) const {
    return status.ok()
               ? status
               : status.with_context(fmt::format("{} '{}' on {}", action_, type_, backend_.uri()));
  }

  const Backend& backend_;
  Function function_;
  std::string type_;
  const char* action_;
};

Status check_size(uint64_t size) {
  if (size == 0 || size > UINT64_MAX / 4) {
    return error(Code::invalid_argument, "shared memory cannot have {} bytes", size);
  }
  return {};
}

Buffer buffer_over(Backend& backend, hy_memory memory, uint64_t length, uint64_t size,
                   std::shared_ptr<void> owner) {
  std::shared_ptr<Storage> storage;
  try {
    storage = std::make_shared<Storage>(backend, memory, length, std::move(owner));
  } catch (const std::bad_alloc&) {
    backend.call(backend.abilities().interop.release_memory, memory, length);
    throw;
  }
  return make_buffer(backend, size, memory.host ? HY_HEAP_MAPPABLE | HY_HEAP_CACHED : 0,
                     std::move(storage), {HY_OBJECT_SHARED});
}

Result<Fence> follow_descriptor(const Device& device, uint64_t fd) {
  // The kernel's sync files use -1 for work that has ended.
  if (fd == UINT64_MAX) {
    return Fence();
  }
  const auto copy = std::make_shared<Descriptor>();
  *copy = Descriptor(fcntl(fd > INT_MAX ? -1 : static_cast<int>(fd), F_DUPFD_CLOEXEC, 0));
  if (!*copy) {
    const Code code = is_shortage(errno) ? Code::io_error : Code::invalid_argument;
    return error(code, "cannot import the descriptor {}: {}", fd, system_error().cause());
  }
  const IoRequest request = Proactor::of_device(device).when_readable(copy->get());
  const Fence ready = request.done();
  try {
    continue_after(ready, [copy](const Status&) {});
  } catch (const std::bad_alloc&) {
    request.cancel();
    throw;
  }
  return ready;
}

// The submission that signals the entry, if the device has accepted it.
std::optional<hy_timepoint> find_submission(const Scheduler& scheduler, const Timepoint& entry) {
  std::optional<hy_timepoint> found;
  if (!semaphore_of(entry).check_process().ok()) {
    return found;
  }
  semaphore_of(entry).inspect_producer(entry.value, [&](const Producer* producer) {
    const Operation* operation =
        producer && producer->value == entry.value ? &Operation::of(*producer) : nullptr;
    if (operation && &operation->scheduler() == &scheduler && operation->is_accepted() &&
        !operation->has_failed_wait()) {
      found = operation->timepoint();
    }
  });
  return found;
}

}  // namespace
}  // namespace detail

using detail::DeviceState;
using detail::InteropCall;
using Extension = hy_interop_extension;

Result<uint64_t> native_handle(const Device& device, std::string_view type, uint32_t queue) try {
  HALYARD_ASSIGN(DeviceState * state, detail::usable_state(device));
  HALYARD_TRY(state->backend().check_queue(queue));
  uint64_t handle = 0;
  HALYARD_TRY(
      InteropCall(state->backend(), &Extension::native_handle, type, "getting")(queue, &handle));
  return handle;
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Result<Buffer> allocate_shared(const Device& device, std::string_view type, uint64_t size) try {
  HALYARD_ASSIGN(DeviceState * state, detail::usable_state(device));
  HALYARD_TRY(detail::check_size(size));
  const uint64_t length =
      detail::round_up(size, state->backend().description().limits.copy_alignment);
  hy_memory memory{};
  HALYARD_TRY(InteropCall(state->backend(), &Extension::allocate_shared, type, "allocating")(
      length, &memory));
  return detail::buffer_over(state->backend(), memory, length, size, nullptr);
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Result<Buffer> import_memory(const Device& device, std::string_view type, uint64_t handle,
                             uint64_t size, std::shared_ptr<void> owner) try {
  HALYARD_ASSIGN(DeviceState * state, detail::usable_state(device));
  HALYARD_TRY(detail::check_size(size));
  hy_memory memory{};
  HALYARD_TRY(InteropCall(state->backend(), &Extension::import_memory, type, "importing")(
      handle, size, &memory));
  Buffer buffer = detail::buffer_over(state->backend(), memory, size, size, std::move(owner));
  if (const uint32_t line = state->backend().description().limits.copy_alignment;
      !memory.host && size % line != 0) {
    return detail::error(Code::invalid_argument, "{} can import only a multiple of {} bytes",
                         state->backend().uri(), line);
  }
  return buffer;
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Result<ExportedMemory> export_memory(const Buffer& buffer, std::string_view type) try {
  if (!buffer) {
    return detail::empty_handle("Buffer");
  }
  detail::BufferState& state = *detail::Access::state(buffer);
  detail::Scheduler& scheduler = detail::Scheduler::of(state.backend());
  HALYARD_TRY(scheduler.check_usable());
  HALYARD_ASSIGN(const auto storage, state.storage());
  HALYARD_ASSIGN(const hy_span span, storage->span_on(scheduler.memory()));
  ExportedMemory exported;
  HALYARD_TRY(InteropCall(state.backend(), &Extension::export_memory, type, "exporting memory as")(
      detail::subspan(span, 0, state.size()), &exported.handle, &exported.offset));
  return exported;
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Result<Fence> import_sync(const Device& device, std::string_view type, uint64_t handle,
                          uint32_t queue) try {
  HALYARD_ASSIGN(DeviceState * state, detail::usable_state(device));
  HALYARD_TRY(state->backend().check_queue(queue));
  if (type == "sync_fd") {
    return detail::follow_descriptor(device, handle);
  }
  const Fence nothing;
  Fence done = Semaphore::create().at(1);
  void* token = nullptr;
  HALYARD_TRY(
      InteropCall(state->backend(), &Extension::import_sync, type, "importing")(handle, &token));
  const auto release = [backend = state->backend().share(state->backend())](void* held) {
    backend->call(backend->abilities().interop.release_sync, held);
  };
  HALYARD_TRY(detail::submit_await({state->scheduler(), queue, nothing, done}, {token, release}));
  return done;
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Result<uint64_t> export_sync(const Device& device, const Fence& fence, std::string_view type,
                             uint64_t handle, Deadline deadline) try {
  HALYARD_ASSIGN(DeviceState * state, detail::usable_state(device));
  const InteropCall call(state->backend(), &Extension::export_sync, type, "exporting a fence as");
  HALYARD_TRY(call.check_offered());
  std::vector<hy_timepoint> timepoints;
  Fence elsewhere;
  for (const Timepoint& entry : fence.timepoints()) {
    if (const auto submission = detail::find_submission(state->scheduler(), entry)) {
      timepoints.push_back(*submission);
    } else {
      elsewhere.insert(entry);
    }
  }
  HALYARD_TRY(elsewhere.wait(deadline));
  HALYARD_TRY(fence.query().status());
  HALYARD_TRY(call(timepoints.data(), static_cast<uint32_t>(timepoints.size()), &handle));
  if (detail::layers::active()) {
    detail::layers::observed(fence.timepoints());
  }
  return handle;
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

}  // namespace halyard
