# Finds what the Vulkan driver is built with, and says what an old version costs.
# Defines the target halyard_vulkan_libraries, unless something is missing.
# Newer versions than the system's are found through CMAKE_PREFIX_PATH.

function(_halyard_find_vulkan_libraries)
  # The loader is opened at run time, so only its headers are needed here.
  find_package(Vulkan 1.3 QUIET)
  pkg_check_modules(spirv_tools QUIET IMPORTED_TARGET SPIRV-Tools)
  set(missing "")
  if(NOT Vulkan_FOUND)
    list(APPEND missing "the Vulkan 1.3 headers (libvulkan-dev)")
  endif()
  if(NOT spirv_tools_FOUND)
    list(APPEND missing "SPIRV-Tools (spirv-tools)")
  endif()
  if(missing)
    list(JOIN missing " and " missing)
    halyard_skip("the vulkan driver" "${missing}")
    return()
  endif()

  # These are the first releases that know VK_KHR_cooperative_matrix.
  if(Vulkan_VERSION VERSION_LESS 1.3.255)
    list(APPEND missing "Vulkan headers 1.3.255 or later (found ${Vulkan_VERSION})")
  endif()
  if(spirv_tools_VERSION VERSION_LESS 2023.4)
    list(APPEND missing "SPIRV-Tools 2023.4 or later (found ${spirv_tools_VERSION})")
  endif()
  if(missing)
    list(JOIN missing " and " missing)
    halyard_skip("the vulkan driver's support for cooperative matrices"
                 "${missing}; ./dev installs newer ones, or name yours in CMAKE_PREFIX_PATH")
  endif()
  # For the tests.
  string(COMPARE EQUAL "${missing}" "" supported)
  set(HALYARD_VULKAN_COOPERATIVE_MATRIX ${supported} CACHE INTERNAL "")

  add_library(halyard_vulkan_libraries INTERFACE)
  target_link_libraries(halyard_vulkan_libraries INTERFACE Vulkan::Headers PkgConfig::spirv_tools)
endfunction()

_halyard_find_vulkan_libraries()
