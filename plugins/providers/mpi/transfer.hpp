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

// As opposed to a send or a receive.
inline bool is_of_all(const hy_collective& collective) {
  return collective.kind < HY_COLLECTIVE_SEND;
}

// All channels share one communicator. Each end has two tags of its own. Another end gets them only
// once all that was sent to them has been received, so no message can be taken for another.
struct Address {
  int32_t world_rank;
  int32_t tag;      // for collectives of all ranks; sends have the next
  uint64_t serial;  // of the end among those of its process, and never reused
};

struct Group {
  MPI_Comm communicator;
  std::vector<Address> addresses;
  uint32_t rank = 0;
};

// Up to this, for all ranks together, the data of a collective does not wait for the headers.
inline constexpr size_t most_at_once = 8 << 10;

// Goes ahead of the data, so that ranks that disagree get an error and not wrong bytes.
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

// Apart from the constructor, it needs the job's lock.
class Transfer {
 public:
  // A send-receive is given as its two halves.
  Transfer(const Group& group, const hy_collective& collective, Steps (*algorithm)(Transfer&));
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { steps_.handle.destroy(); }

  // Takes at most one step. False if nothing has changed.
  bool advance();
  bool is_finished() const { return steps_.handle.done() && requests_.empty(); }
  uint32_t awaited_rank() const;
  // Withdraws what MPI lets it. False if MPI may still touch this object or the collective's bytes.
  bool withdraw();
  bool has_posted_data() const { return has_posted_data_; }

  // The rest is for algorithms.
  const hy_collective& collective() const { return collective_; }
  uint32_t rank() const { return group_.rank; }
  uint32_t count() const { return group_.addresses.size(); }
  // Headers come before all else, those sent first, and at most one for each peer. A collective of
  // all ranks can enclose its share of most_at_once, which saves a message.
  void send_header(uint32_t peer, std::span<const std::byte> enclosed = {});
  void expect_header(uint32_t peer);
  const std::byte* enclosed_by(uint32_t peer) const { return envelope_of(peer) + sizeof(Header); }
  void send(uint32_t peer, std::span<const std::byte> bytes);
  void receive(uint32_t peer, std::span<std::byte> bytes);
  // The same memory each time, of the length that was first asked for.
  std::byte* scratch(size_t length);

 private:
  struct Request {
    MPI_Request handle;
    uint32_t peer;
    bool receives;
    bool is_header = false;  // that it receives
  };

  int tag_of(uint32_t end) const;
  void post_send(uint32_t peer, const void* bytes, size_t length);
  void post_receive(uint32_t peer, void* bytes, size_t length);
  std::byte* envelope_of(uint32_t peer) const;
  void compare_header(uint32_t peer) const;

  const Group& group_;
  const hy_collective collective_;
  const Header header_;
  const size_t envelope_length_;
  // A header and what it encloses: from each rank, this one included, or from the one sender.
  const std::unique_ptr<std::byte[]> envelopes_;
  std::vector<Request> requests_;
  size_t finished_requests_ = 0;
  bool has_enclosed_ = false;
  bool has_posted_data_ = false;
  std::unique_ptr<std::byte[]> scratch_;
  Steps steps_;
};

}  // namespace halyard::mpi
