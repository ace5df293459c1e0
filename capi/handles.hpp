// What each opaque handle holds: a C++ object, and any description that C has asked for.
#pragma once

#include <optional>

#include "capi/structs.hpp"
#include "halyard/program.hpp"
#include "support/thread_spares.hpp"

struct halyard_driver_list {
  struct Driver {
    halyard_driver_info info;
    std::vector<halyard_device_info> devices;
  };

  static constexpr const char* noun = "the list";
  std::vector<halyard::DriverInfo> object;
  halyard::capi::Cached<std::vector<Driver>> drivers;
};

struct halyard_device {
  static constexpr const char* noun = "the device";
  halyard::Device object;
  halyard::capi::Cached<halyard_device_info> info;
};

struct halyard_queue {
  static constexpr const char* noun = "the queue";
  halyard::Queue object;
};

struct halyard_buffer {
  static constexpr const char* noun = "the buffer";
  halyard::Buffer object;
};

struct halyard_mapping {
  static constexpr const char* noun = "the mapping";
  halyard::Mapping object;
};

struct halyard_semaphore {
  static constexpr const char* noun = "the semaphore";
  halyard::Semaphore object;
};

struct halyard_fence {
  static constexpr const char* noun = "the fence";
  halyard::Fence object;
  halyard::capi::Cached<halyard::FenceDescriptor> descriptor;
};

struct halyard_executable {
  static constexpr const char* noun = "the executable";
  halyard::Executable object;
  halyard::capi::Cached<std::vector<halyard::Kernel>> kernels;
};

struct halyard_kernel {
  static constexpr const char* noun = "the kernel";
  halyard::Kernel object;
  halyard::capi::Cached<halyard_kernel_info> info;
};

struct halyard_recorder {
  std::optional<halyard::CommandRecorder> object;
  // The first mistake that never reached `object`. Nothing is recorded after it.
  halyard::Status mistake;
};

struct halyard_command_buffer {
  static constexpr const char* noun = "the command buffer";
  halyard::CommandBuffer object;
};

struct halyard_tensor final {
  static constexpr const char* noun = "the tensor";
  halyard::Tensor object;

  // Every call makes one for each result, so these avoid the heap.
  static void* operator new(size_t /*size*/) {
    return halyard::detail::SpareAllocator<halyard_tensor>().allocate(1);
  }
  static void operator delete(void* block) {
    halyard::detail::SpareAllocator<halyard_tensor>().deallocate(
        static_cast<halyard_tensor*>(block), 1);
  }
};

struct halyard_object {
  static constexpr const char* noun = "the list or object";
  halyard::Value object;
};

struct halyard_parameters {
  static constexpr const char* noun = "the set of parameters";
  halyard::Parameters object;
  halyard::capi::Cached<halyard_parameters_info> info;
  halyard::capi::Cached<std::vector<halyard::Parameter>> entries;
};

struct halyard_parameter {
  static constexpr const char* noun = "the parameter";
  halyard::Parameter object;
  halyard::capi::Cached<halyard_parameter_info> info;
};

struct halyard_module {
  static constexpr const char* noun = "the module";
  halyard::Module object;
  halyard::capi::Cached<std::vector<halyard::Signature>> signatures;
};

struct halyard_program {
  static constexpr const char* noun = "the program";
  halyard::Program object;
  halyard::capi::Cached<std::vector<halyard::Function>> functions;
};

struct halyard_function {
  static constexpr const char* noun = "the function";
  halyard::Function object;
};

struct halyard_signature {
  static constexpr const char* noun = "the signature";
  halyard::Signature object;
};

struct halyard_call {
  static constexpr const char* noun = "the call";
  halyard::Call object;
};

namespace halyard::capi {

// The C++ object of a handle that may not be null.
template <class Handle>
const auto& object_of(Handle* handle) {
  return need(handle, Handle::noun).object;
}

template <class Handle>
halyard_error* set_name(const char* function, Handle* handle, const char* name) {
  return guard(function, [&] { object_of(handle).set_name(text_of(name, "the name")); });
}

}  // namespace halyard::capi
