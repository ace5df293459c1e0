// The devices that the threads of a soak share, and replace under one another.
#pragma once

#include <atomic>
#include <mutex>

#include "halyard/device.hpp"

namespace halyard::soak {

// Whether the `faults` layer caused it.
bool is_injected(const Status& status);
// The conformance suite's kernel that multiplies each word of its binding, and adds to it.
Result<Kernel> load_affine(const Device& device);

// A device, from its opening to the end of the last round that has it.
struct Station {
  std::string uri;
  Device device;
  Kernel affine;
  std::atomic<bool> closed_on_purpose = false;
};

// One station for each URI. Any thread may use it. Errors other than injected ones throw.
class Stations {
 public:
  explicit Stations(const std::vector<std::string>& uris);

  size_t size() const { return slots_.size(); }
  uint64_t openings() const { return openings_; }

  // Opens the device if it is not open, or was lost.
  std::shared_ptr<Station> take(size_t index);
  // The device then closes with the last round that has it.
  void drop(size_t index);
  // Closes it whatever the other threads are doing with it.
  void close(size_t index, Deadline deadline);

 private:
  struct Slot {
    std::string uri;
    std::mutex mutex;
    std::shared_ptr<Station> station;
  };

  std::shared_ptr<Station> remove(size_t index);

  std::vector<Slot> slots_;
  std::atomic<uint64_t> openings_ = 0;
};

}  // namespace halyard::soak
