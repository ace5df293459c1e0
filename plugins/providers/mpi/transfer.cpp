#include "transfer.hpp"

#include <fmt/core.h>

#include <array>
#include <cstring>

namespace halyard::mpi {

void check(int result, const char* call) {
  if (result != MPI_SUCCESS) {
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(result, text.data(), &length);
    throw plugin::Error(HY_IO_ERROR, fmt::format("{} failed: {}", call, text.data()));
  }
}

Header Header::of(const hy_collective& collective) {
  const uint64_t length =
      collective.send.length > 0 ? collective.send.length : collective.receive.length;
  if (!is_of_all(collective)) {
    return {.length = length, .kind = HY_COLLECTIVE_SEND};
  }
  return {length, std::min(collective.target, collective.source),
          static_cast<uint8_t>(collective.kind), static_cast<uint8_t>(collective.reduction),
          static_cast<uint16_t>(collective.type)};
}

Transfer::Transfer(const Group& group, const hy_collective& collective,
                   Steps (*algorithm)(Transfer&))
    : group_(group),
      collective_(collective),
      header_(Header::of(collective)),
      header_message_length_(sizeof(Header) + (is_of_all(collective) ? most_at_once / count() : 0)),
      header_messages_(std::make_unique_for_overwrite<std::byte[]>(
          header_message_length_ * (is_of_all(collective) ? count() : 1))),
      steps_(algorithm(*this)) {
  requests_.reserve(is_of_all(collective) ? size_t{4} * count() : 2);
}

std::byte* Transfer::header_message_of(uint32_t peer) const {
  return &header_messages_[is_of_all(collective_) ? peer * header_message_length_ : 0];
}

int Transfer::tag_of(uint32_t end) const {
  return group_.addresses[end].tag + (is_of_all(collective_) ? 0 : 1);
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): the requests end in `advance`.
void Transfer::post_send(uint32_t peer, const void* bytes, size_t length) {
  Request& request = requests_.emplace_back(MPI_REQUEST_NULL, peer, false);
  check(MPI_Isend(bytes, static_cast<int>(length), MPI_BYTE, group_.addresses[peer].world_rank,
                  tag_of(peer), group_.communicator, &request.handle),
        "MPI_Isend");
}

void Transfer::post_receive(uint32_t peer, void* bytes, size_t length) {
  Request& request = requests_.emplace_back(MPI_REQUEST_NULL, peer, true);
  check(MPI_Irecv(bytes, static_cast<int>(length), MPI_BYTE, group_.addresses[peer].world_rank,
                  tag_of(rank()), group_.communicator, &request.handle),
        "MPI_Irecv");
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

void Transfer::send_header(uint32_t peer, std::span<const std::byte> inline_data) {
  // Earlier sends may still be reading the message, so each part of it is written only once.
  std::byte* message = header_message_of(rank());
  if (requests_.empty()) {
    std::memcpy(message, &header_, sizeof(Header));
  }
  if (!inline_data.empty() && !std::exchange(has_inline_data_, true)) {
    std::memcpy(message + sizeof(Header), inline_data.data(), inline_data.size());
  }
  post_send(peer, message, sizeof(Header) + inline_data.size());
}

void Transfer::expect_header(uint32_t peer) {
  post_receive(peer, header_message_of(peer), header_message_length_);
  requests_.back().is_header = true;
}

void Transfer::send(uint32_t peer, std::span<const std::byte> bytes) {
  if (!bytes.empty()) {
    has_posted_data_ = true;
    post_send(peer, bytes.data(), bytes.size());
  }
}

void Transfer::receive(uint32_t peer, std::span<std::byte> bytes) {
  if (!bytes.empty()) {
    has_posted_data_ = true;
    post_receive(peer, bytes.data(), bytes.size());
  }
}

std::byte* Transfer::scratch(size_t length) {
  if (!scratch_) {
    scratch_ = std::make_unique_for_overwrite<std::byte[]>(length);
  }
  return scratch_.get();
}

void Transfer::compare_header(uint32_t peer) const {
  Header theirs{};
  std::memcpy(&theirs, header_message_of(peer), sizeof(Header));
  if (theirs == header_) {
    return;
  }
  std::string difference = "another kind of collective";
  if (theirs.kind == header_.kind) {
    if (theirs.type != header_.type || theirs.reduction != header_.reduction) {
      difference = theirs.type != header_.type ? "another type" : "another reduction";
    } else if (theirs.length != header_.length) {
      difference = fmt::format("{} bytes against {}", theirs.length, header_.length);
    } else {
      difference = fmt::format("the root {} against {}", theirs.root, header_.root);
    }
  }
  throw plugin::Error(HY_INVALID_ARGUMENT,
                      fmt::format("the ranks disagree: rank {} differs from rank {} with {}", peer,
                                  rank(), difference));
}

bool Transfer::advance() {
  const size_t before = finished_requests_;
  for (; finished_requests_ < requests_.size(); ++finished_requests_) {
    int is_over = 0;
    check(MPI_Test(&requests_[finished_requests_].handle, &is_over, MPI_STATUS_IGNORE), "MPI_Test");
    if (is_over == 0) {
      return finished_requests_ > before;
    }
    if (requests_[finished_requests_].is_header) {
      compare_header(requests_[finished_requests_].peer);
    }
  }
  requests_.clear();
  finished_requests_ = 0;
  if (!steps_.handle.done()) {
    steps_.handle.resume();
  }
  return true;
}

uint32_t Transfer::awaited_rank() const {
  return finished_requests_ < requests_.size() ? requests_[finished_requests_].peer : HY_NO_RANK;
}

bool Transfer::withdraw() {
  bool all_over = true;
  for (Request& request : requests_) {
    // Few implementations can cancel a send.
    if (request.handle != MPI_REQUEST_NULL && request.receives) {
      MPI_Cancel(&request.handle);
    }
    int is_over = 0;
    MPI_Test(&request.handle, &is_over, MPI_STATUS_IGNORE);
    if (request.handle != MPI_REQUEST_NULL) {
      all_over = false;
      MPI_Request_free(&request.handle);
    }
  }
  return all_over;
}

}  // namespace halyard::mpi
