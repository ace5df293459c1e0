target_sources(halyard_bench PRIVATE collectives.cpp)

if(TARGET halyard_provider_mpi)
  add_executable(all_reduce_loop all_reduce_loop.cpp harness/stopwatch.cpp)
  target_include_directories(all_reduce_loop PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(all_reduce_loop PRIVATE Halyard::halyard MPI::MPI_C)
  target_compile_definitions(all_reduce_loop PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  add_dependencies(all_reduce_loop halyard_driver_local-task halyard_provider_mpi)
  add_dependencies(halyard_bench all_reduce_loop)
  target_compile_definitions(halyard_bench PRIVATE HALYARD_MPIEXEC="${MPIEXEC_EXECUTABLE}"
                             HALYARD_ALL_REDUCE_LOOP="$<TARGET_FILE:all_reduce_loop>")
endif()
