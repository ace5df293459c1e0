// Host I/O that blocks no thread of the application.
#pragma once

#include "halyard/device.hpp"

namespace halyard {

namespace detail {
class ProactorState;
class SignallingRequest;
}  // namespace detail

// An operation that has started. Dropping the handle does not cancel it.
class HALYARD_API IoRequest : public detail::Handle<detail::SignallingRequest> {
 public:
  // Reached, or failed with the cause, once the system no longer touches the operation's memory.
  Timepoint done() const;
  operator Fence() const { return done(); }
  Status wait(Deadline deadline = {}) const { return Fence(done()).wait(deadline); }
  // Does not wait. The operation then fails with Code::cancelled, unless it ends first.
  void cancel() const;
};

// One NUMA node's I/O thread, which starts when first used. Operations end in any order, and every
// error, a wrong argument included, arrives through the request. If `signal` is given, it is
// signalled or failed too, just before the request is done.
class HALYARD_API Proactor : public detail::Handle<detail::ProactorState> {
 public:
  static Proactor of_this_thread();
  static Proactor of_device(const Device& device);
  static Result<Proactor> of_node(int numa_node);

  int numa_node() const;
  // "uring" or "threads", which HALYARD_IO can force; or why neither could start.
  Result<std::string> backend() const;

  // These move all of the bytes, or fail. The memory stays valid until the request is done.
  IoRequest read(const File& source, uint64_t offset, std::span<std::byte> target,
                 Timepoint signal = {}) const;
  IoRequest write(std::span<const std::byte> source, const File& target, uint64_t offset,
                  Timepoint signal = {}) const;
  // Makes the writes that are done durable.
  IoRequest sync(const File& file, Timepoint signal = {}) const;

  IoRequest timer(Deadline time, Timepoint signal = {}) const;
  // As with poll, a hang-up or an error counts as ready. The descriptor stays open until then.
  IoRequest when_readable(int fd, Timepoint signal = {}) const;
  IoRequest when_writable(int fd, Timepoint signal = {}) const;
};

}  // namespace halyard
