#include "spirv/capabilities.hpp"

#include <algorithm>
#include <array>

#include "error.hpp"
#include "spirv/tools.hpp"

namespace halyard::vulkan::spirv {
namespace {

// Any one of these Vulkan features is enough. With none listed, every device will do.
using AnyFeature = std::array<std::string_view, 3>;

struct Capability {
  uint32_t number;
  std::string_view name;
  AnyFeature features{};
};

// From the tables in the Vulkan specification's appendix on SPIR-V. Where there is a choice of
// features, check_instructions tests each instruction against the one that it needs.
constexpr Capability capabilities[] = {
    {0, "Matrix"},
    {1, "Shader"},
    {9, "Float16", {"shaderFloat16"}},
    {10, "Float64", {"shaderFloat64"}},
    {11, "Int64", {"shaderInt64"}},
    {12, "Int64Atomics", {"shaderBufferInt64Atomics", "shaderSharedInt64Atomics"}},
    {22, "Int16", {"shaderInt16"}},
    {39, "Int8", {"shaderInt8"}},
    // A module may have these for its other entry points. Reflection refuses a kernel's images.
    {40, "InputAttachment"},
    {43, "Sampled1D"},
    {44, "Image1D"},
    {46, "SampledBuffer"},
    {47, "ImageBuffer"},
    {49, "StorageImageExtendedFormats"},
    {50, "ImageQuery"},
    {51, "DerivativeControl"},
    {61, "GroupNonUniform", {"VK_SUBGROUP_FEATURE_BASIC_BIT"}},
    {62, "GroupNonUniformVote", {"VK_SUBGROUP_FEATURE_VOTE_BIT"}},
    {63, "GroupNonUniformArithmetic", {"VK_SUBGROUP_FEATURE_ARITHMETIC_BIT"}},
    {64, "GroupNonUniformBallot", {"VK_SUBGROUP_FEATURE_BALLOT_BIT"}},
    {65, "GroupNonUniformShuffle", {"VK_SUBGROUP_FEATURE_SHUFFLE_BIT"}},
    {66, "GroupNonUniformShuffleRelative", {"VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT"}},
    {67, "GroupNonUniformClustered", {"VK_SUBGROUP_FEATURE_CLUSTERED_BIT"}},
    {68, "GroupNonUniformQuad", {"VK_SUBGROUP_FEATURE_QUAD_BIT"}},
    {4212, "Float8EXT", {"shaderFloat8"}},
    {4213, "Float8CooperativeMatrixEXT", {"shaderFloat8CooperativeMatrix"}},
    {4423, "SubgroupBallotKHR", {"VK_EXT_shader_subgroup_ballot"}},
    {4428, "WorkgroupMemoryExplicitLayoutKHR", {"workgroupMemoryExplicitLayout"}},
    {4429,
     "WorkgroupMemoryExplicitLayout8BitAccessKHR",
     {"workgroupMemoryExplicitLayout8BitAccess"}},
    {4430,
     "WorkgroupMemoryExplicitLayout16BitAccessKHR",
     {"workgroupMemoryExplicitLayout16BitAccess"}},
    {4431, "SubgroupVoteKHR", {"VK_EXT_shader_subgroup_vote"}},
    {4433, "StorageBuffer16BitAccess", {"storageBuffer16BitAccess"}},
    {4434, "UniformAndStorageBuffer16BitAccess", {"uniformAndStorageBuffer16BitAccess"}},
    {4435, "StoragePushConstant16", {"storagePushConstant16"}},
    {4437, "DeviceGroup"},
    {4441, "VariablePointersStorageBuffer", {"variablePointersStorageBuffer"}},
    {4442, "VariablePointers", {"variablePointers"}},
    {4448, "StorageBuffer8BitAccess", {"storageBuffer8BitAccess"}},
    {4449, "UniformAndStorageBuffer8BitAccess", {"uniformAndStorageBuffer8BitAccess"}},
    {4450, "StoragePushConstant8", {"storagePushConstant8"}},
    {4464,
     "DenormPreserve",
     {"shaderDenormPreserveFloat16", "shaderDenormPreserveFloat32", "shaderDenormPreserveFloat64"}},
    {4465,
     "DenormFlushToZero",
     {"shaderDenormFlushToZeroFloat16", "shaderDenormFlushToZeroFloat32",
      "shaderDenormFlushToZeroFloat64"}},
    {4466,
     "SignedZeroInfNanPreserve",
     {"shaderSignedZeroInfNanPreserveFloat16", "shaderSignedZeroInfNanPreserveFloat32",
      "shaderSignedZeroInfNanPreserveFloat64"}},
    {4467,
     "RoundingModeRTE",
     {"shaderRoundingModeRTEFloat16", "shaderRoundingModeRTEFloat32",
      "shaderRoundingModeRTEFloat64"}},
    {4468,
     "RoundingModeRTZ",
     {"shaderRoundingModeRTZFloat16", "shaderRoundingModeRTZFloat32",
      "shaderRoundingModeRTZFloat64"}},
    {5055, "ShaderClockKHR", {"shaderSubgroupClock", "shaderDeviceClock"}},
    {5087, "QuadControlKHR", {"shaderQuadControl"}},
    {5116, "BFloat16TypeKHR", {"shaderBFloat16Type"}},
    {5117, "BFloat16DotProductKHR", {"shaderBFloat16DotProduct"}},
    {5118, "BFloat16CooperativeMatrixKHR", {"shaderBFloat16CooperativeMatrix"}},
    {5301, "ShaderNonUniform"},
    {5345, "VulkanMemoryModel", {"vulkanMemoryModel"}},
    {5346, "VulkanMemoryModelDeviceScope", {"vulkanMemoryModelDeviceScope"}},
    {5347, "PhysicalStorageBufferAddresses", {"bufferDeviceAddress"}},
    {5379, "DemoteToHelperInvocation", {"shaderDemoteToHelperInvocation"}},
    {5612,
     "AtomicFloat32MinMaxEXT",
     {"shaderBufferFloat32AtomicMinMax", "shaderSharedFloat32AtomicMinMax"}},
    {5613,
     "AtomicFloat64MinMaxEXT",
     {"shaderBufferFloat64AtomicMinMax", "shaderSharedFloat64AtomicMinMax"}},
    {5616,
     "AtomicFloat16MinMaxEXT",
     {"shaderBufferFloat16AtomicMinMax", "shaderSharedFloat16AtomicMinMax"}},
    {5629, "ExpectAssumeKHR", {"shaderExpectAssume"}},
    {6016, "DotProductInputAll", {"shaderIntegerDotProduct"}},
    {6017, "DotProductInput4x8Bit", {"shaderIntegerDotProduct"}},
    {6018, "DotProductInput4x8BitPacked", {"shaderIntegerDotProduct"}},
    {6019, "DotProduct", {"shaderIntegerDotProduct"}},
    {6022, "CooperativeMatrixKHR", {"cooperativeMatrix"}},
    {6024, "ReplicatedCompositesEXT", {"shaderReplicatedComposites"}},
    {6026, "GroupNonUniformRotateKHR", {"shaderSubgroupRotate"}},
    {6029, "FloatControls2", {"shaderFloatControls2"}},
    {6030, "FMAKHR", {"shaderFmaFloat16", "shaderFmaFloat32", "shaderFmaFloat64"}},
    {6033, "AtomicFloat32AddEXT", {"shaderBufferFloat32AtomicAdd", "shaderSharedFloat32AtomicAdd"}},
    {6034, "AtomicFloat64AddEXT", {"shaderBufferFloat64AtomicAdd", "shaderSharedFloat64AtomicAdd"}},
    {6095, "AtomicFloat16AddEXT", {"shaderBufferFloat16AtomicAdd", "shaderSharedFloat16AtomicAdd"}},
};

// The optional capabilities that only images and samplers need.
constexpr uint32_t image_capabilities[] = {25, 27, 29,   31,   34,   41,   42,   45,   48,
                                           55, 56, 5016, 5304, 5305, 5307, 5309, 5311, 5312};

constexpr uint32_t kernel_capability = 6;  // OpenCL's counterpart of Shader

struct Extension {
  std::string_view name;
  std::string_view feature{};  // empty if it is part of Vulkan 1.2
};

constexpr Extension extensions[] = {
    {"SPV_EXT_demote_to_helper_invocation", "shaderDemoteToHelperInvocation"},
    {"SPV_EXT_descriptor_indexing"},
    {"SPV_EXT_float8", "VK_EXT_shader_float8"},
    {"SPV_EXT_replicated_composites", "shaderReplicatedComposites"},
    {"SPV_EXT_shader_atomic_float16_add", "VK_EXT_shader_atomic_float2"},
    {"SPV_EXT_shader_atomic_float_add", "VK_EXT_shader_atomic_float"},
    {"SPV_EXT_shader_atomic_float_min_max", "VK_EXT_shader_atomic_float2"},
    {"SPV_KHR_16bit_storage"},
    {"SPV_KHR_8bit_storage"},
    {"SPV_KHR_bfloat16", "shaderBFloat16Type"},
    {"SPV_KHR_cooperative_matrix", "cooperativeMatrix"},
    {"SPV_KHR_device_group"},
    {"SPV_KHR_expect_assume", "shaderExpectAssume"},
    {"SPV_KHR_float_controls"},
    {"SPV_KHR_float_controls2", "shaderFloatControls2"},
    {"SPV_KHR_fma", "VK_KHR_shader_fma"},
    {"SPV_KHR_integer_dot_product", "shaderIntegerDotProduct"},
    {"SPV_KHR_maximal_reconvergence", "shaderMaximalReconvergence"},
    {"SPV_KHR_no_integer_wrap_decoration"},
    {"SPV_KHR_non_semantic_info", "VK_KHR_shader_non_semantic_info"},
    {"SPV_KHR_physical_storage_buffer"},
    {"SPV_KHR_quad_control", "shaderQuadControl"},
    {"SPV_KHR_shader_ballot", "VK_EXT_shader_subgroup_ballot"},
    {"SPV_KHR_shader_clock", "VK_KHR_shader_clock"},
    {"SPV_KHR_storage_buffer_storage_class"},
    {"SPV_KHR_subgroup_rotate", "shaderSubgroupRotate"},
    {"SPV_KHR_subgroup_uniform_control_flow", "shaderSubgroupUniformControlFlow"},
    {"SPV_KHR_subgroup_vote", "VK_EXT_shader_subgroup_vote"},
    {"SPV_KHR_terminate_invocation", "shaderTerminateInvocation"},
    {"SPV_KHR_variable_pointers"},
    {"SPV_KHR_vulkan_memory_model"},
    {"SPV_KHR_workgroup_memory_explicit_layout", "workgroupMemoryExplicitLayout"},
};

constexpr std::string_view not_supported = "Halyard does not support it";

// Empty if any of the features is enabled.
std::string why_none(const AnyFeature& features, const ShaderSupport& support) {
  std::string causes;
  for (const std::string_view feature : features) {
    if (feature.empty()) {
      break;
    }
    const std::optional<std::string> cause = support.why_not_feature(feature);
    if (!cause) {
      return {};
    }
    causes += (causes.empty() ? "" : ", and ") + *cause;
  }
  return causes;
}

void check_version(const Words& module, uint32_t vulkan_version) {
  constexpr uint32_t newest = 6;
  const uint32_t minor = minor_version(module);
  // The validator reports a version that is not of the form 1.x.
  if ((module[1] & ~0xff00U) != 0x10000) {
    return;
  }
  if (minor > newest) {
    throw Error(HY_UNSUPPORTED, "the SPIR-V has version 1.{}, but Halyard reads up to 1.{}", minor,
                newest);
  }
  if (minor == newest && vulkan_version < VK_API_VERSION_1_3) {
    throw Error(HY_UNSUPPORTED,
                "SPIR-V 1.6 needs Vulkan 1.3, but the device or its loader has only 1.2; compile "
                "the shader for Vulkan 1.2");
  }
}

void check_capability(uint32_t number, const ShaderSupport& support) {
  std::string name;
  std::string cause;
  if (const auto* known = std::ranges::find(capabilities, number, &Capability::number);
      known != std::end(capabilities)) {
    name = known->name;
    cause = why_none(known->features, support);
  } else {
    name = capability_name(number);
    cause = std::ranges::count(image_capabilities, number) > 0
                ? "Halyard binds only buffers: images, texel buffers and samplers are out of its "
                  "scope"
                : not_supported;
  }
  if (!cause.empty()) {
    throw Error(HY_UNSUPPORTED, "the SPIR-V needs the capability {}, but {}",
                name.empty() ? std::to_string(number) : name, cause);
  }
}

void check_extension(std::string_view name, const ShaderSupport& support) {
  const auto* known = std::ranges::find(extensions, name, &Extension::name);
  const std::string cause = known == std::end(extensions) ? std::string(not_supported)
                                                          : why_none({known->feature}, support);
  if (!cause.empty()) {
    throw Error(HY_UNSUPPORTED, "the SPIR-V needs the extension {}, but {}", name, cause);
  }
}

}  // namespace

void check_declarations(const Words& module, const ShaderSupport& support,
                        uint32_t vulkan_version) {
  check_version(module, vulkan_version);
  const std::vector<Instruction> instructions = instructions_of(module);
  // An OpenCL module's other capabilities would be refused with a less useful message.
  const auto is_for_opencl = [](const Instruction& instruction) {
    return instruction.opcode() == Op::Capability && instruction[1] == kernel_capability;
  };
  if (std::ranges::any_of(instructions, is_for_opencl)) {
    throw Error(HY_INVALID_ARGUMENT, "the SPIR-V was compiled for OpenCL, and not for Vulkan");
  }
  for (const Instruction& instruction : instructions) {
    if (instruction.opcode() == Op::Capability) {
      check_capability(instruction[1], support);
    } else if (instruction.opcode() == Op::Extension) {
      check_extension(instruction.text(1), support);
    }
  }
}

}  // namespace halyard::vulkan::spirv
