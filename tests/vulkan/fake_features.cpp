#include "fake_features.hpp"

#include <algorithm>
#include <cstddef>
#include <stdexcept>

namespace halyard::testing {
namespace {

struct FeatureStruct {
  VkStructureType type;
  const char* extension;  // null if it is in Vulkan 1.2
  std::map<std::string, size_t, std::less<>> offsets;
};

const std::vector<FeatureStruct>& feature_structs() {
#define CORE(member) {#member, offsetof(VkPhysicalDeviceFeatures2, features.member)}
#define IN(Struct, member) {#member, offsetof(VkPhysicalDevice##Struct, member)}
  static const std::vector<FeatureStruct> all{
      {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
       nullptr,
       {CORE(shaderFloat64), CORE(shaderInt64), CORE(shaderInt16)}},
      {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
       nullptr,
       {IN(Vulkan11Features, storageBuffer16BitAccess),
        IN(Vulkan11Features, uniformAndStorageBuffer16BitAccess),
        IN(Vulkan11Features, storagePushConstant16),
        IN(Vulkan11Features, variablePointersStorageBuffer),
        IN(Vulkan11Features, variablePointers)}},
      {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
       nullptr,
       {IN(Vulkan12Features, bufferDeviceAddress), IN(Vulkan12Features, shaderFloat16),
        IN(Vulkan12Features, shaderInt8), IN(Vulkan12Features, storageBuffer8BitAccess),
        IN(Vulkan12Features, uniformAndStorageBuffer8BitAccess),
        IN(Vulkan12Features, storagePushConstant8), IN(Vulkan12Features, shaderBufferInt64Atomics),
        IN(Vulkan12Features, shaderSharedInt64Atomics), IN(Vulkan12Features, vulkanMemoryModel),
        IN(Vulkan12Features, vulkanMemoryModelDeviceScope), IN(Vulkan12Features, scalarBlockLayout),
        IN(Vulkan12Features, uniformBufferStandardLayout),
        IN(Vulkan12Features, shaderSubgroupExtendedTypes)}},
      {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES,
       "VK_EXT_subgroup_size_control",
       {IN(SubgroupSizeControlFeatures, subgroupSizeControl),
        IN(SubgroupSizeControlFeatures, computeFullSubgroups)}},
      {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_FEATURES,
       "VK_KHR_maintenance4",
       {IN(Maintenance4Features, maintenance4)}},
      {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES,
       "VK_KHR_shader_integer_dot_product",
       {IN(ShaderIntegerDotProductFeatures, shaderIntegerDotProduct)}},
      {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT,
       "VK_EXT_robustness2",
       {IN(Robustness2FeaturesEXT, robustBufferAccess2),
        IN(Robustness2FeaturesEXT, nullDescriptor)}},
      {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT,
       "VK_EXT_shader_atomic_float",
       {IN(ShaderAtomicFloatFeaturesEXT, shaderBufferFloat32Atomics),
        IN(ShaderAtomicFloatFeaturesEXT, shaderBufferFloat32AtomicAdd),
        IN(ShaderAtomicFloatFeaturesEXT, shaderBufferFloat64Atomics),
        IN(ShaderAtomicFloatFeaturesEXT, shaderBufferFloat64AtomicAdd),
        IN(ShaderAtomicFloatFeaturesEXT, shaderSharedFloat32Atomics),
        IN(ShaderAtomicFloatFeaturesEXT, shaderSharedFloat32AtomicAdd),
        IN(ShaderAtomicFloatFeaturesEXT, shaderSharedFloat64Atomics),
        IN(ShaderAtomicFloatFeaturesEXT, shaderSharedFloat64AtomicAdd)}},
      {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_2_FEATURES_EXT,
       "VK_EXT_shader_atomic_float2",
       {IN(ShaderAtomicFloat2FeaturesEXT, shaderBufferFloat16Atomics),
        IN(ShaderAtomicFloat2FeaturesEXT, shaderBufferFloat16AtomicAdd),
        IN(ShaderAtomicFloat2FeaturesEXT, shaderBufferFloat16AtomicMinMax),
        IN(ShaderAtomicFloat2FeaturesEXT, shaderBufferFloat32AtomicMinMax),
        IN(ShaderAtomicFloat2FeaturesEXT, shaderBufferFloat64AtomicMinMax),
        IN(ShaderAtomicFloat2FeaturesEXT, shaderSharedFloat16Atomics),
        IN(ShaderAtomicFloat2FeaturesEXT, shaderSharedFloat16AtomicAdd),
        IN(ShaderAtomicFloat2FeaturesEXT, shaderSharedFloat16AtomicMinMax),
        IN(ShaderAtomicFloat2FeaturesEXT, shaderSharedFloat32AtomicMinMax),
        IN(ShaderAtomicFloat2FeaturesEXT, shaderSharedFloat64AtomicMinMax)}},
      {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CLOCK_FEATURES_KHR,
       "VK_KHR_shader_clock",
       {IN(ShaderClockFeaturesKHR, shaderSubgroupClock),
        IN(ShaderClockFeaturesKHR, shaderDeviceClock)}},
#ifdef VK_KHR_cooperative_matrix
      {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR,
       "VK_KHR_cooperative_matrix",
       {IN(CooperativeMatrixFeaturesKHR, cooperativeMatrix),
        IN(CooperativeMatrixFeaturesKHR, cooperativeMatrixRobustBufferAccess)}},
#endif
#ifdef VK_KHR_shader_bfloat16
      {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR,
       "VK_KHR_shader_bfloat16",
       {IN(ShaderBfloat16FeaturesKHR, shaderBFloat16Type),
        IN(ShaderBfloat16FeaturesKHR, shaderBFloat16DotProduct),
        IN(ShaderBfloat16FeaturesKHR, shaderBFloat16CooperativeMatrix)}},
#endif
  };
#undef IN
#undef CORE
  return all;
}

VkBool32& member_at(void* features, size_t offset) {
  return *reinterpret_cast<VkBool32*>(static_cast<std::byte*>(features) + offset);
}

bool real_device_knows(const RealDevice& real, const FeatureStruct& kind) {
  return !kind.extension || real.extensions.contains(kind.extension);
}

// The real device must not be shown the struct of an extension that it lacks.
void unlink_unknown(const RealDevice& real, VkPhysicalDeviceFeatures2& features) {
  auto* link = reinterpret_cast<VkBaseOutStructure*>(&features);
  while (link->pNext) {
    const auto kind =
        std::ranges::find(feature_structs(), link->pNext->sType, &FeatureStruct::type);
    if (kind != feature_structs().end() && !real_device_knows(real, *kind)) {
      link->pNext = link->pNext->pNext;
    } else {
      link = link->pNext;
    }
  }
}

}  // namespace

std::set<std::string> fake_extensions(const RealDevice& real, const FakeDevice& fake) {
  std::set<std::string> names = real.extensions;
  names.erase("VK_KHR_cooperative_matrix");  // a fake has only the shapes that it is given
  for (const auto& [name, on] : fake.features) {
    if (name.starts_with("VK_")) {
      on ? void(names.insert(name)) : void(names.erase(name));
      continue;
    }
    const auto kind = std::ranges::find_if(
        feature_structs(), [&](const FeatureStruct& each) { return each.offsets.contains(name); });
    if (kind == feature_structs().end()) {
      throw std::invalid_argument("the loader double cannot fake " + name);
    }
    if (on && kind->extension) {
      names.insert(kind->extension);
    }
  }
  return names;
}

void report_fake_features(const RealDevice& real, const FakeDevice& fake,
                          VkPhysicalDeviceFeatures2& features) {
  // The driver asks about one struct at a time, so only this pointer can change.
  void* const asked = features.pNext;
  unlink_unknown(real, features);
  real.get_features(real.handle, &features);
  features.pNext = asked;
  for (const FeatureStruct& kind : feature_structs()) {
    void* link = find_link<void>(&features, kind.type);
    for (const auto& [name, on] : fake.features) {
      if (link && kind.offsets.contains(name)) {
        member_at(link, kind.offsets.at(name)) = on;
      }
    }
  }
}

void keep_real_features(const RealDevice& real, VkPhysicalDeviceFeatures2& features) {
  unlink_unknown(real, features);
  for (const FeatureStruct& kind : feature_structs()) {
    void* link = find_link<void>(&features, kind.type);
    if (!link) {
      continue;
    }
    struct {
      VkBaseOutStructure header;
      VkBool32 members[64];  // as many as any feature struct has
    } other{{kind.type}};
    VkPhysicalDeviceFeatures2 head{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
    head.pNext = kind.type == head.sType ? nullptr : &other;
    real.get_features(real.handle, &head);
    for (const auto& [name, offset] : kind.offsets) {
      member_at(link, offset) &= member_at(head.pNext ? head.pNext : &head, offset);
    }
  }
}

std::set<std::string> names_of_enabled(VkPhysicalDeviceFeatures2& features) {
  std::set<std::string> names;
  for (const FeatureStruct& kind : feature_structs()) {
    void* link = find_link<void>(&features, kind.type);
    for (const auto& [name, offset] : kind.offsets) {
      if (link && member_at(link, offset)) {
        names.insert(name);
      }
    }
  }
  return names;
}

}  // namespace halyard::testing
