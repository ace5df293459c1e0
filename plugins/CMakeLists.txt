# Loadable parts other than the main drivers. They are sorted by kind.

add_subdirectory(layers/faults)
add_subdirectory(layers/hazards)
add_subdirectory(layers/record)
add_subdirectory(layers/trace)
add_subdirectory(providers/mpi)

# Its own CMakeLists.txt is the vendor's. It is kept out of the folder that the loader searches.
if(HALYARD_BUILD_TESTS)
  halyard_add_driver(template examples/template/driver.c examples/template/model.c)
  set_target_properties(halyard_driver_template PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/template)
  target_link_libraries(halyard_driver_template PRIVATE Threads::Threads)
  halyard_add_driver(library examples/library/driver.c examples/library/model.c)
  set_target_properties(halyard_driver_library PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/library)
  target_link_libraries(halyard_driver_library PRIVATE Threads::Threads m)
endif()

# The RISC-V example, for the benchmarks and the sanitizers. tests/vendor builds it as a vendor does.
if(HALYARD_BUILD_TESTS OR HALYARD_BUILD_BENCHMARKS)
  find_program(HALYARD_RISCV_COMPILER riscv64-linux-gnu-gcc)
  if(HALYARD_RISCV_COMPILER AND NOT CMAKE_CROSSCOMPILING)
    set(folder ${PROJECT_BINARY_DIR}/riscv)
    add_custom_command(
      OUTPUT ${folder}/template.firmware
      COMMAND ${HALYARD_RISCV_COMPILER} -O2 -Wall -Werror -static -pthread -I${PROJECT_SOURCE_DIR}/core/include
              ${CMAKE_CURRENT_SOURCE_DIR}/examples/riscv/firmware.c -o ${folder}/template.firmware
              -MD -MF riscv_firmware.d
      DEPFILE riscv_firmware.d
      VERBATIM)
    halyard_add_driver(riscv examples/riscv/driver.c ${folder}/template.firmware)
    set_target_properties(halyard_driver_riscv PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder})
    target_link_libraries(halyard_driver_riscv PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
    target_compile_definitions(halyard_driver_riscv PRIVATE VECTORS="+zve64x")  # for any QEMU
    # Compiling the firmware for the host too lets the linter see it.
    add_library(halyard_riscv_firmware OBJECT examples/riscv/firmware.c)
    target_link_libraries(halyard_riscv_firmware PRIVATE Halyard::headers)
  elseif(NOT CMAKE_CROSSCOMPILING)
    halyard_skip("the RISC-V example" "gcc-riscv64-linux-gnu and libc6-dev-riscv64-cross")
  endif()
endif()

# The worked example, which is built and kept apart in the same way.
if(HALYARD_BUILD_TESTS)
  find_package(OpenCL 1.2 QUIET GLOBAL)
  if(OpenCL_FOUND)
    halyard_add_driver(opencl examples/opencl/driver.cpp
                       examples/opencl/program.cpp examples/opencl/queues.cpp)
    set_target_properties(halyard_driver_opencl PROPERTIES
                          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/opencl)
    target_link_libraries(halyard_driver_opencl PRIVATE OpenCL::OpenCL)
  else()
    halyard_skip("the opencl driver" "OpenCL's headers and loader (ocl-icd-opencl-dev)")
  endif()
endif()
install(DIRECTORY examples/opencl DESTINATION ${CMAKE_INSTALL_DATADIR}/halyard PATTERN build EXCLUDE)

# A native module and an executable plugin, each with a program that uses it.
foreach(sample IN ITEMS sample_module sample_imports)
  add_library(halyard_${sample} MODULE examples/${sample}/${sample}.c)
  target_link_libraries(halyard_${sample} PRIVATE halyard_extension_headers)
  set_target_properties(halyard_${sample} PROPERTIES PREFIX "" OUTPUT_NAME ${sample}
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  install(DIRECTORY examples/${sample} DESTINATION ${CMAKE_INSTALL_DATADIR}/halyard)
endforeach()
