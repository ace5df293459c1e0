#include "hal/pending_tensors.hpp"

#include "support/text.hpp"

namespace halyard {
namespace hal {
namespace {

using detail::PendingTensor;
using detail::TensorState;

Status check_has_buffer(const Tensor& tensor) {
  return state_of(tensor).range.buffer
             ? Status()
             : invalid("the tensor stands for a result that turned out not to be a tensor");
}

// Queues a copy of a placed tensor, and signals `copied` once that is complete.
Result<Tensor> queue_copy(const Tensor& source, const Device& device, const Fence& copied) {
  HALYARD_TRY(check_has_buffer(source));
  const TensorState& state = state_of(source);
  const Fence allocated = Semaphore::create().at(1);
  HALYARD_ASSIGN(const Buffer target,
                 device.queue().allocate(source.ready(), allocated, state.range.length));
  HALYARD_ASSIGN(Tensor copy,
                 make_tensor(target.range(0, state.range.length), state.element, state.shape));
  HALYARD_TRY(device.queue().copy(allocated, copied, state.range, copy.range()));
  return copy;
}

Tensor copy_once_placed(const Tensor& source, const Device& device, const Fence& copied) {
  const TensorState& state = state_of(source);
  const PendingTensor& known = *state.pending;
  const Fence placed = Semaphore::create().at(1);
  const TensorPromise promise(
      {copied, placed, known.knows_element, known.knows_shape, detail::Access::state(device)},
      known.knows_element ? state.element : Element(),
      known.knows_shape ? state.shape : std::vector<uint64_t>());
  known.placed.on_done([source, device, copied, placed, promise](const Status& waited) {
    const Status queued = detail::guarded([&]() -> Status {
      HALYARD_TRY(waited);
      HALYARD_ASSIGN(const Tensor copy, queue_copy(source, device, copied));
      promise.place(copy);
      return placed.signal();
    });
    if (!queued.ok()) {
      placed.fail(queued);
      copied.fail(queued);
    }
  });
  return promise.tensor();
}

Result<Tensor> start_tensor_copy(const Tensor& source, const Device& device) {
  HALYARD_TRY(check_usable(source));
  if (!device) {
    return detail::empty_handle("Device");
  }
  const Fence copied = Semaphore::create().at(1);
  const auto readers = std::make_shared<TensorReaders>();
  readers->add(source);
  // Closing the device would cancel the copy.
  copied.on_done([readers, device](const Status& /*outcome*/) {});
  Result<Tensor> copy = detail::guarded("the copy", [&]() -> Result<Tensor> {
    if (const Result<bool> placed = source.placed().query(); !placed.ok() || !*placed) {
      return copy_once_placed(source, device, copied);
    }
    HALYARD_ASSIGN(const Tensor target, queue_copy(source, device, copied));
    return with_fence(target, copied);
  });
  if (!copy.ok()) {
    copied.fail(copy.status());
  }
  return copy;
}

}  // namespace

Status check_usable(const Tensor& tensor) {
  if (!tensor) {
    return detail::empty_handle("Tensor");
  }
  if (tensor.is_donated()) {
    return detail::error(Code::failed_precondition,
                         "the tensor was donated to a call, which may have reused its memory; use "
                         "that call's result, or do not donate the tensor");
  }
  return {};
}

Result<Tensor> plain_view_of(const Tensor& tensor) {
  HALYARD_TRY(check_has_buffer(tensor));
  const TensorState& state = state_of(tensor);
  return make_tensor(state.range, state.element, state.shape);
}

Tensor with_fence(const Tensor& tensor, const Fence& ready) {
  const TensorState& state = state_of(tensor);
  const TensorPromise promise({ready}, state.element, state.shape);
  promise.place(tensor);
  return promise.tensor();
}

TensorPromise::TensorPromise(PendingTensor pending, Element element, std::vector<uint64_t> shape)
    : state_(detail::make_shared_from_spares<TensorState>(Range({}, 0, 0), element,
                                                          std::move(shape))) {
  state_->pending = std::make_unique<PendingTensor>(std::move(pending));
}

Tensor TensorPromise::tensor() const {
  return detail::RuntimeAccess::wrap<Tensor, const TensorState>(state_);
}

// Other threads may be reading whatever was known before.
void TensorPromise::place(const Tensor& actual) const {
  const TensorState& source = state_of(actual);
  state_->range = source.range;
  if (!state_->pending->knows_element) {
    state_->element = source.element;
  }
  if (!state_->pending->knows_shape) {
    state_->shape = source.shape;
  }
  if (source.shares_bytes) {
    state_->shares_bytes = true;
  }
}

TensorReaders::~TensorReaders() {
  for (const auto& each : tensors_) {
    if (const auto state = each.lock()) {
      --state->unfinished_readers;
    }
  }
}

void TensorReaders::add(const Tensor& tensor) {
  tensors_.emplace_back(detail::RuntimeAccess::state(tensor));
  ++state_of(tensor).unfinished_readers;
}

}  // namespace hal

Fence Tensor::placed() const {
  return *this && hal::state_of(*this).pending ? hal::state_of(*this).pending->placed : Fence();
}

Fence Tensor::ready() const {
  if (!*this || !hal::state_of(*this).pending) {
    return {};
  }
  Fence ready = hal::state_of(*this).pending->ready;
  ready.extend(placed());
  return ready;
}

bool Tensor::has_shape() const {
  const detail::PendingTensor* pending = *this ? hal::state_of(*this).pending.get() : nullptr;
  if (pending == nullptr || pending->knows_shape) {
    return true;
  }
  const Result<bool> reached = pending->placed.query();
  return reached.ok() && *reached;
}

bool Tensor::is_donated() const { return *this && hal::state_of(*this).is_donated; }

Status Tensor::wait(Deadline deadline) const try {
  HALYARD_TRY(hal::check_usable(*this));
  if (const auto& pending = hal::state_of(*this).pending) {
    HALYARD_TRY(pending->placed.wait(deadline));
    HALYARD_TRY(pending->ready.wait(deadline));
  }
  return hal::check_has_buffer(*this);
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Result<Tensor> Tensor::copy_to(const Device& device) const {
  return detail::guarded("the copy", [&] { return hal::start_tensor_copy(*this, device); });
}

}  // namespace halyard
