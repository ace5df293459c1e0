# Puts the examples' files inside the command, which then works wherever it is moved.

set(entries "")
function(embed_example kind)
  foreach(file IN LISTS ARGN ITEMS template/expectations.txt template/pyproject.toml)
    set(path ${PROJECT_SOURCE_DIR}/plugins/examples/${file})
    cmake_path(GET path FILENAME name)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} text)
    string(APPEND entries "{\"${kind}\", \"${name}\", R\"file(${text})file\"},\n")
  endforeach()
  set(entries "${entries}" PARENT_SCOPE)
endfunction()
embed_example(kernels template/CMakeLists.txt template/README.md template/driver.c
              template/hardware.h template/model.c)
embed_example(library library/CMakeLists.txt library/README.md library/driver.c library/hardware.h
              library/model.c)
embed_example(riscv riscv/CMakeLists.txt riscv/README.md riscv/driver.c riscv/firmware.c
              riscv/protocol.h)
file(CONFIGURE OUTPUT template_files.inc CONTENT "@entries@" @ONLY)
set_source_files_properties(new_driver.cpp PROPERTIES
                            INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}
                            COMPILE_DEFINITIONS HALYARD_DOC_FOLDER="${HALYARD_DOC_FOLDER}")
