#include "features.hpp"

#include <span>
#include <utility>

namespace halyard::vulkan {

// Stands for one member of a feature struct, and gives its name and its address in such a struct.
#define FEATURE(member) [](auto& features) { return std::pair(#member, &features.member); }

void Features::note(std::string_view feature, bool enabled) {
  shaders.features[feature] =
      enabled ? ShaderSupport::State::enabled : ShaderSupport::State::device_lacks;
}

// A device without the extension lacks its features, whatever the headers know.
void Features::note_missing_headers(const char* extension,
                                    std::initializer_list<const char*> features) {
  const auto state = adapter_.has_extension(extension) ? ShaderSupport::State::headers_lack
                                                       : ShaderSupport::State::device_lacks;
  shaders.features[extension] = state;
  for (const char* feature : features) {
    shaders.features[feature] = state;
  }
}

bool Features::enable_extension(const char* name, uint32_t core_version) {
  const bool is_core = adapter_.version >= core_version;
  const bool offered = adapter_.has_extension(name);
  if (offered && !is_core) {
    extensions.push_back(name);
  }
  note(name, offered || is_core);
  return offered || is_core;
}

void Features::copy(auto& offered, auto& enabled, auto... members) {
  ((*members(enabled).second = *members(offered).second), ...);
  (note(members(enabled).first, *members(enabled).second != VK_FALSE), ...);
}

// Enables each of the members that the device offers. Vulkan forbids naming a struct that is not
// `available`, so its members are only noted as lacking.
template <class Struct>
void Features::enable(bool available, VkStructureType type, auto... members) {
  Struct offered{type};
  const auto enabled = std::make_shared<Struct>(offered);
  if (available) {
    VkPhysicalDeviceFeatures2 query{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &offered};
    instance_.vk.GetPhysicalDeviceFeatures2(adapter_.handle, &query);
    links_.push_back(enabled);
    chain(chain_, *enabled);
  }
  copy(offered, *enabled, members...);
}

Features::Features(const Instance& instance, const Adapter& adapter)
    : instance_(instance), adapter_(adapter) {
  enable_core_features();
  enable_promoted_features();
  enable_extension_features();
  enable_recent_features();
  enable_plain_extensions();
  read_float_controls();
  read_subgroups();
  read_matrix_shapes();

  const VkPhysicalDeviceLimits& limits = adapter.properties.limits;
  shaders.uniform_alignment = static_cast<uint32_t>(limits.minUniformBufferOffsetAlignment);
  shaders.max_uniform_range = limits.maxUniformBufferRange;
  null_descriptors = shaders.has("nullDescriptor");
  addresses = shaders.has("bufferDeviceAddress");
  // A narrower counter wraps, and only this extension makes one clock of all submissions' stamps.
  timestamps = adapter.timestamp_bits == 64 &&
               (limits.timestampPeriod == 1 || shaders.has("shaderInt64")) &&
               enable_extension("VK_EXT_calibrated_timestamps");
}

void Features::enable_core_features() {
  VkPhysicalDeviceFeatures2 offered{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  instance_.vk.GetPhysicalDeviceFeatures2(adapter_.handle, &offered);
  // Buffers share blocks, so without robust access a kernel's overrun would harm another buffer.
  copy(offered.features, core, FEATURE(robustBufferAccess), FEATURE(shaderFloat64),
       FEATURE(shaderInt64), FEATURE(shaderInt16));
  enable<VkPhysicalDeviceVulkan11Features>(
      true, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
      FEATURE(storageBuffer16BitAccess), FEATURE(uniformAndStorageBuffer16BitAccess),
      FEATURE(storagePushConstant16), FEATURE(variablePointersStorageBuffer),
      FEATURE(variablePointers));
  enable<VkPhysicalDeviceVulkan12Features>(
      true, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, FEATURE(timelineSemaphore),
      FEATURE(bufferDeviceAddress), FEATURE(shaderFloat16), FEATURE(shaderInt8),
      FEATURE(storageBuffer8BitAccess), FEATURE(uniformAndStorageBuffer8BitAccess),
      FEATURE(storagePushConstant8), FEATURE(shaderBufferInt64Atomics),
      FEATURE(shaderSharedInt64Atomics), FEATURE(vulkanMemoryModel),
      FEATURE(vulkanMemoryModelDeviceScope), FEATURE(vulkanMemoryModelAvailabilityVisibilityChains),
      FEATURE(scalarBlockLayout), FEATURE(uniformBufferStandardLayout),
      FEATURE(shaderSubgroupExtendedTypes), FEATURE(subgroupBroadcastDynamicId));
}

// These are core in Vulkan 1.3 and extensions of 1.2. The same structs serve both versions.
void Features::enable_promoted_features() {
  enable<VkPhysicalDeviceSubgroupSizeControlFeatures>(
      enable_extension("VK_EXT_subgroup_size_control", VK_API_VERSION_1_3),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES,
      FEATURE(subgroupSizeControl), FEATURE(computeFullSubgroups));
  enable<VkPhysicalDeviceMaintenance4Features>(
      enable_extension("VK_KHR_maintenance4", VK_API_VERSION_1_3),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_FEATURES, FEATURE(maintenance4));
  enable<VkPhysicalDeviceShaderIntegerDotProductFeatures>(
      enable_extension("VK_KHR_shader_integer_dot_product", VK_API_VERSION_1_3),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES,
      FEATURE(shaderIntegerDotProduct));
  enable<VkPhysicalDeviceZeroInitializeWorkgroupMemoryFeatures>(
      enable_extension("VK_KHR_zero_initialize_workgroup_memory", VK_API_VERSION_1_3),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ZERO_INITIALIZE_WORKGROUP_MEMORY_FEATURES,
      FEATURE(shaderZeroInitializeWorkgroupMemory));
  enable<VkPhysicalDeviceShaderDemoteToHelperInvocationFeatures>(
      enable_extension("VK_EXT_shader_demote_to_helper_invocation", VK_API_VERSION_1_3),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_DEMOTE_TO_HELPER_INVOCATION_FEATURES,
      FEATURE(shaderDemoteToHelperInvocation));
  enable<VkPhysicalDeviceShaderTerminateInvocationFeatures>(
      enable_extension("VK_KHR_shader_terminate_invocation", VK_API_VERSION_1_3),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_TERMINATE_INVOCATION_FEATURES,
      FEATURE(shaderTerminateInvocation));
  enable_extension("VK_KHR_shader_non_semantic_info", VK_API_VERSION_1_3);
}

void Features::enable_extension_features() {
  enable<VkPhysicalDeviceRobustness2FeaturesEXT>(
      enable_extension("VK_EXT_robustness2"),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT, FEATURE(robustBufferAccess2),
      FEATURE(nullDescriptor));
  enable<VkPhysicalDeviceShaderAtomicFloatFeaturesEXT>(
      enable_extension("VK_EXT_shader_atomic_float"),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT,
      FEATURE(shaderBufferFloat32Atomics), FEATURE(shaderBufferFloat32AtomicAdd),
      FEATURE(shaderBufferFloat64Atomics), FEATURE(shaderBufferFloat64AtomicAdd),
      FEATURE(shaderSharedFloat32Atomics), FEATURE(shaderSharedFloat32AtomicAdd),
      FEATURE(shaderSharedFloat64Atomics), FEATURE(shaderSharedFloat64AtomicAdd));
  enable<VkPhysicalDeviceShaderAtomicFloat2FeaturesEXT>(
      enable_extension("VK_EXT_shader_atomic_float2"),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_2_FEATURES_EXT,
      FEATURE(shaderBufferFloat16Atomics), FEATURE(shaderBufferFloat16AtomicAdd),
      FEATURE(shaderBufferFloat16AtomicMinMax), FEATURE(shaderBufferFloat32AtomicMinMax),
      FEATURE(shaderBufferFloat64AtomicMinMax), FEATURE(shaderSharedFloat16Atomics),
      FEATURE(shaderSharedFloat16AtomicAdd), FEATURE(shaderSharedFloat16AtomicMinMax),
      FEATURE(shaderSharedFloat32AtomicMinMax), FEATURE(shaderSharedFloat64AtomicMinMax));
  enable<VkPhysicalDeviceShaderClockFeaturesKHR>(
      enable_extension("VK_KHR_shader_clock"),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CLOCK_FEATURES_KHR, FEATURE(shaderSubgroupClock),
      FEATURE(shaderDeviceClock));
  enable<VkPhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR>(
      enable_extension("VK_KHR_shader_subgroup_uniform_control_flow"),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_FEATURES_KHR,
      FEATURE(shaderSubgroupUniformControlFlow));
  enable<VkPhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR>(
      enable_extension("VK_KHR_workgroup_memory_explicit_layout"),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_FEATURES_KHR,
      FEATURE(workgroupMemoryExplicitLayout),
      FEATURE(workgroupMemoryExplicitLayoutScalarBlockLayout),
      FEATURE(workgroupMemoryExplicitLayout8BitAccess),
      FEATURE(workgroupMemoryExplicitLayout16BitAccess));
}

// These are newer than the oldest headers that the driver builds with.
void Features::enable_recent_features() {
#ifdef VK_KHR_cooperative_matrix
  enable<VkPhysicalDeviceCooperativeMatrixFeaturesKHR>(
      enable_extension("VK_KHR_cooperative_matrix"),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR, FEATURE(cooperativeMatrix),
      FEATURE(cooperativeMatrixRobustBufferAccess));
#else
  note_missing_headers("VK_KHR_cooperative_matrix",
                       {"cooperativeMatrix", "cooperativeMatrixRobustBufferAccess"});
#endif
#ifdef VK_KHR_shader_bfloat16
  enable<VkPhysicalDeviceShaderBfloat16FeaturesKHR>(
      enable_extension("VK_KHR_shader_bfloat16"),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR, FEATURE(shaderBFloat16Type),
      FEATURE(shaderBFloat16DotProduct), FEATURE(shaderBFloat16CooperativeMatrix));
#else
  note_missing_headers("VK_KHR_shader_bfloat16", {"shaderBFloat16Type", "shaderBFloat16DotProduct",
                                                  "shaderBFloat16CooperativeMatrix"});
#endif
#ifdef VK_EXT_shader_float8
  enable<VkPhysicalDeviceShaderFloat8FeaturesEXT>(
      enable_extension("VK_EXT_shader_float8"),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT8_FEATURES_EXT, FEATURE(shaderFloat8),
      FEATURE(shaderFloat8CooperativeMatrix));
#else
  note_missing_headers("VK_EXT_shader_float8", {"shaderFloat8", "shaderFloat8CooperativeMatrix"});
#endif
#ifdef VK_KHR_shader_float_controls2
  enable<VkPhysicalDeviceShaderFloatControls2FeaturesKHR>(
      enable_extension("VK_KHR_shader_float_controls2"),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT_CONTROLS_2_FEATURES_KHR,
      FEATURE(shaderFloatControls2));
#else
  note_missing_headers("VK_KHR_shader_float_controls2", {"shaderFloatControls2"});
#endif
#ifdef VK_KHR_shader_fma
  enable<VkPhysicalDeviceShaderFmaFeaturesKHR>(
      enable_extension("VK_KHR_shader_fma"),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FMA_FEATURES_KHR, FEATURE(shaderFmaFloat16),
      FEATURE(shaderFmaFloat32), FEATURE(shaderFmaFloat64));
#else
  note_missing_headers("VK_KHR_shader_fma",
                       {"shaderFmaFloat16", "shaderFmaFloat32", "shaderFmaFloat64"});
#endif
#ifdef VK_KHR_shader_subgroup_rotate
  enable<VkPhysicalDeviceShaderSubgroupRotateFeaturesKHR>(
      enable_extension("VK_KHR_shader_subgroup_rotate"),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SUBGROUP_ROTATE_FEATURES_KHR,
      FEATURE(shaderSubgroupRotate), FEATURE(shaderSubgroupRotateClustered));
#else
  note_missing_headers("VK_KHR_shader_subgroup_rotate",
                       {"shaderSubgroupRotate", "shaderSubgroupRotateClustered"});
#endif
#ifdef VK_KHR_shader_maximal_reconvergence
  enable<VkPhysicalDeviceShaderMaximalReconvergenceFeaturesKHR>(
      enable_extension("VK_KHR_shader_maximal_reconvergence"),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_MAXIMAL_RECONVERGENCE_FEATURES_KHR,
      FEATURE(shaderMaximalReconvergence));
#else
  note_missing_headers("VK_KHR_shader_maximal_reconvergence", {"shaderMaximalReconvergence"});
#endif
#ifdef VK_KHR_shader_quad_control
  enable<VkPhysicalDeviceShaderQuadControlFeaturesKHR>(
      enable_extension("VK_KHR_shader_quad_control"),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_QUAD_CONTROL_FEATURES_KHR,
      FEATURE(shaderQuadControl));
#else
  note_missing_headers("VK_KHR_shader_quad_control", {"shaderQuadControl"});
#endif
#ifdef VK_KHR_shader_expect_assume
  enable<VkPhysicalDeviceShaderExpectAssumeFeaturesKHR>(
      enable_extension("VK_KHR_shader_expect_assume"),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_EXPECT_ASSUME_FEATURES_KHR,
      FEATURE(shaderExpectAssume));
#else
  note_missing_headers("VK_KHR_shader_expect_assume", {"shaderExpectAssume"});
#endif
#ifdef VK_KHR_shader_relaxed_extended_instruction
  enable<VkPhysicalDeviceShaderRelaxedExtendedInstructionFeaturesKHR>(
      enable_extension("VK_KHR_shader_relaxed_extended_instruction"),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_RELAXED_EXTENDED_INSTRUCTION_FEATURES_KHR,
      FEATURE(shaderRelaxedExtendedInstruction));
#else
  note_missing_headers("VK_KHR_shader_relaxed_extended_instruction",
                       {"shaderRelaxedExtendedInstruction"});
#endif
#ifdef VK_EXT_shader_replicated_composites
  enable<VkPhysicalDeviceShaderReplicatedCompositesFeaturesEXT>(
      enable_extension("VK_EXT_shader_replicated_composites"),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_REPLICATED_COMPOSITES_FEATURES_EXT,
      FEATURE(shaderReplicatedComposites));
#else
  note_missing_headers("VK_EXT_shader_replicated_composites", {"shaderReplicatedComposites"});
#endif
#ifdef VK_KHR_shader_untyped_pointers
  enable<VkPhysicalDeviceShaderUntypedPointersFeaturesKHR>(
      enable_extension("VK_KHR_shader_untyped_pointers"),
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_UNTYPED_POINTERS_FEATURES_KHR,
      FEATURE(shaderUntypedPointers));
#else
  note_missing_headers("VK_KHR_shader_untyped_pointers", {"shaderUntypedPointers"});
#endif
}

#undef FEATURE

// These have no feature that the driver uses. A device that offers the portability subset must have
// it enabled.
void Features::enable_plain_extensions() {
  for (const char* name :
       {"VK_EXT_external_memory_dma_buf", "VK_EXT_external_memory_host", "VK_EXT_memory_budget",
        "VK_EXT_queue_family_foreign", "VK_EXT_shader_subgroup_ballot",
        "VK_EXT_shader_subgroup_vote", "VK_GOOGLE_decorate_string", "VK_GOOGLE_hlsl_functionality1",
        "VK_GOOGLE_user_type", "VK_KHR_external_memory_fd", "VK_KHR_external_semaphore_fd",
        "VK_KHR_portability_subset"}) {
    enable_extension(name);
  }
}

void Features::read_float_controls() {
#define NOTE(property) note(#property, adapter_.properties12.property != VK_FALSE)
#define NOTE_WIDTHS(control) \
  NOTE(control##Float16);    \
  NOTE(control##Float32);    \
  NOTE(control##Float64)
  NOTE_WIDTHS(shaderDenormPreserve);
  NOTE_WIDTHS(shaderDenormFlushToZero);
  NOTE_WIDTHS(shaderSignedZeroInfNanPreserve);
  NOTE_WIDTHS(shaderRoundingModeRTE);
  NOTE_WIDTHS(shaderRoundingModeRTZ);
#undef NOTE_WIDTHS
#undef NOTE
}

void Features::read_subgroups() {
  const VkPhysicalDeviceVulkan11Properties& basic = adapter_.properties11;
  SubgroupSupport& subgroups = shaders.subgroups;
  subgroups = {.default_size = basic.subgroupSize,
               .min_size = basic.subgroupSize,
               .max_size = basic.subgroupSize,
               .can_require_full = shaders.has("computeFullSubgroups"),
               .operations = basic.subgroupSupportedOperations};
  if (shaders.has("VK_EXT_subgroup_size_control")) {
    VkPhysicalDeviceSubgroupSizeControlProperties control{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
    VkPhysicalDeviceProperties2 query{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &control};
    instance_.vk.GetPhysicalDeviceProperties2(adapter_.handle, &query);
    if (shaders.has("subgroupSizeControl")) {
      subgroups.min_size = control.minSubgroupSize;
      subgroups.max_size = control.maxSubgroupSize;
      subgroups.max_per_workgroup = control.maxComputeWorkgroupSubgroups;
      subgroups.can_require_size =
          (control.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
    }
  }
#define NOTE(bit) note(#bit, (subgroups.operations & (bit)) != 0)
  NOTE(VK_SUBGROUP_FEATURE_BASIC_BIT);
  NOTE(VK_SUBGROUP_FEATURE_VOTE_BIT);
  NOTE(VK_SUBGROUP_FEATURE_ARITHMETIC_BIT);
  NOTE(VK_SUBGROUP_FEATURE_BALLOT_BIT);
  NOTE(VK_SUBGROUP_FEATURE_SHUFFLE_BIT);
  NOTE(VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT);
  NOTE(VK_SUBGROUP_FEATURE_CLUSTERED_BIT);
  NOTE(VK_SUBGROUP_FEATURE_QUAD_BIT);
#undef NOTE
}

void Features::read_matrix_shapes() {
#ifdef VK_KHR_cooperative_matrix
  if (!shaders.has("cooperativeMatrix")) {
    return;
  }
  static const std::map<VkComponentTypeKHR, std::string_view> names{
      {VK_COMPONENT_TYPE_FLOAT16_KHR, "f16"},        {VK_COMPONENT_TYPE_FLOAT32_KHR, "f32"},
      {VK_COMPONENT_TYPE_FLOAT64_KHR, "f64"},        {VK_COMPONENT_TYPE_SINT8_KHR, "i8"},
      {VK_COMPONENT_TYPE_SINT16_KHR, "i16"},         {VK_COMPONENT_TYPE_SINT32_KHR, "i32"},
      {VK_COMPONENT_TYPE_SINT64_KHR, "i64"},         {VK_COMPONENT_TYPE_UINT8_KHR, "u8"},
      {VK_COMPONENT_TYPE_UINT16_KHR, "u16"},         {VK_COMPONENT_TYPE_UINT32_KHR, "u32"},
      {VK_COMPONENT_TYPE_UINT64_KHR, "u64"},
#ifdef VK_KHR_shader_bfloat16
      {VK_COMPONENT_TYPE_BFLOAT16_KHR, "bf16"},
#endif
#ifdef VK_EXT_shader_float8
      {VK_COMPONENT_TYPE_FLOAT8_E4M3_EXT, "f8e4m3"}, {VK_COMPONENT_TYPE_FLOAT8_E5M2_EXT, "f8e5m2"},
#endif
  };
  const auto list = reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
      instance_.find(instance_.handle, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  if (list == nullptr) {
    return;  // a loader or a layer that predates the extension may not pass the function on
  }
  uint32_t count = 0;
  check(list(adapter_.handle, &count, nullptr), "list the shapes of cooperative matrices");
  std::vector<VkCooperativeMatrixPropertiesKHR> offers(
      count, {VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
  check(list(adapter_.handle, &count, offers.data()), "list the shapes of cooperative matrices");
  for (const VkCooperativeMatrixPropertiesKHR& offer : std::span(offers).first(count)) {
    // A type with no name here needs an extension that is not enabled.
    if (names.contains(offer.AType) && names.contains(offer.BType) && names.contains(offer.CType) &&
        names.contains(offer.ResultType)) {
      shaders.matrix_shapes.push_back(
          {offer.MSize, offer.NSize, offer.KSize, names.at(offer.AType), names.at(offer.BType),
           names.at(offer.CType), names.at(offer.ResultType),
           offer.saturatingAccumulation != VK_FALSE, static_cast<uint32_t>(offer.scope)});
    }
  }
#endif
}

}  // namespace halyard::vulkan
