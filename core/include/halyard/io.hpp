// Asynchronous host I/O, which blocks none of the application's threads.
#pragma once

#include "halyard/device.hpp"

namespace halyard {

namespace detail {
class ProactorState;
class SignallingRequest;
}  // namespace detail

// An I/O operation that has started. Dropping the handle does not cancel the operation.
class HALYARD_API IoRequest : public detail::Handle<detail::SignallingRequest> {
 public:
  // The timepoint is reached, or fails with the operation's error, once the system no longer
  // touches the operation's memory.
  Timepoint done() const;
  operator Fence() const { return done(); }
  Status wait(Deadline deadline = {}) const { return Fence(done()).wait(deadline); }
  // Asks for the operation to be cancelled, and does not wait. The operation then fails with
  // Code::cancelled, unless it ends first.
  void cancel() const;
};

// The I/O thread of one NUMA node. The thread starts at first use, and any thread may give it
// operations. Operations end in any order. Every error is reported through the returned request,
// even an invalid argument. If `signal` is given, the proactor signals or fails it too, just before
// the request is done.
class HALYARD_API Proactor : public detail::Handle<detail::ProactorState> {
 public:
  // Returns the proactor of the node on which the calling thread is running.
  static Proactor of_this_thread();
  // Returns the proactor of the device's DeviceInfo::io_node.
  static Proactor of_device(const Device& device);
  // Takes the operating system's number for a node. An unknown node is Code::not_found.
  static Result<Proactor> of_node(int numa_node);

  int numa_node() const;
  // Returns "uring" or "threads", or the reason why the proactor could not start. The variable
  // HALYARD_IO can force either backend.
  Result<std::string> backend() const;

  // These two transfer all of the bytes, or fail. The caller keeps the memory valid until the
  // request is done.
  IoRequest read(const File& source, uint64_t offset, std::span<std::byte> target,
                 Timepoint signal = {}) const;
  IoRequest write(std::span<const std::byte> source, const File& target, uint64_t offset,
                  Timepoint signal = {}) const;
  // Makes the file's completed writes durable, as fsync does.
  IoRequest sync(const File& file, Timepoint signal = {}) const;

  // Returns a request that is done at the given time.
  IoRequest timer(Deadline time, Timepoint signal = {}) const;
  // These two return a request that is done when the descriptor is ready. As with poll, a hang-up
  // or an error counts as ready. The caller keeps the descriptor open until the request is done.
  IoRequest when_readable(int fd, Timepoint signal = {}) const;
  IoRequest when_writable(int fd, Timepoint signal = {}) const;
};

}  // namespace halyard
