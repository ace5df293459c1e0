#include "instance.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <mutex>

namespace halyard::vulkan {
namespace {

constexpr const char* validation_layer = "VK_LAYER_KHRONOS_validation";

// The loader stays mapped, like the plugin itself.
PFN_vkGetInstanceProcAddr open_loader() {
  void* library = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
  void* find = library ? dlsym(library, "vkGetInstanceProcAddr") : nullptr;
  if (!find) {
    const std::string_view cause = dlerror();
    const bool lacks_descriptors = cause.find(std::strerror(EMFILE)) != std::string_view::npos;
    throw Error(HY_UNAVAILABLE, "the Vulkan loader cannot be loaded ({}); {}", cause,
                lacks_descriptors ? "close files or raise ulimit -n" : "install libvulkan1");
  }
  return reinterpret_cast<PFN_vkGetInstanceProcAddr>(find);
}

uint32_t loader_version(PFN_vkGetInstanceProcAddr find) {
  uint32_t version = VK_API_VERSION_1_0;
  if (const auto query = find(nullptr, "vkEnumerateInstanceVersion")) {
    check(reinterpret_cast<PFN_vkEnumerateInstanceVersion>(query)(&version), "report its version");
  }
  if (version < VK_API_VERSION_1_2) {
    throw Error(HY_UNAVAILABLE, "the Vulkan loader has version 1.{}, and 1.2 is needed",
                VK_API_VERSION_MINOR(version));
  }
  return version;
}

// The loader unloads the GPU drivers with its last instance. Loading them again for each listing
// and opening is slow, and some leak each time, so one bare instance lasts for the process.
void keep_icds_loaded(PFN_vkCreateInstance create) {
  static VkInstance anchor = VK_NULL_HANDLE;
  static std::once_flag once;
  std::call_once(once, [create] {
    const VkInstanceCreateInfo info{VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
    create(&info, nullptr, &anchor);
  });
}

VKAPI_ATTR VkBool32 VKAPI_CALL log_finding(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                           VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                                           const VkDebugUtilsMessengerCallbackDataEXT* data,
                                           void* /*context*/) {
  const bool error = severity == VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT;
  host->log(error ? HY_LOG_ERROR : HY_LOG_WARNING, "vulkan", "%s: %s",
            data->pMessageIdName ? data->pMessageIdName : "validation", data->pMessage);
  return VK_FALSE;
}

}  // namespace

Instance::Instance(Validation validation) : find(open_loader()) {
  const uint32_t loader = loader_version(find);
  version = std::min(loader, VK_API_VERSION_1_3);

  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "Halyard", .apiVersion = version};
  const auto synchronization = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  const VkValidationFeaturesEXT features{
      .sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
      .enabledValidationFeatureCount = validation == Validation::synchronization ? 1U : 0U,
      .pEnabledValidationFeatures = &synchronization};
  const VkDebugUtilsMessengerCreateInfoEXT messenger{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT |
                         VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
      .pfnUserCallback = log_finding};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pApplicationInfo = &application};
  std::vector<const char*> extensions;
  // From this version on, the loader hides drivers such as MoltenVK unless they are asked for.
  if (loader >= VK_MAKE_API_VERSION(0, 1, 3, 216)) {
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
  }
  if (validation != Validation::off) {
    info.pNext = &features;
    info.enabledLayerCount = 1;
    info.ppEnabledLayerNames = &validation_layer;
    extensions.push_back(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
    extensions.push_back(VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME);
  }
  info.enabledExtensionCount = static_cast<uint32_t>(extensions.size());
  info.ppEnabledExtensionNames = extensions.data();

  const auto create = reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"));
  const VkResult result = create(&info, nullptr, &handle);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) {
    throw Error(HY_UNAVAILABLE,
                "the Vulkan loader found no driver (ICD); install the GPU's, or "
                "mesa-vulkan-drivers for a software one");
  }
  if (result == VK_ERROR_LAYER_NOT_PRESENT) {
    throw Error(HY_UNAVAILABLE,
                "validation needs the layer {}, which cannot be loaded; install "
                "vulkan-validationlayers",
                validation_layer);
  }
  check(result, "create an instance");
  vk.load(find, handle);
  keep_icds_loaded(create);

  if (validation != Validation::off) {
    const VkResult listening =
        vk.CreateDebugUtilsMessengerEXT(handle, &messenger, nullptr, &messenger_);
    if (listening != VK_SUCCESS) {
      vk.DestroyInstance(handle, nullptr);
      check(listening, "listen to the validation layer");
    }
  }
}

Instance::~Instance() {
  if (messenger_) {
    vk.DestroyDebugUtilsMessengerEXT(handle, messenger_, nullptr);
  }
  vk.DestroyInstance(handle, nullptr);
}

}  // namespace halyard::vulkan
