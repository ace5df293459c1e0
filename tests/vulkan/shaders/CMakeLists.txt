add_custom_target(vulkan_test_shaders)

# Each of these makes vulkan_NAME.spv in the folder of kernels.
function(add_test_shader name source)
  cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  halyard_add_spirv_kernel(vulkan_${name} ${source} ${ARGN})
  add_dependencies(vulkan_test_shaders vulkan_${name}_spirv)
endfunction()

function(assemble_test_shader name environment)
  set(output ${HALYARD_KERNEL_DIR}/vulkan_${name}.spv)
  set(source ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${name}.spvasm)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${HALYARD_KERNEL_DIR}
    COMMAND ${HALYARD_SPIRV_AS} --target-env ${environment} ${source} -o ${output}
    DEPENDS ${source}
    VERBATIM)
  add_custom_target(vulkan_${name}_spirv DEPENDS ${output})
  add_dependencies(vulkan_test_shaders vulkan_${name}_spirv)
endfunction()

assemble_test_shader(two_entries vulkan1.1)
assemble_test_shader(annotated vulkan1.2)
assemble_test_shader(zeroed_shared vulkan1.1)

foreach(name add constant_layout length sets sparse specialized)
  add_test_shader(${name} ${name}.comp)
endforeach()
foreach(name address_table by_address half_constant high_bindings raw_address sized_types
             wide_constants)
  add_test_shader(${name} ${name}.comp --target-env vulkan1.2)
endforeach()
foreach(name image formatless_image sampler buffer_array many_constants many_bindings large_uniform)
  add_test_shader(${name} refused.comp -DREFUSE_${name})
endforeach()
foreach(name buffer_float_add shared_float_add buffer_float_exchange buffer_int64_add
             shared_int64_add buffer_int8 uniform_int16 constant_int8 scalar_layout)
  add_test_shader(${name} one_feature.comp --target-env vulkan1.2 -DUSE_${name})
endforeach()
add_test_shader(no_compute no_compute.vert)
add_test_shader(subgroups subgroups.comp --target-env vulkan1.2)
add_test_shader(subgroups_1_6 subgroups.comp --target-env vulkan1.3)

set(hlsl -D -S comp -e main -fhlsl_functionality1 --hlsl-iomap --auto-map-bindings)
add_test_shader(hlsl registers.hlsl ${hlsl} --shift-texture-binding 10 --shift-UAV-binding 20)
add_test_shader(hlsl_clash registers.hlsl ${hlsl})
add_test_shader(hlsl_counter_clash counter.hlsl -D -S comp -e main)

# Debian 12's glslang predates cooperative matrices.
if(HALYARD_CURRENT_GLSLANG)
  set(HALYARD_GLSLANG ${HALYARD_CURRENT_GLSLANG})
  add_test_shader(matrices matrices.comp --target-env vulkan1.2)
  add_test_shader(debug_info add.comp --target-env vulkan1.2 -gVS)
endif()
