// What the runtime does with the public Tensor, beyond its interface.
#pragma once

#include <atomic>

#include "formats/tensor/conversion.hpp"
#include "halyard/tensor.hpp"

namespace halyard::detail {

// What a tensor has if its bytes were not complete when it was made.
struct PendingTensor {
  Fence ready;
  // Reached once the TensorState's range is set, and its element and shape if they were unknown.
  Fence placed{};
  bool knows_element = true;
  bool knows_shape = true;
  // Set if the device is known before the tensor is placed. A tensor does not keep it open.
  std::weak_ptr<DeviceOwner> device{};
};

struct TensorState {
  TensorState(Range range, Element element, std::vector<uint64_t> shape)
      : range(std::move(range)), element(element), shape(std::move(shape)) {}

  // These three never change once the tensor is placed.
  Range range;
  Element element;
  std::vector<uint64_t> shape;
  std::unique_ptr<PendingTensor> pending;

  // A call may reuse a donated tensor's memory only if it has no reader and shares no bytes.
  mutable std::atomic<uint32_t> unfinished_readers = 0;
  mutable std::atomic<bool> shares_bytes = false;
  mutable std::atomic<bool> is_donated = false;
};

}  // namespace halyard::detail

namespace halyard::hal {

// What the compiler assumes of every binding.
inline constexpr uint64_t binding_alignment = 64;

// A buffer over the bytes themselves, if kernels can bind them there.
Result<Buffer> import_bindable(const Device& device, std::span<const std::byte> bytes,
                               const std::shared_ptr<const void>& owner);
// The same for bytes that never change, or an empty handle if a copy has to do, or does better.
Buffer import_constant(const Device& device, std::span<const std::byte> bytes,
                       const std::shared_ptr<const void>& owner);

// The range with its true length, if it lies in its buffer and kernels can bind it.
Result<Range> check_bindable(const Range& range);

// The start of a range that is known to lie in its buffer.
Result<Tensor> make_tensor(Range range, Element element, std::vector<uint64_t> shape);

// Whether one can stand for the other: integers and opaque types go by their width alone.
bool elements_fit(Element a, Element b);

using formats::type_name;

}  // namespace halyard::hal
