// What a test that links the double can ask of it. README.md lists the rules and the variables that
// configure it from outside.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

// The library's other symbols are hidden.
#pragma GCC visibility push(default)
#include <cuda.h>

namespace cuda_double {

struct Settings {
  int version = 13000;
  int devices = 1;  // up to 4
  int architecture = 80;
  bool integrated = false;              // changes only what the device says of itself
  uint64_t memory = uint64_t{4} << 30;  // of each device, and of pinned memory
  // Whether kernels reach registered memory at its host address.
  bool host_pointers = true;
  // Launches of up to this many threads run their PTX, and larger ones their twin.
  uint64_t interpret = 256;
  // Keeps launches for take_launches, and lets a kernel that cannot be run do nothing.
  bool record = false;
  std::string without;  // a function that cuGetProcAddress does not find
};

struct Statistics {
  uint64_t contexts_created = 0;
  uint64_t active_contexts = 0;
  uint64_t blocking_streams = 0;  // made without CU_STREAM_NON_BLOCKING
  uint64_t waking_events = 0;     // made with CU_EVENT_BLOCKING_SYNC
  uint64_t spinning_waits = 0;    // cuEventSynchronize without CU_EVENT_BLOCKING_SYNC
  uint64_t late_loads = 0;        // functions that their first launch had to load
  uint64_t interpreted = 0;       // launches that ran their PTX
  uint64_t registrations = 0;     // of host memory, now
};

struct LaunchRecord {
  std::string kernel;
  std::array<uint32_t, 3> grid;
  std::array<uint32_t, 3> block;
  uint32_t shared_memory;
  std::vector<std::byte> parameters;
};

Settings settings();
void configure(const Settings& settings);
void reseed(uint64_t seed);
// Undoes faults and whatever the functions here have done, and zeroes the counts.
void reset();

// Makes the Nth call from now fail, counting from 1. A sticky error faults the current context.
void fail(const std::string& function, uint64_t nth, CUresult error);
// As if a kernel had faulted.
void fault(int device, CUresult error);
// As if another thread were capturing the stream in CU_STREAM_CAPTURE_MODE_GLOBAL, until `reset`.
void begin_global_capture(CUstream stream);
// As if the process had begun to exit.
void deinitialize();

// A held stream takes work and runs none. The null stream is that of the first device.
void hold(CUstream stream);
void release(CUstream stream);
// False if no thread has come to sleep inside that function after 30 seconds.
bool wait_until_blocked_in(const std::string& function);
// Likewise, until every context has had its last release.
bool wait_until_no_context();

// Functions go by the names that cuGetProcAddress takes.
std::map<std::string, uint64_t> calls();
uint64_t calls(const std::string& function);
uint64_t calls_on(CUstream stream, const std::string& function);
uint64_t calls_on_this_thread();
Statistics statistics();
std::vector<LaunchRecord> take_launches();  // in the order in which they ran
// Whether this thread is running the double's code, whose allocations are not its caller's.
bool inside();

// From now on a broken rule does not abort, and the call returns what the real one would.
void catch_rules();
std::vector<std::string> take_broken_rules();

}  // namespace cuda_double
#pragma GCC visibility pop
