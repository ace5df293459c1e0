// The public Proactor and IoRequest.
#include "halyard/io.hpp"

#include "io/proactor.hpp"
#include "sync/semaphore.hpp"
#include "threads/topology.hpp"

namespace halyard {
namespace detail {

// It has a semaphore of its own, because others can fail or pass the caller's while it still runs.
class SignallingRequest final : public Request {
 public:
  SignallingRequest(IoTask task, ProactorState* proactor, Timepoint signal)
      : Request(std::move(task)), proactor(proactor), signal_(std::move(signal)) {}

  void finished(const Status& outcome) override {
    for (const Timepoint& timepoint : {std::exchange(signal_, {}), done}) {
      if (!outcome.ok()) {
        timepoint.semaphore.fail(outcome);
      } else if (timepoint.semaphore) {
        // Requests end in any order, so the caller's value may have been passed already.
        std::ignore = timepoint.semaphore.signal(timepoint.value);
      }
    }
  }

  ProactorState* const proactor;
  const Timepoint done = Semaphore::create().at(1);

 private:
  Timepoint signal_;
};

namespace {

Proactor wrap(uint32_t node) {
  // It is never destroyed, so the handle owns nothing.
  return Access::wrap<Proactor>(
      std::shared_ptr<ProactorState>(std::shared_ptr<void>(), &ProactorState::of_node(node)));
}

Status check_signal(const Timepoint& signal) {
  if (!signal.semaphore) {
    return {};
  }
  return semaphore_of(signal).check_signal(signal.value);
}

IoRequest start(const Proactor& handle, IoTask task, Timepoint signal) {
  ProactorState* proactor = Access::state(handle).get();
  Status status = check_signal(signal);
  const auto request = std::make_shared<SignallingRequest>(
      std::move(task), proactor, status.ok() ? std::move(signal) : Timepoint());
  if (status.ok()) {
    status = proactor ? proactor->submit(request) : empty_handle("Proactor");
  }
  if (!status.ok()) {
    request->finished(status);
  }
  return Access::wrap<IoRequest>(request);
}

}  // namespace
}  // namespace detail

using detail::Access;
using detail::topology;

Timepoint IoRequest::done() const { return *this ? Access::state(*this)->done : Timepoint(); }

void IoRequest::cancel() const {
  if (const auto& request = Access::state(*this); request && request->proactor) {
    request->proactor->cancel(request);
  }
}

Proactor Proactor::of_this_thread() {
  return detail::wrap(topology().node_of_cpu(detail::current_cpu()));
}

Proactor Proactor::of_device(const Device& device) {
  return device ? detail::wrap(topology().node_serving(device.info().io_node)) : Proactor();
}

Result<Proactor> Proactor::of_node(int numa_node) try {
  const uint32_t node = topology().node_serving(numa_node);
  if (topology().nodes()[node].id != numa_node) {
    return detail::error(Code::not_found, "there is no NUMA node {}", numa_node);
  }
  return detail::wrap(node);
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

int Proactor::numa_node() const {
  return *this ? topology().nodes()[Access::state(*this)->node()].id : -1;
}

Result<std::string> Proactor::backend() const {
  return *this ? Access::state(*this)->backend_name() : detail::empty_handle("Proactor");
}

IoRequest Proactor::read(const File& source, uint64_t offset, std::span<std::byte> target,
                         Timepoint signal) const {
  return detail::start(*this, {HY_IO_READ, Access::state(source), target, offset},
                       std::move(signal));
}

IoRequest Proactor::write(std::span<const std::byte> source, const File& target, uint64_t offset,
                          Timepoint signal) const {
  const std::span never_written(const_cast<std::byte*>(source.data()), source.size());
  return detail::start(*this, {HY_IO_WRITE, Access::state(target), never_written, offset},
                       std::move(signal));
}

IoRequest Proactor::sync(const File& file, Timepoint signal) const {
  return detail::start(*this, {HY_IO_SYNC, Access::state(file)}, std::move(signal));
}

IoRequest Proactor::timer(Deadline time, Timepoint signal) const {
  return detail::start(*this, {.kind = HY_IO_TIMER, .time = time}, std::move(signal));
}

IoRequest Proactor::when_readable(int fd, Timepoint signal) const {
  return detail::start(*this, {.kind = HY_IO_READABLE, .fd = fd}, std::move(signal));
}

IoRequest Proactor::when_writable(int fd, Timepoint signal) const {
  return detail::start(*this, {.kind = HY_IO_WRITABLE, .fd = fd}, std::move(signal));
}

}  // namespace halyard
