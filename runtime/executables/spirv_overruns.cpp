#include "executables/spirv_overruns.hpp"

#include <algorithm>

#include "halyard/buffer.hpp"

namespace halyard::runtime::executables::spirv {
namespace {

// An integer or a truth value that is known, and fits in 32 signed bits. Within that range the
// width of its type makes no difference, and nothing below can overflow 64 bits.
using Known = std::optional<int64_t>;

Known in_range(Known value) {
  return value && *value >= INT32_MIN && *value <= INT32_MAX ? value : std::nullopt;
}

// For the instructions whose signed and unsigned forms agree unless an operand is negative.
Known compute_for_naturals(Op op, Extended extended, int64_t a, int64_t b) {
  switch (op) {
    case Op::unsigned_divide:
    case Op::signed_divide:
      return b != 0 ? Known(a / b) : std::nullopt;
    case Op::unsigned_modulo:
    case Op::signed_remainder:
    case Op::signed_modulo:
      return b != 0 ? Known(a % b) : std::nullopt;
    case Op::shift_left:
      return b <= 32 ? Known(a << b) : std::nullopt;
    case Op::shift_right_logical:
    case Op::shift_right_arithmetic:
      return b <= 32 ? Known(a >> b) : std::nullopt;
    case Op::bitwise_and:
    case Op::logical_and:
      return a & b;
    case Op::bitwise_or:
    case Op::logical_or:
      return a | b;
    case Op::unsigned_less:
      return a < b;
    case Op::unsigned_less_equal:
      return a <= b;
    case Op::unsigned_greater:
      return a > b;
    case Op::unsigned_greater_equal:
      return a >= b;
    case Op::convert_unsigned:
      return a;
    case Op::ext_inst:
      if (extended == Extended::unsigned_min || extended == Extended::unsigned_max) {
        return extended == Extended::unsigned_min ? std::min(a, b) : std::max(a, b);
      }
      return std::nullopt;
    default:
      return std::nullopt;
  }
}

// An instruction with one operand has 0 for `b`.
Known compute(Op op, Extended extended, int64_t a, int64_t b) {
  switch (op) {
    case Op::add:
      return a + b;
    case Op::subtract:
      return a - b;
    case Op::multiply:
      return a * b;
    case Op::negate:
      return -a;
    case Op::convert_signed:
      return a;
    case Op::logical_not:
      return 1 - a;
    case Op::equal:
      return a == b;
    case Op::not_equal:
      return a != b;
    case Op::signed_less:
      return a < b;
    case Op::signed_less_equal:
      return a <= b;
    case Op::signed_greater:
      return a > b;
    case Op::signed_greater_equal:
      return a >= b;
    default:
      break;
  }
  if (op == Op::ext_inst) {
    if (extended == Extended::signed_abs) {
      return std::max(a, -a);
    }
    if (extended == Extended::signed_min || extended == Extended::signed_max) {
      return extended == Extended::signed_min ? std::min(a, b) : std::max(a, b);
    }
  }
  return a >= 0 && b >= 0 ? compute_for_naturals(op, extended, a, b) : std::nullopt;
}

// The places in the table of values that no instruction defines.
constexpr uint32_t zero_place = 0, one_place = 1, first_free_place = 2;

}  // namespace

// Turns a module's instructions into steps.
class OverrunFinder::Builder {
 public:
  Builder(const Module& module, std::vector<Step>& steps) : module_(module), steps_(steps) {}

  // Returns the number of values.
  size_t build() {
    // A loop's header compares its counter with a bound, and leaves the loop if that fails.
    const Instruction* previous = nullptr;
    for (const Instruction& each : module_.instructions()) {
      if (each.op == Op::branch_conditional && previous && previous->op == Op::loop_merge) {
        const Instruction& test = module_[each[0]];
        if (test.op == Op::signed_less || test.op == Op::unsigned_less) {
          bounds_[test[0]] = test[1];
        }
      }
      previous = &each;
    }
    std::ranges::for_each(module_.instructions(), [&](const Instruction& each) { add(each); });
    return first_free_place + places_.size();
  }

 private:
  using Kind = Step::Kind;

  uint32_t place(uint32_t id) {
    const auto next = static_cast<uint32_t>(first_free_place + places_.size());
    return id == 0 ? zero_place : places_.emplace(id, next).first->second;
  }

