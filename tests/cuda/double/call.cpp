#include "call.hpp"

#include <algorithm>

#include "engine.hpp"

namespace cuda_double {
namespace {

// NVIDIA gives no list. These are the calls that allocate, free, load or wait.
bool is_unsafe_during_capture(std::string_view function) {
  constexpr std::string_view prefixes[] = {
      "cuMemAlloc",        "cuMemFree",           "cuMemHostAlloc",
      "cuMemHostRegister", "cuMemHostUnregister", "cuModuleLoad",
      "cuModuleUnload",    "cuEventQuery",        "cuStreamQuery"};
  return function.ends_with("Synchronize") ||
         std::ranges::any_of(prefixes, [&](auto prefix) { return function.starts_with(prefix); });
}

}  // namespace

Call::Call(const char* function) : function_(function) {
  this_thread().inside = true;
  this_thread().function = function;
  State& all = state();
  // In a child, the lock may belong to a thread that is gone.
  if (!all.forked) {
    all.contenders.fetch_add(1, std::memory_order_relaxed);
    lock_ = std::unique_lock(all.mutex);
    all.contenders.fetch_sub(1, std::memory_order_relaxed);
  }
}

Call::~Call() {
  this_thread().inside = false;
  this_thread().function = nullptr;
}

void Call::check(Needs needs) {
  State& all = state();
  if (all.forked) {
    refuse("no-fork", CUDA_ERROR_NOT_INITIALIZED, "the parent of this process had called cuInit");
  }
  ++all.calls[function_];
  ++this_thread().calls;
  if (this_thread().in_callback) {
    refuse("no-call-in-callback", CUDA_ERROR_NOT_PERMITTED, "it was called by a host function");
  }
  if (needs >= Needs::init && all.deinitialized) {
    throw Failure{CUDA_ERROR_DEINITIALIZED};
  }
  if (needs >= Needs::init && !all.initialized) {
    refuse("init-first", CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded");
  }
  Context* current = this_thread().current();
  if (needs >= Needs::any_context && (!current || current->references == 0)) {
    refuse("current-context", CUDA_ERROR_INVALID_CONTEXT,
           current ? "the current context was released" : "this thread has no current context");
  }
  if (needs == Needs::sound_context) {
    check_sound(*current);
  }
  if (all.capturing && this_thread().capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
      is_unsafe_during_capture(function_)) {
    refuse("capture-mode", CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
           "it spoils another thread's capture of a stream");
  }
  const auto injection = all.injections.find(std::string_view(function_));
  if (injection != all.injections.end() && --injection->second.calls_left == 0) {
    const CUresult error = injection->second.error;
    all.injections.erase(injection);
    if (is_sticky(error)) {
      fault_context(current ? *current : all.contexts[0], error);
    }
    throw Failure{error};
  }
}

void Call::check_owner(const Context* owner, const char* kind) const {
  if (owner != &context()) {
    refuse("current-context", CUDA_ERROR_INVALID_HANDLE,
           text("the %s belongs to device %d, but the context of device %d is current", kind,
                owner->device(), context().device()));
  }
}

std::shared_ptr<Stream> Call::stream(CUstream handle) const {
  if (!handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
    return context().null_stream;
  }
  std::shared_ptr<Stream> named = own<Stream>(handle);
  ++named->calls[function_];
  return named;
}

void Call::wait_until(const std::function<bool()>& done) {
  State& all = state();
  if (done()) {
    return;
  }
  ++all.blocked[function_];
  all.progressed.notify_all();
  all.progressed.wait(lock_, [&] { return done() || all.deinitialized; });
  --all.blocked[function_];
  if (all.deinitialized) {
    throw Failure{CUDA_ERROR_DEINITIALIZED};
  }
}

void Call::wait_for_context(const Context& context) {
  std::vector<Mark> marks;
  for (const auto& stream : state().busy_streams) {
    if (stream->context == &context) {
      marks.push_back({stream, stream->issued});
    }
  }
  wait_until([&] { return std::ranges::all_of(marks, &Mark::reached); });
}

void check_sound(const Context& context) {
  if (context.fault != CUDA_SUCCESS) {
    throw Failure{context.fault};
  }
}

}  // namespace cuda_double
