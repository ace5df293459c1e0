cmake_minimum_required(VERSION 3.25)
set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "How to optimise")
project(halyard_driver_template LANGUAGES C)

if(NOT TARGET Halyard::headers)  # unless a parent project has added Halyard
  find_package(Halyard REQUIRED)
endif()
find_package(Threads REQUIRED)

# HARDWARE: build the firmware with your own toolchain. On Debian, these two programs come from
# gcc-riscv64-linux-gnu (with libc6-dev-riscv64-cross) and qemu-user.
find_program(FIRMWARE_COMPILER riscv64-linux-gnu-gcc REQUIRED)
find_program(EMULATOR qemu-riscv64 REQUIRED)
set(firmware ${CMAKE_CURRENT_BINARY_DIR}/template.firmware)
add_custom_command(
  OUTPUT ${firmware}
  COMMAND ${FIRMWARE_COMPILER} -O2 -Wall -static -pthread ${CMAKE_CURRENT_SOURCE_DIR}/firmware.c
          -I$<TARGET_PROPERTY:Halyard::headers,INTERFACE_INCLUDE_DIRECTORIES> -o ${firmware}
  DEPENDS firmware.c protocol.h
  VERBATIM)

halyard_add_driver(template driver.c ${firmware})
target_link_libraries(halyard_driver_template PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# QEMU 7 aborts when it converts a vector of floats, so there the chip's vectors hold only integers.
execute_process(COMMAND ${EMULATOR} --version OUTPUT_VARIABLE version)
set(vectors +v)
if(version MATCHES "version 7\\.")
  set(vectors +zve64x)
endif()
target_compile_definitions(halyard_driver_template PRIVATE VECTORS="${vectors}")
halyard_install_driver(template ${firmware})

enable_testing()
halyard_test_driver(template --expectations=${CMAKE_CURRENT_SOURCE_DIR}/expectations.txt)
