# Runs a test once on each Vulkan implementation that needs no GPU.
#
#   lavapipe          the system's, with the system's validation layer
#   current-lavapipe  the one in HALYARD_VULKAN_TOOLS, with the validation layer beside it
#   swiftshader       Chromium's, also with the validation layer of HALYARD_VULKAN_TOOLS
#   radv              Mesa's AMD driver. With RADV_FORCE_FAMILY set, it compiles shaders for a GPU
#                     that is not there. It runs nothing, so it is not in the list below.
include_guard(GLOBAL)

set(HALYARD_VULKAN_TOOLS "" CACHE PATH
    "A prefix with a current lavapipe, validation layer, glslang and spirv-as, for the tests")
set(HALYARD_VULKAN_IMPLEMENTATIONS lavapipe current-lavapipe swiftshader CACHE INTERNAL "")

if(HALYARD_VULKAN_TOOLS)
  find_program(HALYARD_CURRENT_GLSLANG glslangValidator PATHS ${HALYARD_VULKAN_TOOLS}/bin
               NO_DEFAULT_PATH)
  find_program(HALYARD_CURRENT_SPIRV_AS spirv-as PATHS ${HALYARD_VULKAN_TOOLS}/bin NO_DEFAULT_PATH)
endif()

# halyard_vulkan_environment(IMPLEMENTATION RESULT) sets RESULT to the NAME=VALUE settings under
# which the loader finds only that implementation. If the implementation is missing, RESULT is
# empty and RESULT_MISSING says what to install.
function(halyard_vulkan_environment implementation result)
  set(tools ${HALYARD_VULKAN_TOOLS})
  set(endings .json .${CMAKE_SYSTEM_PROCESSOR}.json)
  if(implementation STREQUAL lavapipe)
    list(TRANSFORM endings PREPEND /usr/share/vulkan/icd.d/lvp_icd OUTPUT_VARIABLE candidates)
    set(missing "the system's lavapipe (mesa-vulkan-drivers)")
  elseif(implementation STREQUAL current-lavapipe)
    list(TRANSFORM endings PREPEND ${tools}/share/vulkan/icd.d/lvp_icd OUTPUT_VARIABLE candidates)
    set(missing "a current lavapipe (./dev test installs one if micromamba is on PATH)")
  elseif(implementation STREQUAL swiftshader)
    set(candidates /usr/lib/chromium/vk_swiftshader_icd.json)
    set(missing "SwiftShader (Debian's chromium-common)")
  elseif(implementation STREQUAL radv)
    list(TRANSFORM endings PREPEND /usr/share/vulkan/icd.d/radeon_icd OUTPUT_VARIABLE candidates)
    set(missing "RADV (mesa-vulkan-drivers)")
  else()
    message(FATAL_ERROR "there is no Vulkan implementation named '${implementation}'")
  endif()

  set(environment "")
  foreach(manifest IN LISTS candidates)
    if(EXISTS ${manifest})
      # Loaders before 1.3.207 know only the second name.
      set(environment VK_DRIVER_FILES=${manifest} VK_ICD_FILENAMES=${manifest}
          HALYARD_TEST_VULKAN=${implementation})
      set(missing "")
    endif()
  endforeach()
  # An old validation layer reports the extensions of a new implementation as mistakes. The new
  # layer and lavapipe need the libstdc++ beside them, and the layer's manifest names no folder.
  set(layers ${tools}/share/vulkan/explicit_layer.d)
  if(environment AND tools AND EXISTS ${layers}
     AND implementation MATCHES "^(current-lavapipe|swiftshader)$")
    list(APPEND environment LD_LIBRARY_PATH=${tools}/lib VK_LAYER_PATH=${layers})
  endif()
  set(${result} "${environment}" PARENT_SCOPE)
  set(${result}_MISSING "${missing}" PARENT_SCOPE)
endfunction()

# halyard_add_skipped_test(NAME MISSING) stands in for a test that needs something which is missing,
# so that the run counts it and gives the reason. It is an error if everything is required.
function(halyard_add_skipped_test name missing)
  halyard_skip("the test ${name}" "${missing}")
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: needs ${missing}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "^skipped: ")
endfunction()

# halyard_add_vulkan_test(NAME COMMAND ... [IMPLEMENTATIONS ...] [ENVIRONMENT ...] [LABELS ...])
# adds the test NAME.IMPLEMENTATION for each implementation, by default for the first three above.
# The test finds the implementation's name in HALYARD_TEST_VULKAN. A sanitizer's build runs it only
# on the system's lavapipe.
function(halyard_add_vulkan_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "COMMAND;IMPLEMENTATIONS;ENVIRONMENT;LABELS")
  if(NOT test_IMPLEMENTATIONS)
    set(test_IMPLEMENTATIONS ${HALYARD_VULKAN_IMPLEMENTATIONS})
  endif()
  if(HALYARD_SANITIZE)
    list(FILTER test_IMPLEMENTATIONS INCLUDE REGEX "^lavapipe$")
  endif()
  foreach(implementation IN LISTS test_IMPLEMENTATIONS)
    set(test ${name}.${implementation})
    halyard_vulkan_environment(${implementation} environment)
    if(environment)
      add_test(NAME ${test} COMMAND ${test_COMMAND})
      list(APPEND environment ${test_ENVIRONMENT})
      set_tests_properties(${test} PROPERTIES ENVIRONMENT "${environment}")
    else()
      halyard_add_skipped_test(${test} "${environment_MISSING}")
    endif()
    set(labels ${implementation} ${test_LABELS})
    set_tests_properties(${test} PROPERTIES LABELS "${labels}")
  endforeach()
endfunction()
