# Puts the template's files inside the command, which then works wherever it is moved.

set(entries "")
foreach(name IN ITEMS CMakeLists.txt README.md driver.c expectations.txt hardware.h model.c)
  set(path ${PROJECT_SOURCE_DIR}/plugins/examples/template/${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  string(APPEND entries "{\"${name}\", R\"file(${text})file\"},\n")
endforeach()
file(CONFIGURE OUTPUT template_files.inc CONTENT "@entries@" @ONLY)
set_source_files_properties(new_driver.cpp PROPERTIES
                            INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}
                            COMPILE_DEFINITIONS HALYARD_DOC_FOLDER="${HALYARD_DOC_FOLDER}")
