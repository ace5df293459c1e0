# What lets other projects use Halyard: the CMake package, the pkg-config file, the manual, and the
# archives. None of them holds an absolute path, so an installed tree can be moved.

include(CMakePackageConfigHelpers)

# For a parent project, which gets no HalyardConfig.cmake.
set(HALYARD_INSTALL_DRIVERDIR ${CMAKE_INSTALL_LIBDIR} CACHE INTERNAL "Where drivers are found")

# The build tree is a package too.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Halyard)
set(built_package ${PROJECT_BINARY_DIR}/lib/cmake/Halyard)
configure_package_config_file(cmake/HalyardConfig.cmake.in ${built_package}/HalyardConfig.cmake
                              INSTALL_DESTINATION ${package_folder} NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(${built_package}/HalyardConfigVersion.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES ${built_package}/HalyardConfig.cmake ${built_package}/HalyardConfigVersion.cmake
        DESTINATION ${package_folder})
foreach(name IN ITEMS HalyardPlugins.cmake aarch64-linux-gnu.cmake driver.map layer.map provider.map)
  configure_file(cmake/${name} ${built_package}/${name} COPYONLY)
  install(FILES cmake/${name} DESTINATION ${package_folder})
endforeach()
export(EXPORT Halyard NAMESPACE Halyard:: FILE ${built_package}/HalyardTargets.cmake)
install(EXPORT Halyard NAMESPACE Halyard:: FILE HalyardTargets.cmake DESTINATION ${package_folder})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
           OUTPUT_VARIABLE pkgconfig_to_prefix)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
           OUTPUT_VARIABLE prefix_to_include)
configure_file(cmake/halyard.pc.in halyard.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/halyard.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The manual loses its links into the sources, which are not installed.
file(GLOB pages RELATIVE ${PROJECT_SOURCE_DIR}/docs CONFIGURE_DEPENDS docs/*.md)
foreach(page IN LISTS pages)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS docs/${page})
  file(READ docs/${page} text)
  string(REGEX REPLACE "\\[([^]]*)\\]\\(\\.\\./[^)]*\\)" "\\1" text "${text}")
  file(CONFIGURE OUTPUT manual/${page} CONTENT "@text@" @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/manual/${page} DESTINATION ${HALYARD_DOC_FOLDER})
endforeach()
install(FILES docs/calls.svg DESTINATION ${HALYARD_DOC_FOLDER})
install(FILES LICENSE DESTINATION ${HALYARD_DOC_FOLDER} RENAME copyright)
# Where `halyard new-driver` says that the guide is.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/doc)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/docs ${PROJECT_BINARY_DIR}/share/doc/halyard SYMBOLIC)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_PACKAGE_NAME halyard)
  set(CPACK_PACKAGE_CONTACT "The Halyard developers")
  set(CPACK_PACKAGE_DESCRIPTION "The library, its drivers, and the kit for writing another.")
  set(CPACK_PACKAGE_FILE_NAME halyard-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_VERBATIM_VARIABLES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # For packages that link the library. CPack's own list would warn about every plugin.
  # Only the C library keeps its soname in the next minor release.
  math(EXPR next_minor "${PROJECT_VERSION_MINOR} + 1")
  set(this_or_later "halyard (>= ${PROJECT_VERSION})")
  set(this_minor "${this_or_later}, halyard (<< ${PROJECT_VERSION_MAJOR}.${next_minor})")
  get_target_property(soversion halyard SOVERSION)
  get_target_property(c_soversion halyard_c SOVERSION)
  string(CONCAT shlibs "libhalyard ${soversion} ${this_minor}\n"
                       "libhalyard_runtime ${soversion} ${this_minor}\n"
                       "libhalyard_c ${c_soversion} ${this_or_later}\n")
  file(CONFIGURE OUTPUT shlibs CONTENT "${shlibs}")
  set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/shlibs ${PROJECT_SOURCE_DIR}/cmake/prerm)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
  # Only compiling a model needs Python, and its packages then come from pip.
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "python3 (>= 3.11), python3-venv")
  # Backends are opened at run time, where dpkg-shlibdeps cannot see them.
  if(TARGET halyard_driver_vulkan)
    string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS ", libvulkan1")
  endif()
  include(CPack)
endif()
