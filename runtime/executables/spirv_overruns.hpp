// Proves that a dispatch would read or write past the end of one of its bindings.
//
// A kernel that addresses narrow elements as if they had 32 bits reaches two or four times as far
// as it should. That shows even where nothing names the type, as for a weight or an intermediate.
#pragma once

#include <array>

#include "executables/spirv_module.hpp"
#include "halyard/commands.hpp"

namespace halyard::runtime::executables::spirv {

struct Overrun {
  uint32_t binding;
  uint64_t end;  // of the access, in bytes
};

// Computes the addresses of the last workgroup in the last iteration of each loop. It passes over
// whatever depends on the contents of a buffer, so an overrun that it reports is certain.
class OverrunFinder {
 public:
  // The module is not needed afterwards.
  explicit OverrunFinder(const Module& module);

  // Takes time in proportion to the kernel's length times the size of its workgroup.
  std::optional<Overrun> find(Grid grid, std::span<const Range> bindings,
                              std::span<const Constant> constants) const;

 private:
  // One instruction that bears on an address. Its result and operands index a table of values.
  struct Step {
    enum class Kind : uint8_t {
      arithmetic,      // `op` of the operands; for Op::ext_inst, `number` says which
      literal,         // `number`
      push_constant,   // the dispatch's constant `number`
      built_in,        // the axis operands[0] of the built-in `number`
      last_iteration,  // of a loop from operands[0], while below operands[1], in steps of
                       // operands[2]
      block,           // the steps up to the next block run only if the result is known
      jump,            // to the block operands[1] if operands[0] is true, and otherwise operands[2]
      access,          // element operands[0] of the binding `number`, with `stride` bytes each
    };

    Kind kind;
    uint32_t result = 0;
    std::array<uint32_t, 3> operands{};
    uint32_t number = 0;
    uint32_t stride = 0;
    Op op = Op::none;
  };

  class Builder;
  class Invocation;

  std::vector<Step> steps_;
  size_t value_count_ = 0;
  std::array<uint32_t, 3> workgroup_size_{};
};

}  // namespace halyard::runtime::executables::spirv
