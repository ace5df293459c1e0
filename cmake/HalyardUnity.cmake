# Compiles the C++ sources of each target as one file, if it has enough of them. Most of a source's
# time goes to the headers and templates that it shares with the others.

function(halyard_unite_sources folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    list(LENGTH sources count)
    if(count GREATER_EQUAL 3)
      set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
      # GCC takes every included file for a header, where an unnamed namespace would be a mistake.
      target_compile_options(${target} PRIVATE
                             $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
    endif()
  endforeach()
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    halyard_unite_sources(${child})
  endforeach()
endfunction()
