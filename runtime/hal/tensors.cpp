#include "hal/tensors.hpp"

#include <algorithm>
#include <bit>

#include "hal/access.hpp"
#include "hal/pending_tensors.hpp"
#include "support/text.hpp"
#include "support/thread_spares.hpp"

namespace halyard {
namespace hal {
namespace {

using formats::bits_of;
using formats::is_integer;
using formats::kind_number_of;

// As the compiler stores them: 1, 2 and 4 bits are packed, and other widths round up to a power of
// two bytes.
uint32_t stored_bits(Element element) {
  const uint32_t bits = bits_of(element);
  return (bits & (bits - 1)) == 0 ? bits : std::max(std::bit_ceil(bits), 8U);
}

Result<uint64_t> byte_size(Element element, std::span<const uint64_t> shape) {
  if (shape.size() > formats::TensorType::max_rank) {
    return invalid("the shape has {} dimensions, and the limit is {}", shape.size(),
                   formats::TensorType::max_rank);
  }
  int64_t bits = stored_bits(element);
  for (const uint64_t extent : shape) {
    if (__builtin_mul_overflow(bits, extent, &bits)) {
      return invalid("{} is past the limit of 2^60 bytes", type_name(element, shape));
    }
  }
  return (static_cast<uint64_t>(bits) + 7) / 8;
}

Status wrong_size(Element element, std::span<const uint64_t> shape, uint64_t size, uint64_t given) {
  return invalid("{} takes {}, but was given {}", type_name(element, shape), counted(size, "byte"),
                 given);
}

}  // namespace

Result<Buffer> import_bindable(const Device& device, std::span<const std::byte> bytes,
                               const std::shared_ptr<const void>& owner) {
  if (reinterpret_cast<uintptr_t>(bytes.data()) % binding_alignment != 0) {
    return invalid("bytes that are not aligned to {} cannot be imported", binding_alignment);
  }
  return device.import_host_memory({const_cast<std::byte*>(bytes.data()), bytes.size()},
                                   std::const_pointer_cast<void>(owner));
}

Buffer import_constant(const Device& device, std::span<const std::byte> bytes,
                       const std::shared_ptr<const void>& owner) {
  // A discrete device would fetch the bytes over its bus for every kernel. Other GPUs have few
  // imports to spend.
  const DeviceKind kind = device.info().kind;
  if (kind == DeviceKind::discrete || (kind != DeviceKind::cpu && bytes.size() < 1 << 20)) {
    return {};
  }
  if (reinterpret_cast<uintptr_t>(bytes.data()) % binding_alignment != 0) {
    return {};
  }
  const Result<Buffer> imported = device.import_constant_memory(bytes, owner);
  return imported.ok() ? *imported : Buffer();
}

Result<Range> check_bindable(const Range& range) {
  if (!range.buffer) {
    return detail::empty_handle("Buffer");
  }
  const uint64_t size = range.buffer.size();
  if (range.offset > size || (range.length != whole && range.length > size - range.offset)) {
    return Status(Code::out_of_range,
                  fmt::format("the range reaches outside its buffer of {} bytes", size));
  }
  if (range.offset % binding_alignment != 0) {
    return invalid("the offset {} is not a multiple of {}, as compiled kernels need", range.offset,
                   binding_alignment);
  }
  const void* const imported = range.buffer.imported_address();
  if (size > 0 && reinterpret_cast<uintptr_t>(imported) % binding_alignment != 0) {
    return invalid(
        "the address of the imported memory is not a multiple of {}, as compiled kernels need; "
        "align it, or upload a copy",
        binding_alignment);
  }
  return Range(range.buffer, range.offset, std::min(range.length, size - range.offset));
}

Result<Tensor> make_tensor(Range range, Element element, std::vector<uint64_t> shape) {
  HALYARD_ASSIGN(const uint64_t size, byte_size(element, shape));
  if (size > range.length) {
    return wrong_size(element, shape, size, range.length);
  }
  range.length = size;
  return detail::RuntimeAccess::wrap<Tensor, const detail::TensorState>(
      detail::make_shared_from_spares<detail::TensorState>(std::move(range), element,
                                                           std::move(shape)));
}

bool elements_fit(Element a, Element b) {
  const bool loose =
      kind_number_of(a) == 0 || kind_number_of(b) == 0 || (is_integer(a) && is_integer(b));
  return loose ? bits_of(a) == bits_of(b) : a == b;
}

}  // namespace hal

using detail::RuntimeAccess;

Result<Tensor> Tensor::upload(const Device& device, Element element, List<uint64_t> shape,
                              std::span<const std::byte> bytes) try {
  HALYARD_ASSIGN(const uint64_t size, hal::byte_size(element, shape));
  if (size != bytes.size()) {
    return hal::wrong_size(element, shape, size, bytes.size());
  }
  HALYARD_ASSIGN(const Buffer buffer, device.upload(bytes));
  return wrap(buffer, element, shape);
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Result<Tensor> Tensor::wrap(const Range& range, Element element, List<uint64_t> shape,
                            const Fence& ready) try {
  HALYARD_ASSIGN(Range checked, hal::check_bindable(range));
  HALYARD_ASSIGN(Tensor tensor,
                 hal::make_tensor(std::move(checked), element, {shape.begin(), shape.end()}));
  return ready.empty() ? tensor : hal::with_fence(tensor, ready);
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Element Tensor::element() const {
  const detail::TensorState* state = RuntimeAccess::state(*this).get();
  const bool known = state != nullptr && (!state->pending || state->pending->knows_element ||
                                          state->pending->placed.wait().ok());
  return known ? state->element : Element();
}

std::span<const uint64_t> Tensor::shape() const {
  const detail::TensorState* state = RuntimeAccess::state(*this).get();
  const bool known = state != nullptr && (!state->pending || state->pending->knows_shape ||
                                          state->pending->placed.wait().ok());
  return known ? state->shape : std::span<const uint64_t>();
}

const Range& Tensor::range() const {
  const detail::TensorState* state = RuntimeAccess::state(*this).get();
  if (state != nullptr && !state->is_donated.load(std::memory_order_relaxed) &&
      (!state->pending || state->pending->placed.wait().ok())) [[likely]] {
    return state->range;
  }
  static const Range none({}, 0, 0);
  return none;
}

Device Tensor::device() const {
  const detail::TensorState* state = RuntimeAccess::state(*this).get();
  if (auto known = state != nullptr && state->pending ? state->pending->device.lock() : nullptr) {
    return RuntimeAccess::wrap<Device>(std::move(known));
  }
  return state != nullptr && placed().wait().ok() ? state->range.buffer.device() : Device();
}

Status Tensor::read(Element wanted, std::span<std::byte> target) const try {
  HALYARD_TRY(wait());
  if (!hal::elements_fit(element(), wanted)) {
    return invalid("a tensor of {} cannot be read as {}", hal::type_name(element(), shape()),
                   formats::element_name(wanted));
  }
  if (target.size() != range().length) {
    return hal::wrong_size(element(), shape(), range().length, target.size());
  }
  return range().buffer.read(target, range().offset);
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

}  // namespace halyard
