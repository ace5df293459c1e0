#pragma once

#include <utility>

namespace halyard::detail {

class Operation;

// A counted reference, which keeps an operation's memory valid. It does not keep the operation from
// finishing, and after that the operation's device may be gone. See Operation::Pin.
template <class T = Operation>
class Ref {
 public:
  Ref() = default;
  explicit Ref(T& operation) : operation_(&operation) { operation.retain(); }
  Ref(Ref&& other) noexcept : operation_(std::exchange(other.operation_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(operation_, other.operation_);
    return *this;
  }
  ~Ref() {
    if (operation_) {
      operation_->release();
    }
  }

  explicit operator bool() const { return operation_ != nullptr; }
  T* operator->() const { return operation_; }
  T& operator*() const { return *operation_; }

 private:
  T* operation_ = nullptr;
};

}  // namespace halyard::detail
