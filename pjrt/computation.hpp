// A program of JAX's for one device. The evaluator runs it if it is small, and otherwise the
// compile step compiles it. The choice depends only on the program, so a call always gives the same
// bits.
#pragma once

#include "array.hpp"
#include "evaluator/evaluator.hpp"

namespace halyard::pjrt {

class Computation {
 public:
  struct Outcome {
    std::vector<ArrayPtr> results;
    Fence done;
  };

  Computation(std::shared_ptr<Accelerator> device, Graph graph);

  const std::string& name() const { return name_; }
  const std::vector<ArrayType>& result_types() const { return result_types_; }
  const std::vector<size_t>& donated_arguments() const { return donated_; }

  void check(const std::vector<ArrayPtr>& arguments) const;
  // Starts a call, and pauses only as Accelerator::pace says. It may reuse the memory of a donated
  // argument to which nothing else refers.
  Outcome run(const std::vector<ArrayPtr>& arguments) const;

 private:
  // Where a result comes from: an argument, with any new shape, or a result of the program.
  struct Source {
    bool is_argument;
    size_t index;
  };

  void find_sources(Graph& graph);
  bool is_for_evaluator(const Graph& graph, double cost) const;
  Status compile(Graph graph);
  Outcome evaluate(std::vector<ArrayPtr> inputs) const;
  Outcome call(const std::vector<ArrayPtr>& arguments) const;

  std::shared_ptr<Accelerator> device_;
  std::string name_;
  std::vector<ArrayType> argument_types_, result_types_;
  std::vector<size_t> donated_;
  std::vector<Source> sources_;
  std::vector<size_t> inputs_;  // the arguments that the program reads
  std::vector<ArrayType> output_types_;
  std::vector<size_t> detached_;  // the outputs that are copied out of a compiled call's memory
  size_t held_length_ = 0;        // of a call's arguments and outputs

  // One of these two is set, unless the program has no outputs.
  Function function_;
  std::shared_ptr<const Evaluator> evaluator_;
  bool is_brief_ = false;  // whether the evaluator may run on the caller's thread
};

}  // namespace halyard::pjrt
