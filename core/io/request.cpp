#include "io/request.hpp"

#include <poll.h>

#include <algorithm>

namespace halyard::detail {
namespace {

// This is far less than one system call can move, so that a cancellation takes effect soon.
constexpr uint64_t longest_attempt = 16 << 20;

Status cancellation() { return {Code::cancelled, "cancelled"}; }

}  // namespace

Status Request::check() const {
  if (task_.kind > HY_IO_WRITABLE) {
    return error(Code::unsupported, "there is no kind of I/O {}", task_.kind);
  }
  if ((moves_bytes() || task_.kind == HY_IO_SYNC) && !task_.file) {
    return empty_handle("File");
  }
  return moves_bytes() ? task_.file->check_transfer(task_.kind == HY_IO_WRITE, task_.offset,
                                                    task_.bytes.size())
                       : Status();
}

std::optional<Status> Request::plan_attempt() {
  if (moves_bytes() && task_.bytes.empty()) {
    return Status();
  }
  if (cancelled_) {
    return cancellation();
  }
  Attempt& attempt = *this;
  if (task_.kind == HY_IO_SYNC) {
    attempt = {{}, Call::sync, task_.file->fd()};
  } else if (!moves_bytes() || (task_.file->is_stream() && !stream_is_ready_)) {
    // A stream is polled first, so that waiting for it blocks no thread and can be cancelled.
    const bool reads = task_.kind == HY_IO_READ || task_.kind == HY_IO_READABLE;
    attempt = {{}, Call::poll, task_.file ? task_.file->fd() : task_.fd};
    events = reads ? POLLIN : POLLOUT;
  } else {
    plan_transfer();
  }
  return std::nullopt;
}

void Request::plan_transfer() {
  const FileState& file = *task_.file;
  uint64_t size = std::min<uint64_t>(task_.bytes.size(), longest_attempt);
  int descriptor = file.fd();
  // Direct I/O takes the aligned middle of the range, if the address and the file offset have the
  // same remainder. The unaligned ends are buffered.
  const uint64_t block = FileState::direct_alignment();
  const uint64_t phase = task_.offset % block;
  if (const int direct = file.direct_fd();
      direct >= 0 && reinterpret_cast<uintptr_t>(task_.bytes.data()) % block == phase) {
    if (phase != 0) {
      size = std::min(size, block - phase);
    } else if (size >= block) {
      size -= size % block;
      descriptor = direct;
    }
  }
  static_cast<Attempt&>(*this) = {.call = task_.kind == HY_IO_READ ? Call::read : Call::write,
                                  .fd = descriptor,
                                  .data = task_.bytes.data(),
                                  .length = static_cast<uint32_t>(size),
                                  .offset = file.is_stream() ? no_offset : task_.offset};
}

std::optional<Status> Request::review_attempt() {
  stream_is_ready_ = call == Call::poll && result >= 0;
  // Direct I/O can be refused as late as this, for device memory or on a file system with larger
  // blocks. The request then continues with buffered I/O.
  if ((result == -EINVAL || result == -EFAULT) && moves_bytes() && fd != task_.file->fd()) {
    task_.file->refuse_direct();
    return plan_attempt();
  }
  if (result == -EINTR || result == -EAGAIN || (result == -ECANCELED && cancelled_)) {
    return plan_attempt();
  }
  if (result < 0) {
    return system_error(-result);
  }
  if (!moves_bytes()) {
    return Status();
  }
  if (call != Call::poll) {
    if (result == 0) {
      return ended_early();
    }
    task_.bytes = task_.bytes.subspan(result);
    task_.offset += result;
  }
  return plan_attempt();
}

Status Request::copy_in_memory() {
  const std::span<std::byte> file = task_.file->bytes();
  if (task_.bytes.empty()) {
    return {};
  }
  if (cancelled_) {
    return cancellation();
  }
  if (task_.offset + task_.bytes.size() > file.size()) {
    return ended_early();
  }
  const std::span<std::byte> part = file.subspan(task_.offset, task_.bytes.size());
  if (task_.kind == HY_IO_READ) {
    std::ranges::copy(part, task_.bytes.data());
  } else {
    std::ranges::copy(task_.bytes, part.data());
  }
  return {};
}

Status Request::ended_early() const {
  if (const Result<uint64_t> size = task_.file->size(); size.ok()) {
    return error(Code::out_of_range, "the file ends after {} bytes", *size);
  }
  return error(Code::out_of_range, "the stream ends early");
}

std::string Request::activity() const {
  switch (task_.kind) {
    case HY_IO_READ:
    case HY_IO_WRITE:
      return fmt::format("{} {} at offset {}", task_.kind == HY_IO_READ ? "reading" : "writing",
                         task_.file->name(), task_.offset);
    case HY_IO_SYNC:
      return "syncing " + task_.file->name();
    case HY_IO_TIMER:
      return "waiting for a timer";
    default:
      return fmt::format("waiting for descriptor {}", task_.fd);
  }
}

void Request::begin(uint32_t proactor) {
  const uint32_t transfer = task_.kind == HY_IO_READ ? HY_ACTIVITY_IO_READ : HY_ACTIVITY_IO_WRITE;
  time_ = {moves_bytes() ? transfer : uint32_t{HY_ACTIVITY_IO_OTHER}, proactor};
}

void Request::finish(const Status& outcome) {
  time_.end(outcome.ok() ? length_ : 0);
  const Status explained =
      outcome.ok() ? outcome : catch_bad_alloc([&] { return outcome.with_context(activity()); });
  task_.file = nullptr;
  finished(explained);
}

}  // namespace halyard::detail
