#include "evaluator/routine.hpp"

#include <algorithm>
#include <cstring>
#include <set>

namespace halyard::pjrt {
namespace {

void store_results(Frame& frame, const ValueIds& results, std::vector<Bytes>& values) {
  for (size_t i = 0; i < results.size(); ++i) {
    frame.values[results[i]] = std::move(values[i]);
  }
}

Step make_control_step(const StepSource& source) {
  const Operation& operation = source.operation;
  if (operation.name != "while" && operation.name != "case") {
    return {};
  }
  std::vector<Routine> regions;
  for (const Block& region : operation.regions) {
    regions.emplace_back(source.graph, region);
  }
  if (operation.name == "case") {
    return [regions, index = operation.operands[0], results = operation.results](Frame& frame) {
      // An index that is out of range, or negative, picks the last branch.
      const uint32_t chosen = *reinterpret_cast<const uint32_t*>(frame.values[index].get());
      std::vector<Bytes> values;
      regions[std::min<size_t>(chosen, regions.size() - 1)].run(frame, values);
      store_results(frame, results, values);
    };
  }
  std::vector<OwnedOperand> operands;
  for (size_t i = 0; i < operation.operands.size(); ++i) {
    operands.emplace_back(source, i);
  }
  return [regions, operands, results = operation.results](Frame& frame) {
    std::vector<Bytes> carried, condition;
    for (const OwnedOperand& operand : operands) {
      carried.push_back(operand.take(frame));
    }
    for (;;) {
      condition = carried;
      regions[0].run(frame, condition);
      if (*condition[0] == std::byte{0}) {
        break;
      }
      regions[1].run(frame, carried);
    }
    store_results(frame, results, carried);
  };
}

Step make_step(const StepSource& source) {
  for (const auto make : {make_elementwise_step, make_movement_step, make_indexing_step,
                          make_reduction_step, make_product_step, make_control_step}) {
    if (Step step = make(source)) {
      return step;
    }
  }
  fail(Code::unsupported, "Halyard does not support stablehlo.{} of {}", source.operation.name,
       source.operand(0).scalar->name);
}

}  // namespace

OwnedOperand::OwnedOperand(const StepSource& source, size_t index)
    : value_(source.operation.operands[index]), length_(source.operand(index).length()) {
  int uses = 0;
  for_each_use(source.operation, [&](ValueId value) { uses += value == value_ ? 1 : 0; });
  is_last_use_ = uses == 1 && std::ranges::count(source.last_uses, value_) > 0;
}

Bytes OwnedOperand::take(Frame& frame) const {
  return is_last_use_ ? std::exchange(frame.values[value_], {}) : frame.values[value_];
}

Bytes OwnedOperand::take_writable(Frame& frame) const {
  Bytes bytes = take(frame);
  if (bytes.use_count() == 1) {
    return bytes;
  }
  Bytes copy = allocate_bytes(length_);
  std::memcpy(copy.get(), bytes.get(), length_);
  return copy;
}

Routine::Routine(const Graph& graph, const Block& block)
    : arguments_(block.arguments), results_(block.results) {
  std::set<ValueId> own(arguments_.begin(), arguments_.end());
  for (const Operation& operation : block.operations) {
    own.insert(operation.results.begin(), operation.results.end());
  }
  const auto is_own_scalar = [&](ValueId value) {
    return own.contains(value) && graph.types[value].shape.empty();
  };
  takes_lanes_ = std::ranges::all_of(results_, is_own_scalar) &&
                 std::ranges::all_of(block.operations, [&](const Operation& operation) {
                   return (is_elementwise(graph, operation) || operation.name == "constant") &&
                          std::ranges::all_of(operation.operands, is_own_scalar);
                 });
  for (const ValueId value : arguments_) {
    argument_sizes_.push_back(graph.types[value].scalar->size());
  }
  for (const ValueId value : results_) {
    result_sizes_.push_back(graph.types[value].scalar->size());
    if (own.erase(value) > 0) {
      leftovers_.push_back(value);
    }
  }
  entries_.resize(block.operations.size());
  for (size_t i = entries_.size(); i-- > 0;) {
    ValueIds& last_uses = entries_[i].last_uses;
    for_each_use(block.operations[i], [&](ValueId value) {
      if (own.erase(value) > 0) {
        last_uses.push_back(value);
      }
    });
    entries_[i].step = make_step({graph, block.operations[i], last_uses});
  }
  leftovers_.insert(leftovers_.end(), own.begin(), own.end());
}

void Routine::run(Frame& frame, std::vector<Bytes>& values) const {
  store_results(frame, arguments_, values);
  for (const Entry& entry : entries_) {
    entry.step(frame);
    for (const ValueId value : entry.last_uses) {
      frame.values[value].reset();
    }
  }
  values.resize(results_.size());
  for (size_t i = 0; i < results_.size(); ++i) {
    values[i] = frame.values[results_[i]];
  }
  for (const ValueId value : leftovers_) {
    frame.values[value].reset();
  }
}

void Routine::run_for_each(Frame& frame, std::vector<Bytes>& values, size_t count) const {
  if (takes_lanes_) {
    frame.lanes = count;
    run(frame, values);
    frame.lanes = 1;
    return;
  }
  std::vector<Bytes> results;
  for (const size_t size : result_sizes_) {
    results.push_back(allocate_bytes(size * count));
  }
  for (size_t lane = 0; lane < count; ++lane) {
    std::vector<Bytes> scalars;
    for (size_t i = 0; i < values.size(); ++i) {
      scalars.push_back(bytes_from(values[i], lane * argument_sizes_[i]));
    }
    run(frame, scalars);
    for (size_t i = 0; i < results.size(); ++i) {
      std::memcpy(results[i].get() + lane * result_sizes_[i], scalars[i].get(), result_sizes_[i]);
    }
  }
  values = std::move(results);
}

}  // namespace halyard::pjrt
