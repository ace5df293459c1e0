// OpenCL 1.2, with owned objects and with errors as exceptions.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <halyard/driver.hpp>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

namespace opencl {

using halyard::plugin::Error;
using halyard::plugin::guarded;
using halyard::plugin::host;

template <auto release>
struct Release {
  void operator()(auto* object) const { release(object); }
};

template <class Handle, auto release>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release<release>>;

using Buffer = Owned<cl_mem, clReleaseMemObject>;
using CommandQueue = Owned<cl_command_queue, clReleaseCommandQueue>;
using Context = Owned<cl_context, clReleaseContext>;
using Event = Owned<cl_event, clReleaseEvent>;

inline bool is_exhaustion(cl_int code) {
  return code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_RESOURCES ||
         code == CL_OUT_OF_HOST_MEMORY;
}

// `action` completes "OpenCL cannot ...".
inline void check(cl_int code, const char* action) {
  if (code == CL_SUCCESS) {
    return;
  }
  const bool exhausted = is_exhaustion(code);
  throw Error(exhausted ? HY_OUT_OF_MEMORY : HY_INTERNAL,
              std::string("OpenCL cannot ") + action +
                  (exhausted ? ": memory or resources ran out" : "") + " (error " +
                  std::to_string(code) + ")");
}

// Calls a function whose last parameter receives the error code.
auto create(const char* action, auto function, auto... arguments) {
  cl_int code = CL_SUCCESS;
  const auto object = function(arguments..., &code);
  check(code, action);
  return object;
}

// These three call a clGet...Info function.
template <class T>
T value_of(auto function, auto... arguments) {
  T value{};
  check(function(arguments..., sizeof(value), &value, nullptr), "answer a query");
  return value;
}

template <class T>
std::vector<T> list_of(auto function, auto... arguments) {
  size_t size = 0;
  check(function(arguments..., 0, nullptr, &size), "answer a query");
  std::vector<T> values(size / sizeof(T));
  check(function(arguments..., size, values.data(), nullptr), "answer a query");
  return values;
}

std::string text_of(auto function, auto... arguments) {
  std::vector<char> text = list_of<char>(function, arguments...);
  text.push_back('\0');
  return text.data();
}

}  // namespace opencl
