#include "spirv/instruction_features.hpp"

#include "error.hpp"
#include "spirv/reflection.hpp"

namespace halyard::vulkan::spirv {
namespace {

bool is_atomic(Op opcode) {
  return (opcode >= Op::AtomicLoad && opcode <= Op::AtomicXor) || opcode == Op::AtomicFAddEXT ||
         opcode == Op::AtomicFMinEXT || opcode == Op::AtomicFMaxEXT;
}

class FeatureChecker {
 public:
  FeatureChecker(const Index& index, const Layouts& layouts, const ShaderSupport& support)
      : index_(index), layouts_(layouts), support_(support) {}

  void check(const ParsedInstruction& instruction) const {
    const Op opcode = instruction.opcode();
    if (is_atomic(opcode)) {
      check_atomic(instruction);
    } else if (opcode == Op::Variable) {
      check_variable(instruction);
    } else if (opcode == Op::TypePointer && instruction[2] == storage::PhysicalStorageBuffer) {
      check_narrow(instruction[3], "a buffer", "storageBuffer{}BitAccess");
    } else if (opcode == Op::ExecutionMode) {
      check_float_control(instruction[2], instruction[3]);
    } else if (opcode >= Op::GroupNonUniformElect && opcode <= Op::GroupNonUniformQuadSwap) {
      check_subgroup_types(instruction);
    } else if (opcode == Op::GroupNonUniformRotateKHR && instruction.words.size() > 6) {
      require("shaderSubgroupRotateClustered", "a rotation within clusters of a subgroup");
    } else if (opcode == Op::ReadClockKHR) {
      require(index_.constant(instruction[3]) == scope::Subgroup ? "shaderSubgroupClock"
                                                                 : "shaderDeviceClock",
              "a reading of a clock");
    } else if (opcode == Op::FmaKHR) {
      require(fmt::format("shaderFmaFloat{}", scalar_of(instruction.type)[2]),
              "a fused multiply-add");
    }
  }

 private:
  void require(std::string_view feature, std::string_view use) const {
    if (const std::optional<std::string> cause = support_.why_not_feature(feature)) {
      throw Error(HY_UNSUPPORTED, "the SPIR-V has {}, but {}", use, *cause);
    }
  }

  const Instruction& scalar_of(uint32_t type) const {
    const Instruction& found = index_.definition(type);
    return found.opcode() == Op::TypeVector ? index_.definition(found[2]) : found;
  }

  void check_atomic(const Instruction& atomic) const {
    const Op opcode = atomic.opcode();
    const Instruction& pointer = index_.type_of(atomic[opcode == Op::AtomicStore ? 1 : 3]);
    const Instruction& number = scalar_of(pointer[3]);
    const bool is_float = number.opcode() == Op::TypeFloat;
    // Every device has 32-bit integer atomics, and reflection refuses a kernel that has an image.
    if ((!is_float && number[2] != 64) || pointer[2] == storage::Image) {
      return;
    }
    const char* operation = "Atomics";
    if (opcode == Op::AtomicFAddEXT) {
      operation = "AtomicAdd";
    } else if (opcode == Op::AtomicFMinEXT || opcode == Op::AtomicFMaxEXT) {
      operation = "AtomicMinMax";
    }
    const bool is_shared = pointer[2] == storage::Workgroup;
    require(fmt::format("shader{}{}{}{}", is_shared ? "Shared" : "Buffer",
                        is_float ? "Float" : "Int", number[2], operation),
            fmt::format("an atomic operation on a {}-bit {} in {}", number[2],
                        is_float ? "float" : "integer", is_shared ? "shared memory" : "a buffer"));
  }

  // A module that declares Int8, Int16 or Float16 is valid without the capability for storing such
  // numbers, but the device still needs the feature. `feature` has a place for the width.
  void check_narrow(uint32_t type, std::string_view place, std::string_view feature) const {
    const TypeLayout layout = layouts_.of(type);
    for (const auto& [present, width] :
         {std::pair(layout.has_8_bit, 8), std::pair(layout.has_16_bit, 16)}) {
      if (present) {
        require(fmt::format(fmt::runtime(feature), width),
                fmt::format("{}-bit numbers in {}", width, place));
      }
    }
  }

  void check_variable(const ParsedInstruction& variable) const {
    const uint32_t type = index_.pointee_of(variable.result).result;
    if (is_uniform_buffer(index_, variable)) {
      check_narrow(type, "a uniform buffer", "uniformAndStorageBuffer{}BitAccess");
    } else if (variable[3] == storage::StorageBuffer || variable[3] == storage::Uniform) {
      check_narrow(type, "a buffer", "storageBuffer{}BitAccess");
    } else if (variable[3] == storage::PushConstant) {
      check_narrow(type, "its push constants", "storagePushConstant{}");
    } else if (variable[3] == storage::Workgroup) {
      if (index_.decoration(type, decoration::Block)) {
        check_narrow(type, "a block of shared memory", "workgroupMemoryExplicitLayout{}BitAccess");
      }
      if (variable.words.size() > 4) {
        require("shaderZeroInitializeWorkgroupMemory", "shared memory that starts as zeros");
      }
    }
  }

  void check_float_control(uint32_t kind, uint32_t width) const {
    constexpr std::string_view names[] = {"DenormPreserve", "DenormFlushToZero",
                                          "SignedZeroInfNanPreserve", "RoundingModeRTE",
                                          "RoundingModeRTZ"};
    if (kind >= mode::DenormPreserve && kind <= mode::RoundingModeRTZ) {
      const std::string_view name = names[kind - mode::DenormPreserve];
      require(fmt::format("shader{}Float{}", name, width),
              fmt::format("the mode {} for {}-bit floats", name, width));
    }
  }

  void check_subgroup_types(const ParsedInstruction& operation) const {
    for (const uint32_t id : operation.uses) {
      const uint32_t type = index_.definition(id).type;
      const Instruction& number = scalar_of(type != 0 ? type : id);
      if ((number.opcode() == Op::TypeInt && number[2] != 32) ||
          (number.opcode() == Op::TypeFloat && number[2] == 16)) {
        require("shaderSubgroupExtendedTypes",
                fmt::format("a subgroup operation on {}-bit numbers", number[2]));
      }
    }
  }

  const Index& index_;
  const Layouts& layouts_;
  const ShaderSupport& support_;
};

}  // namespace

void check_instructions(const Index& index, const Layouts& layouts, const ShaderSupport& support) {
  const FeatureChecker checker(index, layouts, support);
  for (const ParsedInstruction& instruction : index.instructions()) {
    checker.check(instruction);
  }
}

}  // namespace halyard::vulkan::spirv
