#include "control.hpp"

#include <utility>

#include "engine.hpp"

namespace cuda_double {
namespace {

using Guard = std::lock_guard<std::mutex>;

constexpr std::chrono::seconds patience{30};

Stream& stream_of(CUstream handle) {
  return handle ? *find_object<Stream>(handle) : *state().contexts[0].null_stream;
}

}  // namespace

Settings settings() {
  const Guard guard(state().mutex);
  return state().settings;
}

void configure(const Settings& settings) {
  const Guard guard(state().mutex);
  state().settings = settings;
}

void reseed(uint64_t seed) {
  const Guard guard(state().mutex);
  state().random_state = seed;
}

void reset() {
  State& all = state();
  const Guard guard(all.mutex);
  all.settings = {};
  all.deinitialized = false;
  all.capturing = nullptr;
  all.catches_rules = false;
  all.broken_rules.clear();
  all.injections.clear();
  all.calls.clear();
  all.launches.clear();
  all.statistics = {.active_contexts = all.statistics.active_contexts,
                    .registrations = all.statistics.registrations};
  for (Context& context : all.contexts) {
    context.fault = CUDA_SUCCESS;
  }
  for (const auto& stream : all.busy_streams) {
    stream->held = false;
  }
  all.work_arrived.notify_one();
}

void fail(const std::string& function, uint64_t nth, CUresult error) {
  const Guard guard(state().mutex);
  state().injections[function] = {nth, error};
}

void fault(int device, CUresult error) {
  const Guard guard(state().mutex);
  fault_context(state().contexts.at(device), error);
}

void begin_global_capture(CUstream stream) {
  const Guard guard(state().mutex);
  state().capturing = &stream_of(stream);
}

void deinitialize() {
  const Guard guard(state().mutex);
  state().deinitialized = true;
  state().progressed.notify_all();
}

void hold(CUstream stream) {
  const Guard guard(state().mutex);
  stream_of(stream).held = true;
}

void release(CUstream stream) {
  const Guard guard(state().mutex);
  stream_of(stream).held = false;
  state().work_arrived.notify_one();
}

bool wait_until_blocked_in(const std::string& function) {
  State& all = state();
  std::unique_lock lock(all.mutex);
  return all.progressed.wait_for(lock, patience, [&] {
    const auto found = all.blocked.find(function);
    return found != all.blocked.end() && found->second > 0;
  });
}

bool wait_until_no_context() {
  State& all = state();
  std::unique_lock lock(all.mutex);
  return all.progressed.wait_for(lock, patience,
                                 [&] { return all.statistics.active_contexts == 0; });
}

std::map<std::string, uint64_t> calls() {
  const Guard guard(state().mutex);
  return {state().calls.begin(), state().calls.end()};
}

uint64_t calls(const std::string& function) { return calls()[function]; }

uint64_t calls_on(CUstream stream, const std::string& function) {
  const Guard guard(state().mutex);
  const auto& made = find_object<Stream>(stream)->calls;
  const auto found = made.find(function);
  return found == made.end() ? 0 : found->second;
}

uint64_t calls_on_this_thread() { return this_thread().calls; }

Statistics statistics() {
  const Guard guard(state().mutex);
  return state().statistics;
}

std::vector<LaunchRecord> take_launches() {
  const Guard guard(state().mutex);
  return std::exchange(state().launches, {});
}

bool inside() { return this_thread().inside; }

void catch_rules() {
  const Guard guard(state().mutex);
  state().catches_rules = true;
}

std::vector<std::string> take_broken_rules() {
  const Guard guard(state().mutex);
  return std::exchange(state().broken_rules, {});
}

}  // namespace cuda_double
