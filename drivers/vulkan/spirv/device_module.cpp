#include "spirv/device_module.hpp"

#include <algorithm>
#include <iterator>

namespace halyard::vulkan::spirv {
namespace {

// From SPIR-V 1.4 on, Vulkan counts every variable in an entry point's list as used, and the
// pipeline's layout would then have to provide it. Some compilers list all that the module has.
Words entry_point_operands(const Instruction& entry_point, const EntryInterface& entry,
                           const std::set<uint32_t>& arguments) {
  const size_t first_variable = 3 + literal(entry_point.text(3)).size();
  const std::span fixed = entry_point.words.first(first_variable).subspan(1);
  Words operands(fixed.begin(), fixed.end());
  std::ranges::copy_if(
      entry_point.words.subspan(first_variable), std::back_inserter(operands),
      [&](uint32_t id) { return entry.variables.contains(id) || !arguments.contains(id); });
  return operands;
}

}  // namespace

Words module_for_device(const Words& module, const ModuleInterface& interface) {
  const std::vector<Instruction> instructions = instructions_of(module);
  std::unordered_map<uint32_t, const EntryInterface*> entries;
  for (const EntryInterface& entry : interface.entries) {
    entries[entry.function] = &entry;
  }
  std::set<uint32_t> arguments;
  for (const Instruction& each : instructions) {
    if (each.opcode() == Op::Variable &&
        (each[3] == storage::PushConstant || interface.descriptors.contains(each[2]))) {
      arguments.insert(each[2]);
    }
  }

  Words result = header_of(module);
  for (const Instruction& each : instructions) {
    const Op opcode = each.opcode();
    const bool places_descriptor =
        opcode == Op::Decorate && interface.descriptors.contains(each[1]) &&
        (each[2] == decoration::Binding || each[2] == decoration::DescriptorSet);
    if (places_descriptor) {
      const bool is_set = each[2] == decoration::DescriptorSet;
      append(result, opcode, {each[1], each[2], is_set ? 0 : interface.descriptors.at(each[1])});
    } else if (opcode == Op::EntryPoint && entries.contains(each[2])) {
      append(result, opcode, entry_point_operands(each, *entries.at(each[2]), arguments));
    } else if (opcode == Op::ExecutionModeId && each[2] == mode::LocalSizeId &&
               entries.contains(each[1])) {
      const auto [x, y, z] = entries.at(each[1])->workgroup_size;
      append(result, Op::ExecutionMode, {each[1], mode::LocalSize, x, y, z});
    } else {
      append(result, each);
    }
  }
  return result;
}

}  // namespace halyard::vulkan::spirv
