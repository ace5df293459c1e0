// One collective in flight, as steps of non-blocking sends and receives.
#pragma once

#include <mpi.h>

#include <coroutine>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "halyard/collectives.h"
#include "halyard/driver.hpp"

namespace halyard::mpi {

// Throws unless the result is MPI_SUCCESS.
void check(int result, const char* call);

// Whether all ranks take part in the collective, unlike in a send or a receive.
inline bool is_of_all(const hy_collective& collective) {
  return collective.kind < HY_COLLECTIVE_SEND;
}

// The address of one rank's endpoint of a channel. All channels share one communicator, and each
// endpoint has two tags of its own. The tags are reused only after every message sent to them has
// been received, so a message can never reach the wrong channel.
struct Address {
  int32_t world_rank;
  int32_t tag;      // for collectives of all ranks; sends use tag + 1
  uint64_t serial;  // identifies the endpoint within its process, and is never reused
};

struct Group {
  MPI_Comm communicator;
  std::vector<Address> addresses;
  uint32_t rank = 0;
};

// A collective with at most this many bytes, over all ranks, sends its data without waiting for the
// headers.
inline constexpr size_t most_at_once = 8 << 10;

// Describes a collective. It is sent before the data, so that ranks which disagree get an error and
// not wrong bytes.
struct Header {
  static Header of(const hy_collective& collective);
  bool operator==(const Header&) const = default;

  uint64_t length;
  uint32_t root;
  uint8_t kind;
  uint8_t reduction;
  uint16_t type;
};

// A coroutine that suspends to let the messages that it has posted finish.
struct Steps {
  struct promise_type {  // NOLINT(readability-identifier-naming): the language's name
    Steps get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    static std::suspend_always initial_suspend() { return {}; }
    static std::suspend_always final_suspend() noexcept { return {}; }
    static void return_void() {}
    static void unhandled_exception() { throw; }
  };

  std::coroutine_handle<> handle;
};

// Every method but the constructor needs the provider's mutex.
class Transfer {
 public:
  // A send-receive is given as its two halves.
  Transfer(const Group& group, const hy_collective& collective, Steps (*algorithm)(Transfer&));
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { steps_.handle.destroy(); }

  // Tests the posted messages, and runs the next step if they have finished. It returns false if
  // nothing has changed.
  bool advance();
  bool is_finished() const { return steps_.handle.done() && requests_.empty(); }
  uint32_t awaited_rank() const;
  // Cancels the messages that MPI can cancel. It returns false if MPI may still use this object or
  // the collective's bytes.
  bool withdraw();
  bool has_posted_data() const { return has_posted_data_; }

  // The remaining methods are for the algorithms.
  const hy_collective& collective() const { return collective_; }
  uint32_t rank() const { return group_.rank; }
  uint32_t count() const { return group_.addresses.size(); }
  // An algorithm first sends its headers, at most one to each peer, and then expects theirs. In a
  // collective of all ranks, a header can carry up to most_at_once / count() bytes of data, which
  // saves a message.
  void send_header(uint32_t peer, std::span<const std::byte> inline_data = {});
  void expect_header(uint32_t peer);
  const std::byte* inline_data_of(uint32_t peer) const {
    return header_message_of(peer) + sizeof(Header);
  }
  void send(uint32_t peer, std::span<const std::byte> bytes);
  void receive(uint32_t peer, std::span<std::byte> bytes);
  // Returns the same memory on every call. The first call decides its length.
  std::byte* scratch(size_t length);

 private:
  struct Request {
    MPI_Request handle;
    uint32_t peer;
    bool receives;
    bool is_header = false;  // whether it receives a header
  };

  int tag_of(uint32_t end) const;
  void post_send(uint32_t peer, const void* bytes, size_t length);
  void post_receive(uint32_t peer, void* bytes, size_t length);
  std::byte* header_message_of(uint32_t peer) const;
  void compare_header(uint32_t peer) const;

  const Group& group_;
  const hy_collective collective_;
  const Header header_;
  const size_t header_message_length_;
  // Room for each header with its inline data: one for every rank, this one included, or just one
  // for a send or a receive.
  const std::unique_ptr<std::byte[]> header_messages_;
  std::vector<Request> requests_;
  size_t finished_requests_ = 0;
  bool has_inline_data_ = false;
  bool has_posted_data_ = false;
  std::unique_ptr<std::byte[]> scratch_;
  Steps steps_;
};

}  // namespace halyard::mpi
