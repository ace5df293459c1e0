// Sharing the context, memory, streams and events with other libraries.
#include "device.hpp"
#include "memory.hpp"

namespace halyard::cuda {
namespace {

constexpr const char* descriptor_type = "cuda_fd";

Error unknown_type(const char* choices) {
  return {HY_UNSUPPORTED, fmt::format("the type must be {}", choices)};
}

bool is_descriptor(const hy_device* device, std::string_view type) {
  return device->interop.shared_types && type == descriptor_type;
}

bool is_stream(std::string_view type) {
  if (type != "CUstream" && type != "CUevent") {
    throw unknown_type("CUstream or CUevent");
  }
  return type == "CUstream";
}

// Sharing an event with a stream that is being captured would draw a queue into that capture.
CUstream not_capturing(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  check(cu.StreamIsCapturing(stream, &status), "look at the stream");
  if (status != CU_STREAM_CAPTURE_STATUS_NONE) {
    throw Error(HY_FAILED_PRECONDITION, "it is being captured into a graph");
  }
  return stream;
}

hy_status native_handle(hy_device* device, const char* name, uint32_t queue, uint64_t* handle) {
  return guarded([&] {
    if (const std::string_view type = name; type == "CUdevice") {
      *handle = device->context->device();
    } else if (type == "CUcontext") {
      *handle = reinterpret_cast<uintptr_t>(device->context->handle());
    } else if (type == "CUstream") {
      *handle = reinterpret_cast<uintptr_t>(device->queues[queue]->stream());
    } else {
      throw unknown_type("CUdevice, CUcontext or CUstream");
    }
  });
}

hy_status allocate_shared(hy_device* device, const char* type, uint64_t length, hy_memory* memory) {
  return device->run([&] {
    if (!is_descriptor(device, type)) {
      throw unknown_type("cuda_fd, on a GPU that has it");
    }
    *memory = give_to_core(allocate_shareable(*device->context, length));
  });
}

hy_status import_memory(hy_device* device, const char* type, uint64_t handle, uint64_t length,
                        hy_memory* memory) {
  return device->run([&] {
    if (is_descriptor(device, type)) {
      *memory = give_to_core(import_descriptor(*device->context, handle, length));
    } else if (std::string_view(type) != "CUdeviceptr") {
      throw unknown_type("CUdeviceptr or cuda_fd");
    } else if (auto block = borrow(*device->context, handle, length)) {
      *memory = give_to_core(std::move(block));
    } else {
      throw Error(HY_INVALID_ARGUMENT, fmt::format("CUDA does not know the pointer {:#x}", handle));
    }
  });
}

hy_status export_memory(hy_device* device, const char* type, hy_span span, uint64_t* handle,
                        uint64_t* offset) {
  return device->run([&] {
    if (is_descriptor(device, type)) {
      *handle = export_descriptor(block_of(span));
      *offset = span.offset;
    } else if (std::string_view(type) == "CUdeviceptr") {
      *handle = address_of(span);
      *offset = 0;
    } else {
      throw unknown_type("CUdeviceptr or cuda_fd");
    }
  });
}

// An event of our own captures the work, since the other library may go on using its handle.
hy_status import_sync(hy_device* device, const char* type, uint64_t handle, void** token) {
  return device->run([&] {
    auto* stream = reinterpret_cast<CUstream>(handle);
    Stream bridge;
    if (!is_stream(type)) {
      bridge = make_stream(*device->context);
      stream = bridge.get();
      check(cu.StreamWaitEvent(stream, reinterpret_cast<CUevent>(handle), 0), "wait for the event");
    }
    auto event = std::make_unique<Event>(make_event(*device->context));
    check(cu.EventRecord(event->get(), not_capturing(stream)), "record an event on the stream");
    *token = event.release();
  });
}

hy_status export_sync(hy_device* device, const char* type, const hy_timepoint* timepoints,
                      uint32_t count, uint64_t* handle) {
  return device->run([&] {
    const Stream bridge = is_stream(type) ? Stream() : make_stream(*device->context);
    CUstream stream = bridge ? bridge.get() : not_capturing(reinterpret_cast<CUstream>(*handle));
    for (const hy_timepoint& timepoint : std::span(timepoints, count)) {
      device->queues[timepoint.queue]->order_before(timepoint.serial, stream);
    }
    if (bridge) {
      check(cu.EventRecord(reinterpret_cast<CUevent>(*handle), bridge.get()), "record the event");
    }
  });
}

}  // namespace

hy_interop_extension make_interop_extension(const Context& context) {
  static constexpr const char* shared_types[] = {descriptor_type, nullptr};
  const bool has_descriptors =
      context.attribute(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED) != 0;
  return {.size = sizeof(hy_interop_extension),
          .native_handle = native_handle,
          .shared_types = has_descriptors ? shared_types : nullptr,
          .allocate_shared = allocate_shared,
          .import_memory = import_memory,
          .release_memory = free_block,
          .export_memory = export_memory,
          .import_sync = import_sync,
          .release_sync = [](hy_device*, void* token) { delete static_cast<Event*>(token); },
          .export_sync = export_sync};
}

}  // namespace halyard::cuda
