#include "backend/driver_calls.hpp"

#include "backend/backend.hpp"
#include "base/mutex.hpp"

namespace halyard::detail {
namespace {

struct DriverCalls {
  Mutex mutex{LockRank::driver_calls};
  Chain<DriverCall> all;
};

// Returns null for a function that is meant to block.
const char* name_of_function(const Backend& backend, const void* function) {
  const hy_device_vtable& device = backend.vtable();
  const Abilities& abilities = backend.abilities();
  const auto is = [&](auto known) { return reinterpret_cast<const void*>(known) == function; };
  for (const auto& [matches, name] : std::initializer_list<std::pair<bool, const char*>>{
           {!function, "open"},
           {is(abilities.fence.wait), nullptr},
           {is(device.poll), "poll"},
           {is(abilities.counters.read), "the reading of counters"},
           {is(device.submit) || is(abilities.submit_batch), "submit"},
           {is(device.allocate), "allocate"},
           {is(device.free), "free"},
           {is(device.load_executable), "load_executable"},
           {is(device.free_executable), "free_executable"},
           {is(device.trim), "trim"},
           {is(device.close), "close"},
           {is(abilities.dma.read), "read"},
           {is(abilities.dma.write), "write"},
           {is(abilities.non_coherent.flush), "flush"},
           {is(abilities.non_coherent.invalidate), "invalidate"},
           {is(abilities.operations.prepare), "prepare"},
           {is(abilities.abort.abort), "abort"}}) {
    if (matches) {
      return name;
    }
  }
  return "an extension's function";
}

}  // namespace

void DriverCall::enter(const Backend& backend, const void* function) {
  function_ = name_of_function(backend, function);
  if (function_) {
    backend_ = &backend;
    thread_ = current_thread_id();
    // The core never gives `poll` as long as this.
    since_ = Clock::now() + std::chrono::seconds(function_ == std::string_view("poll") ? 1 : 0);
    auto& calls = per_process<DriverCalls>();
    const std::lock_guard lock(calls.mutex);
    calls.all.push_back(*this);
  }
}

void DriverCall::leave() {
  const std::lock_guard lock(per_process<DriverCalls>().mutex);
  unlink();
}

std::vector<DriverCall::Record> DriverCall::all() {
  std::vector<Record> records;
  auto& calls = per_process<DriverCalls>();
  const std::lock_guard lock(calls.mutex);
  for (const DriverCall& call : calls.all) {
    const Backend& backend = *call.backend_;
    if (call.since_ <= Clock::now()) {
      records.push_back({backend.uri().empty() ? backend.options().text : backend.uri(), &backend,
                         call.function_, call.thread_, call.since_});
    }
  }
  return records;
}

}  // namespace halyard::detail
