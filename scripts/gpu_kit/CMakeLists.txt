# The GPU kit's own programs.
include(${PROJECT_SOURCE_DIR}/cmake/HalyardPrograms.cmake)

if(NOT HALYARD_SANITIZE)
  add_executable(halyard_copy_soak copy_soak.cpp)
  target_link_libraries(halyard_copy_soak PRIVATE Halyard::halyard fmt::fmt)
endif()

if(NOT HALYARD_IREE_COMPILE)
  return()
endif()

# PTX for sm_80 also loads on every later card.
halyard_add_program(kit_cuda program.mlir --iree-hal-target-device=cuda --iree-cuda-target=sm_80)
halyard_add_program(kit_vulkan program.mlir --iree-hal-target-device=vulkan)

# The kit has no compiler, so it holds the f16 multiply for each target that Halyard may advise.
foreach(target IN ITEMS adreno ampere llvmpipe pascal rdna2 rdna3 turing valhall4)
  halyard_add_program(kit_f16_${target} f16.mlir --iree-hal-target-device=vulkan
                      --iree-vulkan-target=${target})
endforeach()

set(arrays ${HALYARD_PROGRAM_DIR}/kit_f16_left.npy ${HALYARD_PROGRAM_DIR}/kit_f16_right.npy
    ${HALYARD_PROGRAM_DIR}/kit_f16_product.npy)
add_custom_command(
  OUTPUT ${arrays}
  COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/make_f16_arrays.py
          ${HALYARD_PROGRAM_DIR}
  DEPENDS make_f16_arrays.py
  VERBATIM)
add_custom_target(halyard_kit_f16_arrays ALL DEPENDS ${arrays})
