# The compiled program that the GPU kit runs. PTX for sm_80 also loads on every later card.
include(${PROJECT_SOURCE_DIR}/cmake/HalyardPrograms.cmake)
if(HALYARD_IREE_COMPILE)
  halyard_add_program(kit_cuda program.mlir --iree-hal-target-device=cuda --iree-cuda-target=sm_80)
  halyard_add_program(kit_vulkan program.mlir --iree-hal-target-device=vulkan)
endif()
