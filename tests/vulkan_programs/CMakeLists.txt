# The interpreter has no sanitizer. In those builds, tests/executables covers the same code.
if(NOT TARGET halyard_driver_vulkan OR HALYARD_SANITIZE)
  return()
endif()

add_custom_target(vulkan_test_programs)
function(add_vulkan_program name source)
  halyard_add_program(vulkan_${name} ${source} --mlir-disable-threading ${ARGN})
  add_dependencies(vulkan_test_programs halyard_program_vulkan_${name})
endfunction()
set(vulkan --iree-hal-target-device=vulkan)
set(llvmpipe ${vulkan} --iree-vulkan-target=llvmpipe)

# Sides of 32 reach the compiler's vectors, shared memory and cooperative matrices. For a target
# without 8-bit storage it fails to compile those for f16 or i8, so such targets get sides of 7.
# It also fails for the 32-deep i8 matrices of later Instinct cards, which sides of 16 avoid.
foreach(side IN ITEMS 7 16 32)
  configure_file(operations.mlir.in operations_${side}.mlir @ONLY)
endforeach()
set(operations ${CMAKE_CURRENT_BINARY_DIR}/operations_32.mlir)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS targets.txt)
file(STRINGS targets.txt targets REGEX "^[^#]")
string(REPLACE " " ";" targets "${targets}")
foreach(target IN LISTS targets)
  set(source ${operations})
  if(target MATCHES "^(vp_android|videocore|adreno)")
    set(source ${CMAKE_CURRENT_BINARY_DIR}/operations_7.mlir)
  elseif(target MATCHES "^(gfx94|gfx95|mi3)")
    set(source ${CMAKE_CURRENT_BINARY_DIR}/operations_16.mlir)
  endif()
  add_vulkan_program(target_${target} ${source} ${vulkan} --iree-vulkan-target=${target})
endforeach()

add_vulkan_program(narrow_types narrow_types.mlir ${vulkan})
add_vulkan_program(narrow_types_stripped narrow_types.mlir ${vulkan} --iree-opt-strip-assertions
                   --iree-hal-executable-debug-level=0 --iree-vm-bytecode-module-strip-source-map)
add_vulkan_program(signs signs.mlir ${vulkan} --iree-vulkan-target=gfx1010)
add_vulkan_program(packed packed.mlir ${vulkan})
add_vulkan_program(convolutions convolutions.mlir ${vulkan})
add_vulkan_program(addresses ${operations} ${llvmpipe} --iree-vulkan-dispatch-abi=bda)
add_vulkan_program(in_place in_place.mlir ${vulkan} --iree-vulkan-dispatch-abi=all)

# describe_target(RESULT FORMAT SIZES) gives a target with these subgroup sizes and the narrow types.
function(describe_target result format sizes)
  set(features spirv:v1.6,cap:Shader)
  if(format MATCHES bda)
    string(APPEND features
           ,cap:Int64,cap:PhysicalStorageBufferAddresses,ext:SPV_KHR_physical_storage_buffer)
  endif()
  string(CONCAT description
    "#hal.executable.target<\"vulkan-spirv\", \"${format}\", {iree_codegen.target_info = "
    "#iree_gpu.target<arch = \"\", features = \"${features}\", wgp = <"
    "compute = fp32|fp16|int32|int8, storage = b32|b16|b8, subgroup = shuffle|arithmetic, "
    "mma = [<WMMAR3_F16_16x16x16_F16>], subgroup_size_choices = [${sizes}], "
    "max_workgroup_sizes = [128, 128, 64], max_thread_count_per_workgroup = 128, "
    "max_workgroup_memory_bytes = 16384, max_workgroup_counts = [65535, 65535, 65535]>>}>")
  set(${result} "${description}" PARENT_SCOPE)
endfunction()

# add_described_program(NAME TEMPLATE TARGETS) fills in the template's @targets@.
function(add_described_program name template targets)
  configure_file(${template} ${name}.mlir @ONLY)
  add_vulkan_program(${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.mlir ${ARGN})
endfunction()

describe_target(four vulkan-spirv-fb 4)
describe_target(eight vulkan-spirv-fb 8)
describe_target(eight_or_four vulkan-spirv-fb "8, 4")
describe_target(eight_by_address vulkan-spirv-bda-v1 8)
add_described_program(two_choices sums.mlir.in "${eight_or_four}" --iree-opt-strip-assertions
                      --iree-hal-executable-debug-level=0
                      --iree-vm-bytecode-module-strip-source-map)
add_described_program(four_then_eight sums.mlir.in "${four}, ${eight}")
add_described_program(eight_then_four sums.mlir.in "${eight}, ${four}")
add_described_program(two_devices two_devices.mlir.in "")
add_described_program(matrices matrices.mlir.in "${eight}")
add_described_program(matrices_by_address matrices.mlir.in "${eight_by_address}")

find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
halyard_add_vulkan_test(vulkan-programs LABELS programs
  COMMAND ${Python3_EXECUTABLE} -B -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}
  ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python HALYARD_TEST_BUILD=${PROJECT_BINARY_DIR}
              HALYARD_TEST_IREE_COMPILE=${HALYARD_IREE_COMPILE})
