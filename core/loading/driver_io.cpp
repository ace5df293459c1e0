#include "loading/driver_io.hpp"

#include "backend/backend.hpp"
#include "io/proactor.hpp"
#include "support/sized.hpp"

struct hy_io {
  halyard::detail::ProactorState& proactor;
  std::shared_ptr<halyard::detail::Request> request;
};

namespace halyard::detail {
namespace {

Status start(const Backend& backend, const hy_io_request& request, hy_io*& io) {
  IoTask task = {.kind = request.kind, .offset = request.offset, .fd = request.fd};
  if (request.kind == HY_IO_TIMER) {
    task.time = std::chrono::duration<uint64_t, std::nano>(request.length);
  } else if (request.kind <= HY_IO_SYNC) {
    HALYARD_ASSIGN(task.file, borrow_descriptor(request.fd));
    task.bytes = {static_cast<std::byte*>(request.data), request.length};
  }
  const hy_io started = {
      ProactorState::of_node(backend.description().io_node),
      std::make_shared<CallbackRequest>(std::move(task), [request](const Status& outcome) {
        request.done(request.context, give_away(outcome));
      })};
  io = new hy_io(started);
  Status status = started.proactor.submit(started.request);
  if (!status.ok()) {
    delete std::exchange(io, nullptr);
  }
  return status;
}

}  // namespace

hy_status start_driver_io(hy_core* core, const hy_io_request* request, hy_io** io) {
  return give_away(catch_bad_alloc(
      [&] { return start(static_cast<Backend&>(*core), read_sized(request), *io); }));
}

void cancel_driver_io(hy_io* io) { io->proactor.cancel(io->request); }

void release_driver_io(hy_io* io) { delete io; }

}  // namespace halyard::detail
