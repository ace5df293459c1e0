// One of the devices that HALYARD_DEVICE names. It opens at its first use.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "graph/types.hpp"
#include "halyard/program.hpp"

namespace halyard::pjrt {

struct Settings {
  std::filesystem::path python;  // for the compile step
  DriverPath driver_path;
  std::string compile;  // the text of HALYARD_JAX_COMPILE
};

// Any thread may use it. Its arrays and computations keep it alive.
class Accelerator : public std::enable_shared_from_this<Accelerator> {
 public:
  struct Opened {
    Device device;
    // Where arrays are kept. That is the CPU beside a device which has only operations.
    Device home;
    bool shares_host_memory = false;
    bool always_compiles = false;
  };

  Accelerator(std::string uri, Settings settings)
      : uri_(std::move(uri)), settings_(std::move(settings)) {}

  const std::string& uri() const { return uri_; }
  const Opened& opened();

  // Compiles a program in StableHLO, unless it is loaded already or in the cache.
  Result<Function> load(const std::string& name, const std::string& text, bool is_checked);
  // Runs the work on another thread after `wait`. An exception fails `signal`.
  void run_on_host(const Fence& wait, const Fence& signal, std::function<void()> work);
  // Notes a call that holds this many bytes. It pauses while unfinished calls hold over 1 GiB, so
  // that a loop which feeds new batches cannot fill the memory.
  void pace(const Fence& done, size_t length);

  // Arrays that are in host memory count as the device's.
  void count_host_bytes(int64_t change);
  MemoryStatistics memory_statistics();

 private:
  void raise_peak(uint64_t used);

  const std::string uri_;
  const Settings settings_;
  std::atomic<bool> is_open_ = false;
  std::atomic<int64_t> host_bytes_ = 0;
  std::atomic<uint64_t> peak_ = 0;  // of the host's bytes, and of all bytes whenever they are read
  std::mutex mutex_;
  Opened opened_;
  std::deque<std::pair<Fence, size_t>> unfinished_;
  size_t held_ = 0;                                 // the sum of their lengths
  std::map<std::string, Function> short_programs_;  // by their text, since many shapes share one
};

}  // namespace halyard::pjrt
