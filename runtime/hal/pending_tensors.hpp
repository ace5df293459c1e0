// Tensors whose bytes, or even whose buffers, are still to come.
#pragma once

#include "hal/access.hpp"
#include "hal/tensors.hpp"
#include "support/thread_spares.hpp"

namespace halyard::hal {

// The tensor must not be empty.
inline const detail::TensorState& state_of(const Tensor& tensor) {
  return *detail::RuntimeAccess::state(tensor);
}

// Refuses an empty handle, or a tensor that was donated.
Status check_usable(const Tensor& tensor);

// A new tensor over the bytes of one that is placed. It has no fence, and is not donated.
Result<Tensor> plain_view_of(const Tensor& tensor);
// The same with a fence. The tensor must have a buffer.
Tensor with_fence(const Tensor& tensor, const Fence& ready);

// The producer's side of a tensor that is handed out before it is placed.
class TensorPromise {
 public:
  TensorPromise() = default;
  // `element` and `shape` count only if `pending` says that they are known.
  TensorPromise(detail::PendingTensor pending, Element element, std::vector<uint64_t> shape);

  explicit operator bool() const { return state_ != nullptr; }
  Tensor tensor() const;
  // Puts the tensor over the bytes of `actual`. Call this before signalling `placed`.
  void place(const Tensor& actual) const;

 private:
  std::shared_ptr<detail::TensorState> state_;
};

// While this lives, a call that is given one of these tensors as a donation leaves its bytes alone.
// It keeps no tensor's memory in use.
class TensorReaders {
 public:
  TensorReaders() = default;
  TensorReaders(const TensorReaders&) = delete;
  TensorReaders& operator=(const TensorReaders&) = delete;
  ~TensorReaders();

  void add(const Tensor& tensor);

 private:
  using WeakTensor = std::weak_ptr<const detail::TensorState>;
  std::vector<WeakTensor, detail::SpareAllocator<WeakTensor>> tensors_;
};

}  // namespace halyard::hal
