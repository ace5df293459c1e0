// A test double for a driver. It does nothing by itself: the test says when each submission ends.
#pragma once

#include <atomic>
#include <condition_variable>
#include <map>

#include "core/fixtures.hpp"
#include "halyard/driver.h"

namespace halyard::testing {

using Serials = std::vector<std::pair<uint32_t, uint64_t>>;  // of (queue, serial)

// Its name picks its tables: "mock" has the semaphore vtable, "mock-plain" has only the required
// functions, and "mock-polled" adds poll. mock_driver.cpp lists the names of broken ones.
class MockDriver {
 public:
  MockDriver();
  MockDriver(const MockDriver&) = delete;
  MockDriver& operator=(const MockDriver&) = delete;
  ~MockDriver();

  // Makes the plugin's file for a name, in `folder`.
  void install(const std::string& name) const;
  Device open(const std::string& uri = "mock");

  // What the driver holds, and the native waits of one of those.
  Serials in_flight();
  Serials waits_of(uint32_t queue, uint64_t serial);
  uint32_t command_count_of(uint32_t queue, uint64_t serial);
  // Waits until the driver holds it, for work that a core thread submits.
  const hy_submission& await(uint32_t queue, uint64_t serial);

  // Runs the submission's transfers, checking them against `info`, and reports the result.
  void finish(uint32_t queue, uint64_t serial, const char* failure = nullptr);
  void finish_all();
  void lose_device(const char* cause);
  // Lets poll finish whatever is in flight, from now on.
  void release_to_poll();
  bool wait_until_closed();

  ScratchFolder folder;
  const hy_host* host = nullptr;
  hy_core* core = nullptr;

  // Set before opening.
  hy_device_info info;
  std::vector<hy_queue_info> queues;
  std::vector<hy_heap_info> heaps;
  uint32_t device_count = 1;
  size_t ring_size = SIZE_MAX;
  bool can_abort = false;
  bool can_import = false;
  bool can_prepare = false;

  // Set at any time that the core is not calling the driver.
  int submits_to_refuse = 0;
  bool allocation_loses_device = false;
  bool refuses_imports = false;
  uint64_t memory_left = UINT64_MAX;
  std::function<void()> during_batch = [] {};
  std::function<void()> during_close = [] {};
  // Each of these four runs before the driver's function does anything.
  std::function<void()> during_allocate = [] {};
  std::function<void()> during_free = [] {};
  std::function<void()> during_import = [] {};
  std::function<void()> during_release = [] {};
  std::vector<hy_entry> entries;  // of every executable
  size_t host_address_error = 0;  // added to those that allocate gives
  uint32_t accepted_error = 0;    // added to the count that a batch reports

  std::vector<uint32_t> batch_sizes;
  uint32_t opened_index = 0;
  std::string opened_address;  // by "mock-remote"
  int blocks = 0;
  int blocks_fetched = 0;
  uint64_t most_memory_held = 0;
  int imports = 0;
  int executables = 0;
  std::vector<void*> released_cells;
  std::atomic<int> closes = 0;

 private:
  friend struct MockTables;

  void run(const hy_submission& submission) const;

  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t memory_held_ = 0;
  bool poll_finishes_ = false;
  std::map<std::pair<uint32_t, uint64_t>, const hy_submission*> held_;
  std::map<uint32_t, uint64_t> last_serial_;
};

}  // namespace halyard::testing
