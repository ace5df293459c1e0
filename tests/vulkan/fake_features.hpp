// How the loader double gives a fake device other features and extensions than the real one has.
#pragma once

#include "loader_double.hpp"

namespace halyard::testing {

struct RealDevice {
  VkPhysicalDevice handle;
  PFN_vkGetPhysicalDeviceFeatures2 get_features;
  std::set<std::string> extensions;
};

// The struct of that type in the pNext chain that starts at `head`, or null.
template <class Link>
Link* find_link(void* head, VkStructureType type) {
  auto* link = static_cast<VkBaseOutStructure*>(head);
  while (link && link->sType != type) {
    link = link->pNext;
  }
  return reinterpret_cast<Link*>(link);
}

std::set<std::string> fake_extensions(const RealDevice& real, const FakeDevice& fake);
// Answers vkGetPhysicalDeviceFeatures2 for the fake.
void report_fake_features(const RealDevice& real, const FakeDevice& fake,
                          VkPhysicalDeviceFeatures2& features);
// Takes out of a request to vkCreateDevice whatever only a fake offered.
void keep_real_features(const RealDevice& real, VkPhysicalDeviceFeatures2& features);
std::set<std::string> names_of_enabled(VkPhysicalDeviceFeatures2& features);

}  // namespace halyard::testing
