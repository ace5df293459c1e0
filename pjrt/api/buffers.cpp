// Buffers, and their transfers to and from the host.
#include <algorithm>
#include <numeric>

#include "api/table.hpp"
#include "evaluator/strided_copy.hpp"

namespace halyard::pjrt {
namespace {

ArrayPtr unless_deleted(ArrayPtr array) {
  if (!array) {
    fail(Code::invalid_argument, "the array has been deleted or donated");
  }
  return array;
}

// The axes of a layout, from the slowest to the fastest.
Integers axis_order(const c::Buffer_MemoryLayout* layout, size_t rank) {
  if (layout == nullptr) {
    return other_axes(rank, {});
  }
  const c::Buffer_MemoryLayout_Tiled& tiled = layout->tiled;
  if (layout->type != c::Buffer_MemoryLayout_Type_Tiled || tiled.num_tiles != 0 ||
      tiled.minor_to_major_size != rank) {
    fail(Code::unsupported, "Halyard does not support a tiled or strided layout");
  }
  const std::span axes(tiled.minor_to_major, rank);
  return {axes.rbegin(), axes.rend()};
}

ArrayPtr array_from_host(const c::Client_BufferFromHostBuffer_Args& args) {
  const bool is_token = args.type == c::Buffer_Type_TOKEN;
  const ArrayType type =
      is_token ? ArrayType{scalar_named("i1"), {0}}
               : checked_type(scalar_of_pjrt(args.type), {args.dims, args.dims + args.num_dims});
  if (!is_token && !std::ranges::is_sorted(axis_order(args.device_layout, args.num_dims))) {
    fail(Code::unsupported, "Halyard keeps arrays only in row-major order");
  }
  const auto device = (args.memory ? args.memory->device : args.device)->shared_from_this();
  const Integers dense = strides_of(type);
  const Integers strides = args.num_byte_strides == 0
                               ? dense
                               : Integers(args.byte_strides, args.byte_strides + args.num_dims);
  // The caller may change its memory afterwards, so the bytes are always copied now.
  if (type.length() >= large_length && type.scalar->element && strides == dense) {
    return Array::upload(device, type, args.data);
  }
  Bytes bytes = allocate_bytes(type.length());
  StridedCopy(type, strides)(bytes.get(), args.data);
  extend_small_integers(*type.scalar, bytes.get(), type.count());
  return std::make_shared<Array>(device, type, std::move(bytes));
}

Fence copy_to_host(const ArrayPtr& array, const Integers& order, std::byte* target) {
  const auto copy = [array, order, target] {
    const ArrayType& type = array->type();
    if (std::ranges::is_sorted(order)) {
      array->read(target);
    } else {
      StridedCopy::transposing(type, order)(target, array->host_bytes().get());
    }
    if (type.scalar->bits < 8) {
      for (std::byte& element : std::span(target, type.count())) {
        element &= static_cast<std::byte>((1 << type.scalar->bits) - 1);
      }
    }
  };
  if (array->is_at_hand()) {
    copy();
    return {};
  }
  const Fence done = Semaphore::create().at(1);
  array->device()->run_on_host(array->ready(), done, copy);
  return done;
}

}  // namespace

ArrayPtr BufferHandle::get() const {
  const std::lock_guard lock(mutex_);
  return unless_deleted(array_);
}

ArrayPtr BufferHandle::take() {
  const std::lock_guard lock(mutex_);
  return unless_deleted(std::exchange(array_, {}));
}

void BufferHandle::reset(ArrayPtr array) {
  const std::lock_guard lock(mutex_);
  array_.swap(array);
}

bool BufferHandle::is_deleted() const {
  const std::lock_guard lock(mutex_);
  return !array_;
}

void define_buffer_functions(Table& table) {
  PJRT_FUNCTION(Client_BufferFromHostBuffer) {
    auto buffer = std::make_unique<BufferHandle>(array_from_host(args));
    args.done_with_host_buffer = new EventHandle();
    args.buffer = buffer.release();
  };
  PJRT_FUNCTION(Buffer_Destroy) { delete args.buffer; };
  PJRT_FUNCTION(Buffer_Delete) { args.buffer->reset(); };
  PJRT_FUNCTION(Buffer_IsDeleted) { args.is_deleted = args.buffer->is_deleted(); };
  PJRT_FUNCTION(Buffer_ElementType) { args.type = args.buffer->type.scalar->pjrt_code; };
  PJRT_FUNCTION(Buffer_Dimensions) {
    give_list(args.buffer->type.shape, args.dims, args.num_dims);
  };
  PJRT_FUNCTION(Buffer_UnpaddedDimensions) {
    give_list(args.buffer->type.shape, args.unpadded_dims, args.num_dims);
  };
  PJRT_FUNCTION(Buffer_DynamicDimensionIndices) {
    args.dynamic_dim_indices = nullptr;
    args.num_dynamic_dims = 0;
  };
  PJRT_FUNCTION(Buffer_OnDeviceSizeInBytes) {
    args.on_device_size_in_bytes = args.buffer->type.length();
  };
  PJRT_FUNCTION(Buffer_Device) { args.device = args.buffer->device.get(); };
  PJRT_FUNCTION(Buffer_Memory) { args.memory = args.buffer->device->memory; };
  // JAX would ask for the address of an array on the CPU before the array has one.
  PJRT_FUNCTION(Buffer_IsOnCpu) { args.is_on_cpu = false; };
  // An error from this function would abort the process, so the event carries it.
  PJRT_FUNCTION(Buffer_ReadyEvent) {
    Fence ready;
    if (const Status status = detail::guarded([&] {
          ready = args.buffer->get()->ready();
          return Status();
        });
        !status.ok()) {
      ready = Semaphore::create().at(1);
      ready.fail(status);
    }
    args.event = new EventHandle{std::move(ready)};
  };
  PJRT_FUNCTION(Buffer_CopyToDevice) {
    args.dst_buffer =
        new BufferHandle(args.buffer->get()->copy_to(args.dst_device->shared_from_this()));
  };
  PJRT_FUNCTION(Buffer_CopyToMemory) {
    args.dst_buffer =
        new BufferHandle(args.buffer->get()->copy_to(args.dst_memory->device->shared_from_this()));
  };
  PJRT_FUNCTION(Buffer_ToHostBuffer) {
    const ArrayType& type = args.src->type;
    if (args.dst == nullptr) {
      args.dst_size = type.length();
      return;
    }
    if (args.dst_size < type.length()) {
      fail(Code::invalid_argument, "{} does not fit in {} bytes", type.text(), args.dst_size);
    }
    auto event = std::make_unique<EventHandle>();
    event->fence =
        copy_to_host(args.src->get(), axis_order(args.host_layout, type.shape.size()), args.dst);
    args.event = event.release();
  };
}

}  // namespace halyard::pjrt
