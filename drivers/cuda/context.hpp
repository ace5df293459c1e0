// A GPU's primary context, which other libraries in the process share, and objects that live in it.
#pragma once

#include <memory>

#include "api.hpp"

namespace halyard::cuda {

int attribute_of(CUdevice device, CUdevice_attribute attribute);

class Context {
 public:
  explicit Context(int ordinal);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { cu.DevicePrimaryCtxRelease(device_); }

  int ordinal() const { return ordinal_; }
  CUdevice device() const { return device_; }
  CUcontext handle() const { return handle_; }
  int attribute(CUdevice_attribute attribute) const { return attribute_of(device_, attribute); }
  // 90 for sm_90.
  int architecture() const;

 private:
  int ordinal_;
  CUdevice device_ = 0;
  CUcontext handle_ = nullptr;
};

// Makes a context current, and leaves the thread as it found it. It also relaxes the thread's
// capture mode: while another library captures a graph, our calls would fail and spoil its capture.
class Current {
 public:
  explicit Current(const Context& context) : Current(context, std::nothrow) {
    check(pushed_, "enter the GPU's context");
  }
  Current(const Context& context, std::nothrow_t /*tag*/)
      : pushed_(cu.CtxPushCurrent(context.handle())) {
    relaxed_ = *this && cu.ThreadExchangeStreamCaptureMode(&mode_) == CUDA_SUCCESS;
  }
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;

  ~Current() {
    if (relaxed_) {
      cu.ThreadExchangeStreamCaptureMode(&mode_);
    }
    if (CUcontext popped = nullptr; *this) {
      cu.CtxPopCurrent(&popped);
    }
  }

  explicit operator bool() const { return pushed_ == CUDA_SUCCESS; }

 private:
  CUresult pushed_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool relaxed_ = false;
};

// Destroys a handle on any thread. That can fail only once the context or the process has gone.
template <class Handle, auto destroy>
struct Destroyer {
  const Context* context = nullptr;

  void operator()(Handle handle) const {
    if (const Current current(*context, std::nothrow); current) {
      (cu.*destroy)(handle);
    }
  }
};

template <class Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Handle, destroy>>;

using Event = Owned<CUevent, &Api::EventDestroy>;
using Stream = Owned<CUstream, &Api::StreamDestroy>;

// These, like all that takes a Context and is not a destructor, need it to be current.
Event make_event(const Context& context, unsigned flags = 0);
// CUDA clamps the priority, of which lower is more urgent.
Stream make_stream(const Context& context, int priority = 0);

}  // namespace halyard::cuda
