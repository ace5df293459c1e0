// What unfinished operations mean for the memory that they use. Each answer comes from a walk over
// the operations, so that submitting and finishing them need keep no accounts.
//
// All of these need an open cascade.
#pragma once

#include <vector>

#include "memory/storage.hpp"
#include "schedule/scheduler.hpp"

namespace halyard::detail {

// These walks take host memory, and a step of a cascade has no caller to throw to. So this gives
// the fallback if the question runs out of memory.
template <class Answer, class Question>
Answer answer_or(Answer fallback, const Question& question) {
  try {
    return question();
  } catch (const std::bad_alloc&) {
    return fallback;
  }
}

// With this many frees on the device, an allocation waits for one rather than grow the pool. Fewer
// would tie independent streams of work together; no bound would let a deep pipeline take it all.
inline constexpr size_t max_unclaimed_frees = 8;

// Buffers whose handles have all gone, and whose last users will finish. Freed ones count too, once
// there are more than `max_unclaimed_frees` whose storage no allocation could take over.
struct DroppedBuffers {
  uint64_t bytes = 0;
  size_t last_users = 0;  // the count of operations whose end releases some of them
  Ref<> first_user;       // the oldest of those
  Ref<> middle_user;      // the one with which half of the bytes have gone
};

enum class BufferSource { queue, device, either };  // Queue::allocate or Device::allocate

// Looks at the operations before the allocation, or at all of them if that is null.
DroppedBuffers find_dropped_buffers(Scheduler& scheduler, const Operation* allocation,
                                    BufferSource source);

// Whether every other holder of the storage is an operation that `free` follows on the device.
// The free has been handed over, and has taken the storage from its buffer.
bool follows_all_users(const Operation& free, const std::shared_ptr<Storage>& storage);

// The work that one allocation waits for in a full pool, as any of it may hold a buffer's last
// reference. Later work does not count, so that a busy device cannot put off the answer for ever.
class EarlierWork {
 public:
  explicit EarlierWork(LiveOperations& live) : live_(live) {}

  // Whether some of that work is unfinished, and needs nothing from outside the core to finish.
  bool is_running();
  // Call this for the next allocation in line. The known work stays, as it usually gives the
  // answer.
  void renew() { complete_ = false; }
  void clear() {
    operations_.clear();
    renew();
  }

 private:
  bool any_will_finish();

  LiveOperations& live_;
  std::vector<Ref<>> operations_;  // the oldest last
  bool complete_ = false;  // the list has all that was submitted before the allocation asked
};

}  // namespace halyard::detail
