find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)

add_executable(halyard_command
  bench.cpp
  bench_device.cpp
  bench_operations.cpp
  cache.cpp
  call_flags.cpp
  call_results.cpp
  check.cpp
  child_process.cpp
  common_flags.cpp
  compile.cpp
  compile_flags.cpp
  conform.cpp
  conform/catalogue.cpp
  conform/display.cpp
  conform/expectations.cpp
  conform/grading.cpp
  conform/html_report.cpp
  conform/options.cpp
  conform/reports.cpp
  conform/runner.cpp
  conform/worker.cpp
  console.cpp
  debug_flags.cpp
  device_flags.cpp
  devices.cpp
  dispatch.cpp
  dispatch_arguments.cpp
  file_conflicts.cpp
  flag_file.cpp
  inspect.cpp
  interruption.cpp
  iree_flags.cpp
  main.cpp
  model_flags.cpp
  module_files.cpp
  new_driver.cpp
  parameter_flags.cpp
  program_flags.cpp
  replay.cpp
  replay/comparison.cpp
  replay/difference.cpp
  replay/dump.cpp
  replay/pass.cpp
  replay/player.cpp
  replay/environment.cpp
  replay/survey.cpp
  replay/wording.cpp
  results.cpp
  run.cpp)
set_target_properties(halyard_command PROPERTIES OUTPUT_NAME halyard EXPORT_NAME command)
# It uses the names of its folder unqualified, and some of those are the other files' too.
set_source_files_properties(conform.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(halyard_command PRIVATE .)
target_include_directories(halyard_command SYSTEM PRIVATE ${HALYARD_XXHASH_INCLUDE_DIR})
target_link_libraries(halyard_command PRIVATE Halyard::runtime halyard_capture
                      halyard_tensor_conversion CLI11::CLI11 nlohmann_json::nlohmann_json)
add_dependencies(halyard_command halyard_trial)
include(new_driver.cmake)
add_executable(Halyard::command ALIAS halyard_command)
install(TARGETS halyard_command EXPORT Halyard)
