#include "context.hpp"

namespace halyard::cuda {

int attribute_of(CUdevice device, CUdevice_attribute attribute) {
  int value = 0;
  check(cu.DeviceGetAttribute(&value, attribute, device), "describe a GPU");
  return value;
}

Context::Context(int ordinal) : ordinal_(ordinal) {
  check(cu.DeviceGet(&device_, ordinal), "find the GPU");
  check(cu.DevicePrimaryCtxRetain(&handle_, device_), "open the GPU's context");
}

int Context::architecture() const {
  return 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

Event make_event(const Context& context, unsigned flags) {
  CUevent event = nullptr;
  check(cu.EventCreate(&event, CU_EVENT_DISABLE_TIMING | flags), "create an event");
  return {event, {&context}};
}

Stream make_stream(const Context& context, int priority) {
  CUstream stream = nullptr;
  check(cu.StreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, priority), "create a stream");
  return {stream, {&context}};
}

}  // namespace halyard::cuda