  void add(const Instruction& each) {
    const Instruction& type = module_[each.type];
    if (each.op == Op::label) {
      steps_.push_back({Kind::block, has_started_ ? place(each.result) : one_place});
      has_started_ = true;
    } else if (each.op == Op::branch || each.op == Op::loop_merge ||
               each.op == Op::selection_merge) {
      // Whichever way a loop or a selection goes, it ends at its merge block.
      steps_.push_back({Kind::jump, 0, {one_place, place(each[0])}});
    } else if (each.op == Op::branch_conditional) {
      steps_.push_back({Kind::jump, 0, {place(each[0]), place(each[1]), place(each[2])}});
    } else if (each.op == Op::store || (each.op == Op::load && module_.binding(each[0]))) {
      add_access(each[0]);
    } else if (type.op == Op::type_bool || (type.op == Op::type_int && type[0] >= 32)) {
      add_value(each);
    }
  }

  // A buffer of single words is never widened, and its last word may be only partly bound.
  void add_access(uint32_t pointer) {
    const Instruction& chain = module_[pointer];
    const Instruction& element = module_.pointee(pointer);
    const bool is_vector = element.op == Op::type_vector;
    const std::optional<uint32_t> binding = module_.binding(pointer);
    if (binding && is_access_chain(chain.op) && chain.operands.size() == 3 &&
        (is_vector || element.op == Op::type_float)) {
      const uint32_t bits = is_vector ? module_[element[0]][0] * element[1] : element[0];
      steps_.push_back({Kind::access, 0, {place(chain[2])}, *binding, bits / 8});
    }
  }

  void add_value(const Instruction& each) {
    const uint32_t result = place(each.result);
    const Instruction& source = module_[each[0]];
    if (each.op == Op::constant) {
      // A 64-bit constant is known if its upper word only extends the sign of the lower one.
      if (each.operands.size() == 1 || each[1] == (each[0] > INT32_MAX ? UINT32_MAX : 0)) {
        steps_.push_back({Kind::literal, result, {}, each[0]});
      }
    } else if (each.op == Op::constant_true || each.op == Op::constant_false) {
      steps_.push_back({Kind::literal, result, {}, each.op == Op::constant_true ? 1U : 0U});
    } else if (each.op == Op::load) {
      const uint32_t first = module_.abi() == Abi::addresses ? root_words : 0;
      const std::optional<uint32_t> index = module_.constant(source[2]);
      if (module_.storage(each[0]) == Storage::push_constant && index && *index >= first) {
        steps_.push_back({Kind::push_constant, result, {}, *index - first});
      }
    } else if (each.op == Op::composite_extract) {
      const std::optional<BuiltIn> built_in = module_.built_in(source[0]);
      if (source.op == Op::load && built_in && each[1] < 3) {
        steps_.push_back({Kind::built_in, result, {each[1]}, static_cast<uint32_t>(*built_in)});
      }
    } else if (each.op == Op::phi) {
      add_loop_counter(each);
    } else {
      Step step{.kind = Kind::arithmetic,
                .result = result,
                .operands = {zero_place, zero_place, zero_place},
                .number = each[1],
                .op = each.op};
      const std::span<const uint32_t> operands = value_operands(each);
      for (size_t i = 0; i < std::min(operands.size(), step.operands.size()); ++i) {
        step.operands[i] = place(operands[i]);
      }
      steps_.push_back(step);
    }
  }

  // The operands are two pairs of a value and a block, for the first iteration and for the others.
  void add_loop_counter(const Instruction& phi) {
    const auto bound = bounds_.find(phi.result);
    if (bound == bounds_.end() || phi.operands.size() != 4) {
      return;
    }
    for (const size_t later : {0, 2}) {
      const Instruction& next = module_[phi[later]];
      if (next.op == Op::add && next[0] == phi.result) {
        steps_.push_back({Kind::last_iteration,
                          place(phi.result),
                          {place(phi[2 - later]), place(bound->second), place(next[1])}});
      }
    }
  }

  const Module& module_;
  std::vector<Step>& steps_;
  std::unordered_map<uint32_t, uint32_t> places_;  // of each id, in the table of values
  std::unordered_map<uint32_t, uint32_t> bounds_;  // of each loop's counter
  bool has_started_ = false;
};

// Takes the steps once, in order. That suffices because a block comes after all the blocks that
// must run before it.
class OverrunFinder::Invocation {
 public:
  Invocation(const OverrunFinder& finder, Grid grid, std::span<const Constant> constants)
      : finder_(finder), grid_{grid.x, grid.y, grid.z}, constants_(constants) {}

