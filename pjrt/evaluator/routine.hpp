// Runs a block of a graph on the host, one whole operation after another.
#pragma once

#include <complex>

#include "graph/graph.hpp"

namespace halyard::pjrt {

// The state of one run.
struct Frame {
  std::vector<Bytes> values;  // by ValueId
  // Elementwise operations treat each scalar as this many, so one run of a reducer serves many.
  size_t lanes = 1;
};

using Step = std::function<void(Frame&)>;

// What the makers of steps know about an operation. A step keeps no reference to it.
struct StepSource {
  const Graph& graph;
  const Operation& operation;
  const ValueIds& last_uses;  // the values that nothing needs after this operation

  const ArrayType& operand(size_t index) const { return graph.types[operation.operands.at(index)]; }
  const ArrayType& result() const { return graph.types[operation.results.at(0)]; }
};

// An operand that a step may keep or change. It leaves the frame if this is its last use.
class OwnedOperand {
 public:
  OwnedOperand(const StepSource& source, size_t index);

  Bytes take(Frame& frame) const;
  // Copies the bytes if anything else refers to them.
  Bytes take_writable(Frame& frame) const;

 private:
  ValueId value_;
  size_t length_;
  bool is_last_use_;
};

// It never changes, so any number of threads may run it, each with a frame of its own.
class Routine {
 public:
  Routine(const Graph& graph, const Block& block);

  // Replaces the arguments with the results.
  void run(Frame& frame, std::vector<Bytes>& values) const;
  // The same for a block over scalars, with an array of `count` in place of each.
  void run_for_each(Frame& frame, std::vector<Bytes>& values, size_t count) const;

 private:
  struct Entry {
    Step step;
    ValueIds last_uses;
  };

  ValueIds arguments_;
  std::vector<Entry> entries_;
  ValueIds results_;
  ValueIds leftovers_;  // the block's own values that are still in the frame at its end
  std::vector<size_t> argument_sizes_, result_sizes_;
  bool takes_lanes_ = true;
};

// Each of these gives an empty step for an operation that is not of its kind.
Step make_elementwise_step(const StepSource& source);
Step make_movement_step(const StepSource& source);
Step make_indexing_step(const StepSource& source);
Step make_reduction_step(const StepSource& source);
Step make_product_step(const StepSource& source);

// Pads an array, or cuts it where the padding is negative.
std::function<Bytes(const Bytes& array, const Bytes& padding)> make_padder(const ArrayType& type,
                                                                           const Integers& low,
                                                                           const Integers& interior,
                                                                           const ArrayType& padded);

// Calls `visit` with a zero of the C++ type that holds the scalar, which must not be a narrow real.
template <class Visit>
auto with_type(const Scalar& scalar, const Visit& visit) {
  const size_t size = scalar.size();
  switch (scalar.category) {
    case Category::boolean:
      return visit(bool{});
    case Category::signed_integer:
      return size == 1   ? visit(int8_t{})
             : size == 2 ? visit(int16_t{})
             : size == 4 ? visit(int32_t{})
                         : visit(int64_t{});
    case Category::unsigned_integer:
      return size == 1   ? visit(uint8_t{})
             : size == 2 ? visit(uint16_t{})
             : size == 4 ? visit(uint32_t{})
                         : visit(uint64_t{});
    case Category::real:
      return size == 4 ? visit(float{}) : visit(double{});
    default:
      return size == 8 ? visit(std::complex<float>{}) : visit(std::complex<double>{});
  }
}

}  // namespace halyard::pjrt
