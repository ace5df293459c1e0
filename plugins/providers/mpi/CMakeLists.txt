find_package(MPI 3.0 QUIET COMPONENTS C GLOBAL)
if(NOT MPI_FOUND)
  halyard_skip("the mpi channel provider" "MPI 3.0 or later (libopenmpi-dev)")
  return()
endif()

halyard_add_provider(mpi algorithms.cpp job.cpp main_thread.cpp provider.cpp reduce.cpp transfer.cpp)
target_link_libraries(halyard_provider_mpi PRIVATE MPI::MPI_C fmt::fmt Threads::Threads)
# Only the C interface is used, and only its library is linked.
target_compile_definitions(halyard_provider_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
install(TARGETS halyard_provider_mpi LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
