// The state of the whole double. One lock guards all of it, and the device works under that lock.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "control.hpp"

namespace cuda_double {

struct Context;
struct Stream;
struct Module;

// What a handle names. Handles are never reused, so a stale one is always noticed.
struct Object {
  virtual ~Object() = default;
  virtual const char* kind() const = 0;
  Context* context = nullptr;
};

// The first `count` pieces of work of a stream.
struct Mark {
  std::shared_ptr<Stream> stream;
  uint64_t count = 0;
  bool reached() const;
};

struct Work {
  std::vector<Mark> after;
  std::function<void()> run;
  bool on_host = false;
  std::vector<CUdeviceptr> addresses;  // that it may use
  std::vector<const Module*> modules;
  CUdeviceptr workspace = 0;  // of cuBLAS, which only one piece of work may use at a time
};

struct Stream : Object {
  static constexpr const char* name = "stream";
  const char* kind() const override { return name; }
  std::deque<Work> pending;
  uint64_t issued = 0;
  uint64_t finished = 0;
  std::map<std::string_view, uint64_t> calls;
  bool blocking = false;  // it synchronises with the null stream
  bool held = false;
  std::optional<std::vector<Work>> captured;  // while its own client captures it
};

inline bool Mark::reached() const { return !stream || stream->finished >= count; }

// A device's primary context, which is the only kind.
struct Context {
  int references = 0;
  CUresult fault = CUDA_SUCCESS;
  uint64_t memory_used = 0;
  std::shared_ptr<Stream> null_stream;
  int device() const;
};

struct Injection {
  uint64_t calls_left;
  CUresult error;
};

struct State {
  static constexpr int max_devices = 4;

  std::mutex mutex;
  std::atomic<int> contenders = 0;  // threads that are waiting for the lock
  std::condition_variable work_arrived;
  std::condition_variable progressed;

  Settings settings;
  std::string record_file;
  bool initialized = false;
  bool deinitialized = false;
  bool forked = false;
  const Stream* capturing = nullptr;

  std::array<Context, max_devices> contexts;
  std::map<uintptr_t, std::shared_ptr<Object>> objects;
  uintptr_t last_handle = 0x1000;
  std::vector<std::shared_ptr<Stream>> busy_streams;
  uint64_t pinned_used = 0;
  uint64_t random_state = 1;

  std::map<std::string_view, uint64_t> calls;
  std::map<std::string_view, int> blocked;
  std::map<std::string, Injection, std::less<>> injections;
  Statistics statistics;
  std::vector<LaunchRecord> launches;
  bool catches_rules = false;
  std::vector<std::string> broken_rules;

  uint64_t random_below(uint64_t bound);
};

// Never destroyed, since calls may come from static destructors.
State& state();

// Ends the call, or the device's work, with this result.
struct Failure {
  CUresult result;
};

std::string text(const char* format, ...) __attribute__((format(printf, 1, 2)));
// Aborts the process, unless rules are being caught.
void report(const char* rule, const std::string& what);
[[noreturn]] void refuse(const char* rule, CUresult result, const std::string& what);
// Refuses an argument for which the real function has only CUDA_ERROR_INVALID_VALUE.
void require(bool condition, const char* what);

bool is_sticky(CUresult result);

template <class T>
T* add_object(std::shared_ptr<Object> object, Context* context) {
  object->context = context;
  state().objects[state().last_handle += 16] = std::move(object);
  return reinterpret_cast<T*>(state().last_handle);
}

template <class T>
std::shared_ptr<T> find_object(const void* handle) {
  const auto found = state().objects.find(reinterpret_cast<uintptr_t>(handle));
  if (found == state().objects.end() || std::string_view(found->second->kind()) != T::name) {
    refuse("live-handle", CUDA_ERROR_INVALID_HANDLE,
           text("%p is no %s, or one that was destroyed", handle, T::name));
  }
  return std::static_pointer_cast<T>(found->second);
}

inline void remove_object(const void* handle) {
  state().objects.erase(reinterpret_cast<uintptr_t>(handle));
}

// Trivial, so that it outlives the thread's destructors.
struct Thread {
  std::array<Context*, 32> contexts;
  size_t depth;
  size_t pushes;  // that have not been popped
  CUstreamCaptureMode capture_mode;
  uint64_t calls;
  const char* function;
  bool inside;
  bool in_callback;

  Context* current() const { return depth == 0 ? nullptr : contexts[depth - 1]; }
};

Thread& this_thread();

}  // namespace cuda_double
