// Chooses the optional features and extensions to enable on a device.
#pragma once

#include <memory>

#include "adapter.hpp"
#include "shader_support.hpp"

namespace halyard::vulkan {

// Only what kernels can use is enabled, because some other features slow a device down.
class Features {
 public:
  // Opens nothing. The instance and the adapter are used only during construction.
  Features(const Instance& instance, const Adapter& adapter);

  // These three go in VkDeviceCreateInfo.
  const void* chain_head() const { return chain_.pNext; }
  VkPhysicalDeviceFeatures core{};
  std::vector<const char*> extensions;

  ShaderSupport shaders;
  // Answers that recording and allocation need, kept here to spare them a look-up by name.
  bool timestamps = false;
  bool null_descriptors = false;
  bool addresses = false;

 private:
  void enable_core_features();
  void enable_promoted_features();
  void enable_extension_features();
  void enable_recent_features();
  void enable_plain_extensions();
  void read_float_controls();
  void read_subgroups();
  void read_matrix_shapes();

  // Returns whether the device has the extension, or a version in which it is core.
  bool enable_extension(const char* name, uint32_t core_version = UINT32_MAX);
  template <class Struct>
  void enable(bool available, VkStructureType type, auto... members);
  void copy(auto& offered, auto& enabled, auto... members);
  void note(std::string_view feature, bool enabled);
  void note_missing_headers(const char* extension, std::initializer_list<const char*> features);

  const Instance& instance_;
  const Adapter& adapter_;
  struct {
    void* pNext = nullptr;
  } chain_;
  std::vector<std::shared_ptr<void>> links_;  // own the feature structs of the chain
};

}  // namespace halyard::vulkan
