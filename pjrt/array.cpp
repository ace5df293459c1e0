#include "array.hpp"

#include <cstring>

namespace halyard::pjrt {
namespace {

bool is_reached(const Fence& fence) {
  const Result<bool> reached = fence.query();
  return reached.ok() && *reached;
}

Element element_of(const ArrayType& type) {
  if (!type.scalar->element) {
    fail(Code::unsupported, "a compiled program cannot take the type {}", type.scalar->name);
  }
  return *type.scalar->element;
}

Tensor wrap(const Range& range, const ArrayType& type, const Fence& ready = {}) {
  return *Tensor::wrap(range, element_of(type),
                       std::vector<uint64_t>(type.shape.begin(), type.shape.end()), ready);
}

}  // namespace

Array::Array(std::shared_ptr<Accelerator> device, ArrayType type, Bytes bytes, Fence ready)
    : device_(std::move(device)), type_(std::move(type)), ready_(std::move(ready)) {
  set_bytes(std::move(bytes));
}

Array::Array(std::shared_ptr<Accelerator> device, ArrayType type, Tensor tensor)
    : device_(std::move(device)),
      type_(std::move(type)),
      ready_(tensor.ready()),
      tensor_(std::move(tensor)) {}

Array::~Array() { set_bytes({}); }

ArrayPtr Array::upload(const std::shared_ptr<Accelerator>& device, const ArrayType& type,
                       const std::byte* bytes) {
  return std::make_shared<Array>(device, type,
                                 wrap(*device->opened().home.upload({bytes, type.length()}), type));
}

void Array::set_bytes(Bytes bytes) {
  device_->count_host_bytes(static_cast<int64_t>(type_.length()) *
                            ((bytes ? 1 : 0) - (bytes_ ? 1 : 0)));
  bytes_ = std::move(bytes);
}

void Array::fulfil(Bytes bytes) {
  const std::lock_guard lock(mutex_);
  set_bytes(std::move(bytes));
}

bool Array::is_at_hand() const {
  const std::lock_guard lock(mutex_);
  return bytes_ || (tensor_ && device_->opened().shares_host_memory && is_reached(ready_) &&
                    is_reached(tensor_.ready()));
}

Bytes Array::host_bytes() {
  std::unique_lock lock(mutex_);
  if (bytes_) {
    return bytes_;
  }
  const Tensor tensor = tensor_;
  const bool is_mapped = device_->opened().shares_host_memory && type_.length() >= large_length;
  tensor_is_shared_ |= is_mapped;
  lock.unlock();
  tensor.wait().check();
  if (is_mapped && tensor.range().buffer.fast_to_read()) {
    const Range& range = tensor.range();
    // The tensor is kept too, so that the runtime knows that its memory is still in use.
    const auto owner = std::make_shared<std::pair<Tensor, Mapping>>(
        tensor, *range.buffer.map(MapAccess::read, range.offset, range.length));
    return {owner, owner->second.bytes().data()};
  }
  Bytes bytes = allocate_bytes(type_.length());
  tensor.read(tensor.element(), {bytes.get(), type_.length()}).check();
  if (type_.length() < large_length) {
    fulfil(bytes);
  }
  return bytes;
}

void Array::read(std::byte* target) {
  std::unique_lock lock(mutex_);
  const Bytes bytes = bytes_;
  const Tensor tensor = tensor_;
  lock.unlock();
  if (bytes) {
    std::memcpy(target, bytes.get(), type_.length());
  } else {
    tensor.read(tensor.element(), {target, type_.length()}).check();
  }
}

Tensor Array::tensor() {
  std::unique_lock lock(mutex_);
  if (tensor_) {
    return tensor_;
  }
  const Bytes bytes = bytes_;
  lock.unlock();

  const Accelerator::Opened& opened = device_->opened();
  const size_t length = type_.length();
  const bool is_large = length >= large_length;
  Tensor made;
  bool moves = false;
  if (!bytes) {
    const Buffer buffer = *opened.home.allocate(length);
    const Fence written = Semaphore::create().at(1);
    made = wrap(buffer, type_, written);
    device_->run_on_host(ready_, written, [self = shared_from_this(), buffer, length] {
      buffer.write({self->host_bytes().get(), length}).check();
    });
  } else if (is_large && opened.shares_host_memory &&
             reinterpret_cast<uintptr_t>(bytes.get()) % 64 == 0) {
    made = wrap(*opened.home.import_host_memory({bytes.get(), length}, bytes), type_);
  } else {
    made = wrap(*opened.home.upload({bytes.get(), length}), type_);
    moves = is_large;
  }
  lock.lock();
  if (!tensor_) {
    tensor_ = made;
    if (moves) {
      set_bytes({});
    }
  }
  return tensor_;
}

Value Array::donate() {
  const Tensor own = tensor();
  const std::lock_guard lock(mutex_);
  return tensor_is_shared_ ? Value(own) : Value::donate(own);
}

ArrayPtr Array::follower(const std::shared_ptr<Accelerator>& device, const ArrayType& type) {
  if (is_at_hand()) {
    return std::make_shared<Array>(device, type, host_bytes());
  }
  auto other = std::make_shared<Array>(device, type, Bytes(), Semaphore::create().at(1));
  device_->run_on_host(ready_, other->ready_,
                       [self = shared_from_this(), other] { other->fulfil(self->host_bytes()); });
  return other;
}

ArrayPtr Array::reshaped(const ArrayType& type) {
  std::unique_lock lock(mutex_);
  const Tensor tensor = bytes_ || device_->opened().shares_host_memory ? Tensor() : tensor_;
  tensor_is_shared_ |= bool(tensor);
  lock.unlock();
  if (!tensor) {
    return follower(device_, type);
  }
  if (is_reached(tensor.placed())) {
    tensor.ready().query().status().check();
    auto view = std::make_shared<Array>(device_, type, wrap(tensor.range(), type, tensor.ready()));
    view->tensor_is_shared_ = true;
    return view;
  }
  // The tensor has no memory yet, and waiting for that would stall the caller.
  const Queue queue = device_->opened().home.queue();
  const Buffer buffer = *queue.device().allocate(type.length());
  const Fence done = Semaphore::create().at(1);
  device_->run_on_host(tensor.ready(), done, [queue, tensor, buffer] {
    const Fence copied = Semaphore::create().at(1);
    queue.copy({}, copied, tensor.range(), buffer).check();
    copied.wait().check();
  });
  return std::make_shared<Array>(device_, type, wrap(buffer, type, done));
}

ArrayPtr Array::copy_to(const std::shared_ptr<Accelerator>& device) {
  if (device == device_) {
    return shared_from_this();
  }
  if (type_.length() < large_length || !type_.scalar->element) {
    return follower(device, type_);
  }
  return std::make_shared<Array>(device, type_, *tensor().copy_to(device->opened().home));
}

}  // namespace halyard::pjrt
