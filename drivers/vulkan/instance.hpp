// The Vulkan loader, one instance of it, and the validation layer.
#pragma once

#include "functions.hpp"
#include "options.hpp"

namespace halyard::vulkan {

class Instance {
 public:
  // Throws HY_UNAVAILABLE, with the reason, if the machine lacks a part.
  explicit Instance(Validation validation);
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  VkInstance handle = VK_NULL_HANDLE;
  uint32_t version = 0;  // the newest that both the loader and this driver know
  InstanceFunctions vk;
  PFN_vkGetInstanceProcAddr find = nullptr;  // for functions that older headers lack

 private:
  VkDebugUtilsMessengerEXT messenger_ = VK_NULL_HANDLE;
};

}  // namespace halyard::vulkan
