// Tensors.
#include "capi/values.hpp"

using namespace halyard;
using namespace halyard::capi;

namespace {

// The C++ accessors give an empty answer if the tensor's call failed. C gets the failure instead.
Status placing_failure(const Tensor& tensor) { return tensor.placed().query().status(); }

}  // namespace

HALYARD_API halyard_error* halyard_tensor_upload(halyard_device* device, halyard_element element,
                                                 const uint64_t* shape, uint32_t rank,
                                                 const void* bytes, uint64_t length,
                                                 halyard_tensor** tensor) {
  return give(__func__, tensor, [&] {
    return Tensor::upload(object_of(device), static_cast<Element>(element),
                          array_of(shape, rank, "the shape"), bytes_of(bytes, length));
  });
}

HALYARD_API halyard_error* halyard_tensor_wrap(const halyard_range* range, halyard_element element,
                                               const uint64_t* shape, uint32_t rank,
                                               halyard_fence* ready, halyard_tensor** tensor) {
  return give(__func__, tensor, [&] {
    return Tensor::wrap(range_of(range, "the range"), static_cast<Element>(element),
                        array_of(shape, rank, "the shape"), fence_or_none(ready));
  });
}

HALYARD_API halyard_error* halyard_tensor_copy_to(halyard_tensor* tensor, halyard_device* device,
                                                  halyard_tensor** copy) {
  return give(__func__, copy, [&] { return object_of(tensor).copy_to(object_of(device)); });
}

HALYARD_API halyard_error* halyard_tensor_get_info(halyard_tensor* tensor,
                                                   halyard_tensor_info* info) {
  return guard(__func__, [&]() -> Status {
    const Tensor& source = object_of(tensor);
    const std::span shape = source.shape();
    const auto element = static_cast<halyard_element>(source.element());
    HALYARD_TRY(placing_failure(source));
    write_struct(info, {.element = element, .shape = shape.data(), .rank = count_of(shape)},
                 "halyard_tensor_info");
    return {};
  });
}

HALYARD_API halyard_error* halyard_tensor_has_shape(halyard_tensor* tensor, bool* known) {
  return answer(__func__, known, [&] { return object_of(tensor).has_shape(); });
}

HALYARD_API halyard_error* halyard_tensor_get_device(halyard_tensor* tensor,
                                                     halyard_device** device) {
  return give(__func__, device, [&]() -> Result<Device> {
    Device found = object_of(tensor).device();
    HALYARD_TRY(placing_failure(tensor->object));
    return found;
  });
}

HALYARD_API halyard_error* halyard_tensor_get_range(halyard_tensor* tensor, halyard_range* range) {
  return guard(__func__, [&]() -> Status {
    halyard_range& place = need(range, "the place for the range") = {};
    const Range& bytes = object_of(tensor).range();
    if (!bytes.buffer) {
      HALYARD_TRY(tensor->object.wait());  // says why there is none
    }
    place = new_range(bytes);
    return {};
  });
}

HALYARD_API halyard_error* halyard_tensor_get_ready_fence(halyard_tensor* tensor,
                                                          halyard_fence** fence) {
  return give(__func__, fence, [&] { return object_of(tensor).ready(); });
}

HALYARD_API halyard_error* halyard_tensor_get_placed_fence(halyard_tensor* tensor,
                                                           halyard_fence** fence) {
  return give(__func__, fence, [&] { return object_of(tensor).placed(); });
}

HALYARD_API halyard_error* halyard_tensor_wait(halyard_tensor* tensor, int64_t timeout) {
  return guard(__func__, [&] { return object_of(tensor).wait(deadline_of(timeout)); });
}

HALYARD_API halyard_error* halyard_tensor_read(halyard_tensor* tensor, halyard_element element,
                                               void* target, uint64_t length) {
  return guard(__func__, [&] {
    return object_of(tensor).read(static_cast<Element>(element), bytes_of(target, length));
  });
}

HALYARD_API void halyard_tensor_release(halyard_tensor* tensor) { delete tensor; }
