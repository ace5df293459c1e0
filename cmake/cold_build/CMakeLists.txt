# Most of a source's time goes to the headers and templates that it shares with others. So each
# target is compiled as one file, on headers that are precompiled once for all targets.
# This is a folder of its own because `cmake --fresh` deletes what the top folder has compiled.

function(_halyard_unite_sources target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  # GCC takes every included file for a header, where an unnamed namespace would be a mistake.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
endfunction()

# A precompiled header serves only the flags that it was made with, so each set of flags has its own.
function(_halyard_precompile_headers target)
  set(headers algorithm atomic chrono condition_variable deque filesystem functional map memory mutex
              optional ranges set span string thread unordered_map variant vector)
  get_target_property(libraries ${target} LINK_LIBRARIES)
  if(libraries MATCHES halyard_test_support)
    list(APPEND headers gmock/gmock.h)
    set(needed halyard_test_support)
  endif()
  get_target_property(flags ${target} COMPILE_OPTIONS)
  list(FILTER flags INCLUDE REGEX "-O.>?$|sanitize|frame-pointer")
  # With one, GCC 12 gives false warnings about fully optimised code.
  if(NOT flags MATCHES "-O0|sanitize")
    return()
  endif()
  get_target_property(type ${target} TYPE)
  if(type STREQUAL EXECUTABLE)
    list(APPEND flags -fPIE)
  endif()

  list(REMOVE_DUPLICATES flags)
  string(MD5 key "${headers};${flags}")
  string(SUBSTRING ${key} 0 8 key)
  set(holder halyard_precompiled_${key})
  if(NOT TARGET ${holder})
    set(empty ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
    file(CONFIGURE OUTPUT ${empty} CONTENT "")
    add_library(${holder} OBJECT EXCLUDE_FROM_ALL ${empty})
    set_target_properties(${holder} PROPERTIES COMPILE_OPTIONS "${flags}")
    target_link_libraries(${holder} PRIVATE ${needed})
    list(TRANSFORM headers REPLACE ".+" "<\\0>")
    target_precompile_headers(${holder} PRIVATE ${headers})
  endif()
  target_precompile_headers(${target} REUSE_FROM ${holder})

  get_target_property(folder ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder})
    get_source_file_property(own_flags ${source} DIRECTORY ${folder} COMPILE_OPTIONS)
    if(own_flags OR source MATCHES "\\.c$")
      set_source_files_properties(${source} DIRECTORY ${folder} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
    endif()
  endforeach()
endfunction()

function(halyard_speed_up_cold_build folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    list(LENGTH sources count)
    if(count GREATER_EQUAL 2)
      _halyard_unite_sources(${target})
    endif()
    # Python's header has to come first, OpenMP changes the standard headers, and kernels use few.
    if(count AND PROJECT_IS_TOP_LEVEL AND NOT CMAKE_DISABLE_PRECOMPILE_HEADERS
       AND NOT target MATCHES "^nanobind|^halyard_(python|bench)$|^halyard_operations_|_cpu$")
      _halyard_precompile_headers(${target})
    endif()
  endforeach()
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  list(REMOVE_ITEM children ${CMAKE_CURRENT_SOURCE_DIR})
  foreach(child IN LISTS children)
    halyard_speed_up_cold_build(${child})
  endforeach()
endfunction()

halyard_speed_up_cold_build(${PROJECT_SOURCE_DIR})
