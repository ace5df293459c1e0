// Fails each host allocation of some calls in turn. Nothing may abort, hang or throw, a success
// must have the right result, and the device must work again afterwards.
#pragma once

#include "core/shortage/shortage.hpp"

namespace halyard::testing {

// What a trial makes before allocations start to fail.
struct Bench {
  explicit Bench(const char* uri) : device(open_device(uri).value()) {}

  Status finish(uint64_t step, const Status& submitted) const {
    HALYARD_TRY(submitted);
    return steps.wait(step);
  }

  Status expect_word(uint32_t expected) const {
    uint32_t word = 0;
    HALYARD_TRY(buffer.read(std::as_writable_bytes(std::span(&word, 1))));
    return word == expected ? Status() : wrong_result;
  }

  Device device;
  Queue queue = device.queue();
  Buffer buffer = device.allocate(256 << 10).value();
  Semaphore steps = Semaphore::create();
  Status wrong_result = {Code::internal, "the result is wrong"};
};

using Trial = std::function<Status()>;

// `prepare` runs with memory to spare, and the trial that it returns without. In the first round
// one allocation fails, and the same device must go on. In the second, so do all later ones, until
// the device has closed.
void sweep(const std::function<Trial(Bench&)>& prepare, const char* uri = "local-task",
           int64_t stride = 1);

}  // namespace halyard::testing
