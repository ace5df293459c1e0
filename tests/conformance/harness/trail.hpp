// A number on the device that shows which steps have run, how often and in what order.
#pragma once

#include "conformance/harness/contents.hpp"

namespace halyard::conformance {

// Each step makes the number `number * factor + digit`. A kernel does that where there are kernels.
// Elsewhere, copies push the digit onto a list, from which the host works the number out.
class Trail {
 public:
  enum class Means { best, copies };

  // Only the last `most_steps` are sure to count.
  explicit Trail(const Device& device, uint32_t factor = 10, uint32_t most_steps = 8,
                 Means means = Means::best);

  Status append(const Fence& wait, const Fence& signal, uint32_t digit) const;
  CommandRecorder& record(CommandRecorder& recorder, uint32_t digit) const;
  uint32_t number() const;

 private:
  Device device_;
  uint32_t factor_;
  Kernel affine_;  // or empty
  uint64_t cell_;
  Buffer buffer_;
  Buffer scratch_;
};

}  // namespace halyard::conformance