  std::optional<Overrun> run(std::array<uint32_t, 3> id, std::span<const Range> bindings) {
    id_ = id;
    values_.assign(finder_.value_count_, std::nullopt);
    values_[zero_place] = 0;
    values_[one_place] = 1;
    bool is_reached = true;
    for (const Step& step : finder_.steps_) {
      if (step.kind == Step::Kind::block) {
        is_reached = values_[step.result].has_value();
      } else if (!is_reached) {
        continue;
      } else if (step.kind == Step::Kind::jump) {
        if (const Known condition = values_[step.operands[0]]) {
          values_[step.operands[*condition != 0 ? 1 : 2]] = 1;
        }
      } else if (step.kind != Step::Kind::access) {
        values_[step.result] = in_range(value_of(step));
      } else if (const Known index = values_[step.operands[0]]; index && *index >= 0) {
        const uint64_t end = (static_cast<uint64_t>(*index) + 1) * step.stride;
        if (step.number < bindings.size() && end > bindings[step.number].length) {
          return Overrun{step.number, end};
        }
      }
    }
    return std::nullopt;
  }

 private:
  Known value_of(const Step& step) const {
    switch (step.kind) {
      case Step::Kind::literal:
        return static_cast<int32_t>(step.number);
      case Step::Kind::push_constant:
        return step.number < constants_.size()
                   ? Known(static_cast<int32_t>(constants_[step.number].bits))
                   : std::nullopt;
      case Step::Kind::built_in:
        return built_in(static_cast<BuiltIn>(step.number), step.operands[0]);
      default:
        break;
    }
    const Known a = values_[step.operands[0]];
    const Known b = values_[step.operands[1]];
    const Known c = values_[step.operands[2]];
    if (step.op == Op::select && a) {
      return *a != 0 ? b : c;
    }
    if (!a || !b || !c) {
      return std::nullopt;
    }
    if (step.kind == Step::Kind::last_iteration) {
      return *c > 0 ? Known(*a + std::max<int64_t>(*b - *a - 1, 0) / *c * *c) : std::nullopt;
    }
    return compute(step.op, static_cast<Extended>(step.number), *a, *b);
  }

  Known built_in(BuiltIn which, uint32_t axis) const {
    switch (which) {
      case BuiltIn::workgroup_count:
        return grid_[axis];
      case BuiltIn::workgroup_id:
        return grid_[axis] - 1;
      case BuiltIn::local_invocation_id:
        return id_[axis];
    }
    return std::nullopt;
  }

  const OverrunFinder& finder_;
  const std::array<uint32_t, 3> grid_;
  const std::span<const Constant> constants_;
  std::array<uint32_t, 3> id_{};
  std::vector<Known> values_;
};

OverrunFinder::OverrunFinder(const Module& module) {
  constexpr uint32_t most_invocations = 1024;  // along one axis, and in all
  if (!module.is_generated() || module.count(Op::function) != 1) {
    return;
  }
  for (const Instruction& each : module.instructions()) {
    if (each.op == Op::execution_mode && each[1] == local_size_mode &&
        std::max({each[2], each[3], each[4]}) <= most_invocations &&
        each[2] * each[3] * each[4] <= most_invocations) {
      workgroup_size_ = {each[2], each[3], each[4]};
    }
  }
  value_count_ = Builder(module, steps_).build();
}

std::optional<Overrun> OverrunFinder::find(Grid grid, std::span<const Range> bindings,
                                           std::span<const Constant> constants) const {
  if (grid.x == 0 || grid.y == 0 || grid.z == 0) {
    return std::nullopt;
  }
  const auto [width, height, depth] = workgroup_size_;
  Invocation invocation(*this, grid, constants);
  for (uint32_t i = 0; i < width * height * depth; ++i) {
    const std::array<uint32_t, 3> id = {i % width, i / width % height, i / width / height};
    if (const std::optional<Overrun> overrun = invocation.run(id, bindings)) {
      return overrun;
    }
  }
  return std::nullopt;
}

}  // namespace halyard::runtime::executables::spirv
