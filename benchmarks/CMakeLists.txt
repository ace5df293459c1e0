find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2.8)

halyard_add_cpu_kernels(bench_kernels kernels.c)
halyard_add_cuda_kernels(bench_kernels kernels.cu)

add_executable(halyard_bench
  main.cpp
  harness/commands.cpp
  harness/compare.cpp
  harness/cores.cpp
  harness/report.cpp
  harness/stopwatch.cpp
  compile_step.cpp
  cuda.cpp
  dispatch.cpp
  files.cpp
  fills.cpp
  footprint.cpp
  kernels.c # for OpenMP to call
  latency.cpp
  link.cpp
  onnx_model.cpp
  onnx_runtime.cpp
  outside_kernels.cpp
  parameters.cpp
  program_calls.cpp
  programs.cpp
  jax.cpp
  python.cpp
  scaling.cpp
  serving.cpp
  tools.cpp
  transfers.cpp
  vulkan.cpp)
target_include_directories(halyard_bench PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(halyard_bench PRIVATE Halyard::c Halyard::runtime CLI11::CLI11 fmt::fmt
                      nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX PkgConfig::hwloc)
target_compile_definitions(halyard_bench PRIVATE HALYARD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(halyard_bench bench_kernels_cpu halyard_command halyard_driver_local-task)

add_library(kernel_clock MODULE kernel_clock.cpp)
target_link_libraries(kernel_clock PRIVATE Halyard::headers)
# An auditor gets its own copy of each library that it needs, and it needs none of C++'s.
target_link_options(kernel_clock PRIVATE LINKER:--as-needed)
add_dependencies(halyard_bench kernel_clock halyard_layer_hazards halyard_layer_record
                 halyard_layer_trace)

# One row measures this example, which a build without the examples lacks.
if(NOT TARGET serve_model)
  add_executable(serve_model ../examples/models/serve_model.c)
  target_link_libraries(serve_model PRIVATE Halyard::c Threads::Threads)
endif()
add_dependencies(halyard_bench serve_model)

# The protocol's names are a C program's, and too plain to share a unit with the other rows.
set_source_files_properties(link.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(TARGET halyard_driver_riscv)
  add_dependencies(halyard_bench halyard_driver_riscv)
endif()

include(async.cmake)
include(collectives.cmake)
include(hooks.cmake)

if(TARGET halyard_python)
  add_dependencies(halyard_bench halyard_python halyard_pjrt)
endif()

if(TARGET halyard_driver_vulkan)
  find_package(Vulkan REQUIRED)
  target_sources(halyard_bench PRIVATE raw_vulkan.cpp)
  target_link_libraries(halyard_bench PRIVATE Vulkan::Vulkan)
  target_compile_definitions(halyard_bench PRIVATE HALYARD_BENCH_VULKAN)
  add_dependencies(halyard_bench halyard_driver_vulkan)
endif()

if(TARGET halyard_cuda_headers)
  target_sources(halyard_bench PRIVATE raw_cuda.cpp)
  target_link_libraries(halyard_bench PRIVATE halyard_cuda_headers ${CMAKE_DL_LIBS})
  target_compile_definitions(halyard_bench PRIVATE HALYARD_BENCH_CUDA)
  add_dependencies(halyard_bench bench_kernels_cuda)
endif()
if(TARGET halyard_driver_cuda)
  add_dependencies(halyard_bench halyard_driver_cuda)
endif()
