// One run of a program on the device, beside a sequential model of it.
#pragma once

#include <set>

#include "conformance/graphs/program.hpp"
#include "conformance/harness/fixture.hpp"

namespace halyard::conformance::graphs {

// Steps are ordered only by their hazards, and several threads submit them in random order.
class Trial {
 public:
  Trial(const Device& device, const Device& second, uint64_t seed);

  Check run(const Program& program, std::chrono::milliseconds time_allowed);
  // A line for each step of the program that has run, with its queue and the steps that it waits
  // for.
  std::string steps_as_text() const;

 private:
  // The causes that a step may fail with. With neither, it must succeed.
  struct Causes {
    bool planted = false;
    bool grid = false;
  };

  struct Node {
    Step step;
    Fence wait;
    Fence signal = new_fence();
    Causes causes;
    std::set<size_t> earlier;  // the steps whose signals make up `wait`
  };

  struct Variable {
    Buffer buffer;
    Bytes model;
    std::set<size_t> writer;   // the last step that wrote it, if any
    std::set<size_t> readers;  // since that write
  };

  void plan(const Step& step);
  void apply_to_model(const Step& step);
  Status submit(const Node& node) const;
  Status submit_action(const Step& step, const Fence& wait, const Fence& signal) const;
  Check check_node(size_t index, Deadline deadline) const;
  // One past the last stands for the second device's queue.
  uint32_t queue_index(const Step& step) const;

  Device device_;
  Device second_;
  uint64_t seed_;
  Kernel affine_;
  CommandBuffer copy_then_affine_;
  Buffer grids_;  // a good one, and then one past the limit
  std::vector<Variable> variables_;
  std::vector<Node> nodes_;
  std::optional<size_t> last_doomed_;
};

}  // namespace halyard::conformance::graphs
