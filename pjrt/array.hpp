// The value of one of JAX's arrays. It is in host memory if the evaluator made it, and in a tensor
// if a compiled program did. It crosses over when the other one needs it.
#pragma once

#include "accelerator.hpp"

namespace halyard::pjrt {

class Array;
using ArrayPtr = std::shared_ptr<Array>;

// Any thread may use it. No function waits for the value, except where it says so.
class Array : public std::enable_shared_from_this<Array> {
 public:
  // With a fence, the bytes come later, through `fulfil`.
  Array(std::shared_ptr<Accelerator> device, ArrayType type, Bytes bytes, Fence ready = {});
  Array(std::shared_ptr<Accelerator> device, ArrayType type, Tensor tensor);
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array();

  static ArrayPtr upload(const std::shared_ptr<Accelerator>& device, const ArrayType& type,
                         const std::byte* bytes);

  const std::shared_ptr<Accelerator>& device() const { return device_; }
  const ArrayType& type() const { return type_; }
  const Fence& ready() const { return ready_; }
  // Whether `host_bytes` would neither wait nor transfer anything.
  bool is_at_hand() const;

  // Call this once, before the fence is signalled.
  void fulfil(Bytes bytes);

  // These two need `ready` to have been reached, and wait for a transfer.
  Bytes host_bytes();
  void read(std::byte* target);

  Tensor tensor();
  // The input of a call, for an array that nothing will use again.
  Value donate();

  ArrayPtr reshaped(const ArrayType& type);
  ArrayPtr copy_to(const std::shared_ptr<Accelerator>& device);

 private:
  // A new array in host memory, which gets this one's bytes when they are ready.
  ArrayPtr follower(const std::shared_ptr<Accelerator>& device, const ArrayType& type);
  void set_bytes(Bytes bytes);

  const std::shared_ptr<Accelerator> device_;
  const ArrayType type_;
  const Fence ready_;
  mutable std::mutex mutex_;
  Bytes bytes_;
  Tensor tensor_;
  bool tensor_is_shared_ = false;  // with another array, so no call may write to it
};

}  // namespace halyard::pjrt
