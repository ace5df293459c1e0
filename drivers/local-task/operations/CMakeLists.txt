# The library of operations, once for each instruction set. Each is a shared object of its own, so
# no function that was compiled for one set can stand in for its namesake in another.

# Only Highway's headers are used.
pkg_check_modules(highway QUIET libhwy>=1.0.3)
if(NOT highway_FOUND)
  halyard_skip("local-task's library of operations" "Highway (libhwy-dev)")
  return()
endif()

function(_halyard_add_operations name)
  set(target halyard_operations_${name})
  add_library(${target} MODULE attention.cpp dot_products.cpp ending.cpp library.cpp matrix.cpp
                               product.cpp rows.cpp tile.cpp windows.cpp winograd.cpp)
  # Most of a source's time goes to Highway's headers. The kernels are of no use unoptimised.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                        PREFIX lib SUFFIX .so DEBUG_POSTFIX "")
  target_compile_options(${target} PRIVATE -O2 -fno-math-errno -ffp-contract=fast ${ARGN}
                         $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  if(HALYARD_SANITIZE MATCHES address AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # Checks that are inlined into every unrolled loop take minutes to compile.
    target_compile_options(${target} PRIVATE -O1 -fno-sanitize-address-use-after-scope
                           --param=asan-instrumentation-with-call-threshold=0)
  endif()
  target_compile_definitions(${target} PRIVATE HWY_DISABLE_PCLMUL_AES HWY_IS_DEBUG_BUILD=0)
  target_include_directories(${target} SYSTEM PRIVATE ${highway_INCLUDE_DIRS})
  target_link_libraries(${target} PRIVATE Halyard::headers)
  target_link_options(${target} PRIVATE
                      "SHELL:-Xlinker \"--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map\"")
  install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
  add_dependencies(halyard_driver_local-task ${target})
endfunction()

# Keep these in step with instruction_sets.hpp.
_halyard_add_operations(portable -DHWY_COMPILE_ONLY_EMU128)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  _halyard_add_operations(avx2 -DHWY_COMPILE_ONLY_STATIC -march=x86-64-v3)
  _halyard_add_operations(avx512 -DHWY_COMPILE_ONLY_STATIC -march=x86-64-v4)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  # Highway's NEON functions ask for +crypto, but none that the library calls uses it.
  _halyard_add_operations(neon -DHWY_COMPILE_ONLY_STATIC -march=armv8-a+crypto)
endif()
target_compile_definitions(halyard_driver_local-task PRIVATE HALYARD_HAS_OPERATIONS)
