# Part of the installed package, so it relies on no setting of Halyard's own build.

# A plugin exports only its entry, so its symbols clash with no one else's.
function(_halyard_add_plugin kind name)
  if(NOT name MATCHES "^[A-Za-z0-9_-]+$")
    message(FATAL_ERROR "'${name}' cannot name a ${kind}: use letters, digits, '_' and '-'")
  endif()
  set(target halyard_${kind}_${name})
  add_library(${target} MODULE ${ARGN})
  target_link_libraries(${target} PRIVATE Halyard::headers)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${kind}.map)
  # LINKER: would split the path at a comma.
  target_link_options(${target} PRIVATE "SHELL:-Xlinker \"--version-script=${exports}\"")
  # A forgotten library is then an error here, rather than at loading. Clang's sanitizers leave their
  # own symbols for the program to define.
  get_directory_property(options COMPILE_OPTIONS)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
  string(JOIN " " flags ${options} ${CMAKE_C_FLAGS} ${CMAKE_C_FLAGS_${build_type}}
         ${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}})
  if(NOT flags MATCHES "-fsanitize")
    target_link_options(${target} PRIVATE LINKER:-z,defs)
  endif()
  # The loader goes by the file's name, whatever the project does for its other libraries.
  set_target_properties(${target} PROPERTIES PREFIX lib SUFFIX .so)
  foreach(build_type IN LISTS CMAKE_BUILD_TYPE CMAKE_CONFIGURATION_TYPES)
    string(TOUPPER ${build_type} build_type)
    set_target_properties(${target} PROPERTIES ${build_type}_POSTFIX "")
  endforeach()
endfunction()

# halyard_add_driver(NAME SOURCE...) builds libhalyard_driver_NAME.so as target halyard_driver_NAME.
function(halyard_add_driver name)
  _halyard_add_plugin(driver ${name} ${ARGN})
endfunction()

# halyard_add_layer(NAME SOURCE...) builds libhalyard_layer_NAME.so as target halyard_layer_NAME.
function(halyard_add_layer name)
  _halyard_add_plugin(layer ${name} ${ARGN})
endfunction()

# halyard_add_provider(NAME SOURCE...) does the same for the channel provider NAME.
function(halyard_add_provider name)
  _halyard_add_plugin(provider ${name} ${ARGN})
endfunction()

# halyard_install_driver(NAME [FILE...]) installs that driver, and the files that belong beside it,
# where Halyard finds them: under a prefix, or in a wheel.
function(halyard_install_driver name)
  set(folder ${HALYARD_INSTALL_DRIVERDIR})
  if(SKBUILD)
    set(folder .)
  endif()
  install(TARGETS halyard_driver_${name} LIBRARY DESTINATION ${folder})
  install(PROGRAMS ${ARGN} DESTINATION ${folder})
endfunction()

# halyard_test_driver(NAME [FLAG...]) adds the test conformance.NAME, which runs `halyard conform`
# on that driver with these further flags. When cross-compiling, it runs under the emulator.
function(halyard_test_driver name)
  set(emulator "")
  set(flags ${ARGN})
  if(CMAKE_CROSSCOMPILING AND CMAKE_CROSSCOMPILING_EMULATOR)
    set(emulator ${CMAKE_CROSSCOMPILING_EMULATOR})
    list(JOIN emulator " " launcher)
    list(APPEND flags --launcher=${launcher})
  endif()
  add_test(NAME conformance.${name}
           COMMAND ${emulator} $<TARGET_FILE:Halyard::command> conform --device=${name}
                   --driver_path=$<TARGET_FILE:halyard_driver_${name}> ${flags})
endfunction()
