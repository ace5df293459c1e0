if(NOT HALYARD_SANITIZE)
  halyard_add_pytest(compatibility compatibility plain)
endif()

# Plugins that were built for another release, whose structs are shorter or longer.
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
set(headers ${PROJECT_SOURCE_DIR}/core/include)
foreach(way IN ITEMS shorter longer)
  add_custom_command(
    OUTPUT ${way}/halyard/driver.h ${way}/halyard/kernel.h
    COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/resize_headers.py ${way} ${headers}
            ${way}
    DEPENDS resize_headers.py ${headers}/halyard/driver.h ${headers}/halyard/kernel.h
    VERBATIM)
  add_custom_target(${way}_headers DEPENDS ${way}/halyard/driver.h)
endforeach()

function(use_headers target way)
  add_dependencies(${target} ${way}_headers)
  target_include_directories(${target} BEFORE PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${way})
endfunction()

halyard_add_guide_driver(shorter)
use_headers(halyard_driver_shorter shorter)
halyard_add_guide_driver(longer semaphores fence prepared interop)
use_headers(halyard_driver_longer longer)

add_library(longer_kernels MODULE ../conformance/kernels/portable.c)
# The linter builds nothing, so it finds the plain headers.
target_link_libraries(longer_kernels PRIVATE Halyard::headers)
use_headers(longer_kernels longer)
set_target_properties(longer_kernels PROPERTIES PREFIX "" OUTPUT_NAME all SUFFIX .halyard-cpu
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/kernels)

# Between them, the cases of these rules pass every kind of struct.
set(flags describe-valid tables-complete entries-valid dispatch-bindings copy-exact waits-order
          prepared-current interop-memory fence-returns)
list(TRANSFORM flags PREPEND --rule=)
list(APPEND flags --driver_path=${CMAKE_CURRENT_BINARY_DIR})
halyard_add_conformance_test(shorter shorter LABELS compatibility no-tsan ARGUMENTS ${flags})
halyard_add_conformance_test(longer longer LABELS compatibility no-tsan
                             ARGUMENTS ${flags} --kernels=${CMAKE_CURRENT_BINARY_DIR}/kernels)
