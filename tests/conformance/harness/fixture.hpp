// What every case starts from.
#pragma once

#include "conformance/harness/catalogue.hpp"
#include "conformance/harness/checks.hpp"
#include "conformance/harness/configuration.hpp"
#include "conformance/harness/contents.hpp"
#include "conformance/harness/events.hpp"
#include "conformance/harness/levels.hpp"
#include "conformance/harness/test_kernels.hpp"
#include "conformance/harness/trail.hpp"

namespace halyard::conformance {

// A fence on a semaphore of its own, not yet reached.
Fence new_fence();
std::vector<Fence> new_fences(size_t count);

// A failure that nothing but a case produces, and a check that it arrived intact.
Status planted_failure();
Check is_planted(const Status& status);

// These fail if the fence is neither reached nor failed in time.
Check completes(const Fence& fence);
Check fails_as_planted(const Fence& fence);
// Gives wrongly released work a moment to show itself.
Check stays_pending(const Fence& fence);

// Submits a little work that changes nothing: a kernel if the device has any, or else a copy.
Status idle_work_on(const Device& device, const Fence& wait, const Fence& signal);

// A grid for each axis that has a limit, which it exceeds by one.
std::vector<Grid> grids_past_limit(const Device& device);

class Case : public ::testing::Test {
 protected:
  const Fence gate = new_fence();  // for holding work back until the case signals it
  const Fence done = new_fence();
};

// Each case has a fresh device, so that none depends on another.
class DeviceCase : public Case {
 protected:
  explicit DeviceCase(Device opened = open_tested_device())
      : device(at_this_level(std::move(opened))) {}

  // These skip the case on a device that lacks something.
  void need_ability(const std::string& ability) const;
  void need_memory(uint64_t largest, uint64_t total) const;
  void need_queues() const;
  Kernel kernel(const std::string& name) const { return load_kernel(device, name); }

  Buffer upload(const Words& words) const { return upload_words(device, words); }
  std::vector<Queue> all_queues() const;
  // These run the commands, and wait for them.
  Status run(const CommandBuffer& commands, List<Range> binding_table = {}) const;
  Status run(CommandRecorder& recorder, List<Range> binding_table = {}) const;
  Status idle_work(const Fence& wait, const Fence& signal) const {
    return idle_work_on(device, wait, signal);
  }
  // The distance between bindings of `length` bytes that share a buffer.
  uint64_t binding_stride(uint64_t length) const { return aligned_length(device, length); }

  Device device;
  Queue queue = device.queue();
};

}  // namespace halyard::conformance

// A test, with the id of the rule in docs/rules.md that it checks.
#define CASE(fixture, name, rule) CASE_AT(nullptr, fixture, name, rule)
// For one that needs kernels or operations, although its rule does not.
#define KERNEL_CASE(fixture, name, rule) CASE_AT("kernels", fixture, name, rule)
#define OPERATION_CASE(fixture, name, rule) CASE_AT("operations", fixture, name, rule)
#define CASE_AT(level, fixture, name, rule)                                        \
  const Registration fixture##name##Registration(#fixture "." #name, rule, level); \
  TEST_F(fixture, name)
