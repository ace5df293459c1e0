set(environment ${importable})
if(HALYARD_SANITIZE)
  # The interpreter has no sanitizer, so the runtime has to be loaded first, and with it the C++
  # library whose exceptions it intercepts. Python leaves much allocated at exit: it is nanobind
  # that reports our objects.
  set(runtime libasan.so)
  if(HALYARD_SANITIZE MATCHES thread)
    set(runtime libtsan.so)
  endif()
  foreach(library IN ITEMS ${runtime} libstdc++.so)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${library}
                    OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
    list(APPEND environment LD_PRELOAD=path_list_append:${path})
  endforeach()
  list(APPEND environment ASAN_OPTIONS=path_list_append:detect_leaks=0
       TSAN_OPTIONS=path_list_append:die_after_fork=0)
endif()

halyard_add_pytest(python python)
set_tests_properties(python PROPERTIES ENVIRONMENT_MODIFICATION "${environment}")
