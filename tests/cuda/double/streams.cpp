// Streams, events and host functions.
#include "engine.hpp"

using namespace cuda_double;

namespace {

struct Event : Object {
  static constexpr const char* name = "event";
  const char* kind() const override { return name; }
  Mark mark;
  bool blocking_sync = false;
  int waiters = 0;
};

std::shared_ptr<Event> recorded_event(CUevent handle) {
  std::shared_ptr<Event> event = find_object<Event>(handle);
  check_sound(*event->context);
  if (!event->mark.stream) {
    refuse("record-first", CUDA_SUCCESS, "the event was never recorded, so it stands for no work");
  }
  return event;
}

CUresult create_stream(const char* function, CUstream* handle, unsigned flags) {
  return call(function, Needs::sound_context, [&](Call& call) {
    require(flags <= CU_STREAM_NON_BLOCKING, "a flag is unknown");
    auto stream = std::make_shared<Stream>();
    stream->blocking = flags == CU_STREAM_DEFAULT;
    state().statistics.blocking_streams += stream->blocking ? 1 : 0;
    *handle = add_object<CUstream_st>(stream, &call.context());
  });
}

}  // namespace

CUresult cuStreamCreate(CUstream* phStream, unsigned Flags) {
  return create_stream("cuStreamCreate", phStream, Flags);
}

// A priority is a hint, and any value is clamped.
CUresult cuStreamCreateWithPriority(CUstream* phStream, unsigned flags, int) {
  return create_stream("cuStreamCreateWithPriority", phStream, flags);
}

CUresult cuStreamDestroy(CUstream hStream) {
  return call("cuStreamDestroy", Needs::any_context, [&](Call& call) {
    const std::shared_ptr<Stream> stream = call.own<Stream>(hStream);
    stream->held = false;
    if (state().capturing == stream.get()) {
      state().capturing = nullptr;
    }
    remove_object(hStream);
    state().work_arrived.notify_one();
  });
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext* pctx) {
  return call("cuStreamGetCtx", Needs::sound_context, [&](Call& call) {
    const bool special = !hStream || hStream == CU_STREAM_LEGACY || hStream == CU_STREAM_PER_THREAD;
    *pctx = reinterpret_cast<CUcontext>(special ? &call.context()
                                                : find_object<Stream>(hStream)->context);
  });
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags) {
  return call("cuStreamWaitEvent", Needs::sound_context, [&](Call& call) {
    require(Flags == CU_EVENT_WAIT_DEFAULT, "flags are only for stream capture");
    enqueue(call, call.stream(hStream), {.after = {recorded_event(hEvent)->mark}});
  });
}

CUresult cuStreamQuery(CUstream hStream) {
  return call("cuStreamQuery", Needs::sound_context, [&](Call& call) {
    return call.stream(hStream)->pending.empty() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
  });
}

CUresult cuStreamSynchronize(CUstream hStream) {
  return call("cuStreamSynchronize", Needs::any_context, [&](Call& call) {
    const std::shared_ptr<Stream> stream = call.stream(hStream);
    const Mark mark{stream, stream->issued};
    call.wait_until([&] { return mark.reached(); });
  });
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus* captureStatus) {
  return call("cuStreamIsCapturing", Needs::sound_context, [&](Call& call) {
    const Stream* capturing = state().capturing;
    const std::shared_ptr<Stream> stream = call.stream(hStream);
    if (capturing && capturing->blocking && stream == capturing->context->null_stream) {
      return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    }
    *captureStatus =
        stream.get() == capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return call("cuThreadExchangeStreamCaptureMode", Needs::init,
              [&](Call&) { std::swap(*mode, this_thread().capture_mode); });
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void* userData) {
  return call("cuLaunchHostFunc", Needs::sound_context, [&](Call& call) {
    enqueue(call, call.stream(hStream), {.run = [=] { fn(userData); }, .on_host = true});
  });
}

CUresult cuEventCreate(CUevent* phEvent, unsigned Flags) {
  return call("cuEventCreate", Needs::sound_context, [&](Call& call) {
    require(Flags < 2 * CU_EVENT_INTERPROCESS, "a flag is unknown");
    require(!(Flags & CU_EVENT_INTERPROCESS) || (Flags & CU_EVENT_DISABLE_TIMING),
            "an interprocess event cannot keep time");
    auto event = std::make_shared<Event>();
    event->blocking_sync = (Flags & CU_EVENT_BLOCKING_SYNC) != 0;
    state().statistics.waking_events += event->blocking_sync ? 1 : 0;
    *phEvent = add_object<CUevent_st>(event, &call.context());
  });
}

CUresult cuEventDestroy(CUevent hEvent) {
  return call("cuEventDestroy", Needs::any_context, [&](Call& call) {
    if (call.own<Event>(hEvent)->waiters > 0) {
      report("live-handle", "another thread is inside cuEventSynchronize with this event");
    }
    remove_object(hEvent);
  });
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
  return call("cuEventRecord", Needs::sound_context, [&](Call& call) {
    const std::shared_ptr<Event> event = call.own<Event>(hEvent);
    event->mark = enqueue(call, call.stream(hStream), {});
  });
}

// The only one here for which cuda.h does not list CUDA_ERROR_INVALID_CONTEXT.
CUresult cuEventQuery(CUevent hEvent) {
  return call("cuEventQuery", Needs::init, [&](Call&) {
    return recorded_event(hEvent)->mark.reached() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
  });
}

CUresult cuEventSynchronize(CUevent hEvent) {
  return call("cuEventSynchronize", Needs::sound_context, [&](Call& call) {
    const std::shared_ptr<Event> event = recorded_event(hEvent);
    const Mark mark = event->mark;
    state().statistics.spinning_waits += event->blocking_sync ? 0 : 1;
    ++event->waiters;
    call.wait_until([&] { return mark.reached(); });
    --event->waiters;
    return event->context->fault;
  });
}
