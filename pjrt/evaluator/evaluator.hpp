// Runs a graph on the host with no compiler, for work that is too small to be worth compiling.
#pragma once

#include "evaluator/routine.hpp"

namespace halyard::pjrt {

class Evaluator {
 public:
  explicit Evaluator(Graph graph);

  // The arguments never change, and a result may share their bytes. Any thread may call this.
  std::vector<Bytes> operator()(const std::vector<Bytes>& arguments) const;

 private:
  Routine routine_;
  size_t value_count_;
};

// A rough guess at the nanoseconds that the evaluator takes. It counts a loop as a few passes,
// since a compiled loop also pays for each of its passes.
double estimate_evaluation(const Graph& graph);

}  // namespace halyard::pjrt
