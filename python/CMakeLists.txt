# The package `halyard`. In a build tree it is importable from python/. It is installed only as the
# component `python`, over the rest, into a prefix that is the package's own folder.

if(Python3_EXECUTABLE AND NOT Python_EXECUTABLE)
  set(Python_EXECUTABLE ${Python3_EXECUTABLE})
endif()
find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir ERROR_QUIET
                  OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_package(nanobind 3.1 CONFIG QUIET HINTS ${nanobind_folder})
endif()
if(NOT nanobind_FOUND)
  if(SKBUILD)
    set(HALYARD_REQUIRE_ALL ON)
  endif()
  halyard_skip("the Python package" "Python 3.11 or later, its headers (python3-dev) and nanobind")
  return()
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/halyard)
nanobind_add_module(halyard_python STABLE_ABI NB_DOMAIN halyard NB_SUPPRESS_WARNINGS NOSTRIP
  native/arrays.cpp native/buffers.cpp native/channels.cpp native/compiling.cpp
  native/debugging.cpp native/descriptions.cpp
  native/devices.cpp native/executables.cpp native/fences.cpp native/host_array.cpp
  native/dlpack.cpp native/interpreter.cpp native/numbers.cpp native/process_end.cpp native/write_log.cpp
  native/module.cpp native/notifier.cpp native/open_device.cpp
  native/parameters.cpp native/call_inputs.cpp native/program_modules.cpp
  native/program_values.cpp native/programs.cpp native/queues.cpp)
# nanobind's own library is not ours to lint.
get_target_property(nanobind_library halyard_python LINK_LIBRARIES)
set_target_properties(${nanobind_library} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(halyard_python PRIVATE Halyard::runtime fmt::fmt)
set_target_properties(halyard_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package}
                      INSTALL_RPATH "$ORIGIN/${CMAKE_INSTALL_LIBDIR}")
add_dependencies(halyard_python halyard_driver_local-task halyard_trial)

file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS
     halyard/*.py halyard/*.pyi halyard/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${CMAKE_CURRENT_BINARY_DIR}/${source} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/halyard_compile
     ${CMAKE_CURRENT_BINARY_DIR}/halyard_compile SYMBOLIC)
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
file(CREATE_LINK ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${package}/lib SYMBOLIC)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/halyard/_jax ${package}/_jax SYMBOLIC)
# JAX finds the plugin by its entry point, which pip would otherwise write.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/halyard_build-0.dist-info/METADATA "Name: halyard-build\nVersion: 0\n")
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/halyard_build-0.dist-info/entry_points.txt
     "[jax_plugins]\nhalyard = halyard._jax\n")

install(TARGETS halyard_python DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${sources} DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY halyard/_jax DESTINATION . COMPONENT python EXCLUDE_FROM_ALL
        FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
if(SKBUILD)
  # A wheel cannot hold links, so each library's file takes the name by which it is loaded.
  foreach(library IN ITEMS halyard halyard_runtime)
    set_property(TARGET ${library} PROPERTY VERSION)
  endforeach()
endif()
