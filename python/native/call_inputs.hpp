// The inputs of one call from Python, and the choice of a thread for that call.
#pragma once

#include "host_array.hpp"
#include "program_values.hpp"

namespace halyard::python {

// What the time of a call mostly depends on.
struct Workload {
  uint64_t bytes = 0;
  double largest_integer = 0;
  bool has_to_wait = false;  // for an input that is not ready
};

// The inputs are read with the GIL, and reach the device without it.
class Inputs {
 public:
  // With `borrow`, the call may use large arrays in place, and must end before they can change.
  Inputs(const DeviceObject& lead, const Function& function, const nb::tuple& given, bool borrow);

  const Workload& workload() const { return workload_; }
  Result<std::span<const Value>> upload();
  // Copies each result that lies in a borrowed array, which the caller is now free to change.
  void detach(std::vector<Value>& results) const;

 private:
  const std::string& name_of(size_t index) const { return function_.describe().inputs[index].name; }
  void read_number(size_t index, nb::handle given, bool integral);
  void read_reference(size_t index, nb::handle given);

  const DeviceObject& lead_;
  const Function& function_;
  bool borrow_;
  std::vector<Value> values_;
  std::vector<std::pair<size_t, std::unique_ptr<HostArray>>> arrays_;
  std::vector<Buffer> borrowed_;
  Workload workload_;
};

// Ctrl-C cannot interrupt a kernel that the main thread runs, and handing a call to another thread
// takes longer than a small one does. So the main thread runs only calls like those that were
// quick. An integer counts because it is often a loop's bound. A wrong guess only delays Ctrl-C.
class QuickCallPredictor {
 public:
  bool expects_quick(const Workload& next) const {
    return quick_ && !next.has_to_wait && next.bytes <= 2 * quick_->bytes &&
           next.largest_integer <= 2 * quick_->largest_integer;
  }

  void record(const Workload& done, Deadline::Clock::duration time) {
    if (time > std::chrono::milliseconds(5)) {
      quick_.reset();
      return;
    }
    const Workload known = quick_.value_or(Workload());
    quick_ = {std::max(known.bytes, done.bytes),
              std::max(known.largest_integer, done.largest_integer)};
  }

 private:
  std::optional<Workload> quick_;
};

}  // namespace halyard::python
