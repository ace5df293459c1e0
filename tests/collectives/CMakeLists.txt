if(NOT TARGET halyard_provider_mpi)
  return()
endif()

# Containers run tests as root, and on fewer cores than there are ranks. Open MPI would also spend
# a second of each start looking for networks. It frees little at its end, from libraries that it has
# unloaded by then, so leaks are looked for only in the runs of one rank without it.
set(job_environment
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
    OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_osc=sm ASAN_OPTIONS=detect_leaks=0)

halyard_add_driver(own-collectives own_collectives.cpp)
set_target_properties(halyard_driver_own-collectives PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(halyard_driver_own-collectives PRIVATE
                           LOCAL_TASK="$<TARGET_FILE:halyard_driver_local-task>"
                           PROVIDER="$<TARGET_FILE:halyard_provider_mpi>")
target_link_libraries(halyard_driver_own-collectives PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# add_job(NAME DEVICES LABEL...): the collective cases, with a rank on each of the devices. All
# have to run the same cases, so those that depend on a device's abilities are left out.
function(add_job name devices)
  set(ranks "")
  foreach(device IN LISTS devices)
    list(APPEND ranks : -n 1 $<TARGET_FILE:halyard_command> conform --device=${device}
         --filter=Collectives.*-*/without_* --driver_path=${CMAKE_CURRENT_BINARY_DIR}
         --driver_path=$<TARGET_FILE_DIR:halyard_driver_simulated>)
  endforeach()
  list(POP_FRONT ranks)
  add_test(NAME conformance.collectives.${name} COMMAND ${MPIEXEC_EXECUTABLE} ${ranks})
  set_tests_properties(conformance.collectives.${name} PROPERTIES TIMEOUT 600 PROCESSORS 2
                       LABELS "conformance;collectives;${ARGN}" ENVIRONMENT "${job_environment}")
endfunction()

add_job(local-task.1 local-task plain)
set_property(TEST conformance.collectives.local-task.1 APPEND PROPERTY ENVIRONMENT
             HALYARD_CHANNEL_PROVIDER=mpi)
add_job(local-task.2 "local-task;local-task" plain)
add_job(local-task.4 "local-task;local-task;local-task;local-task" plain)
add_job(own "own-collectives;own-collectives" plain)
# An odd count, memory that has to be staged or flushed, and a transport that the others lack.
add_job(awkward "own-collectives;simulated?dma=1&non_coherent=1;simulated?non_coherent=1")
if(TARGET halyard_driver_vulkan)
  add_job(vulkan.2 "vulkan;vulkan?force_staging=1&force_non_coherent=1" plain)
  add_job(vulkan.4 "vulkan;vulkan;vulkan;vulkan" plain)
  add_job(mixed "local-task;vulkan" plain)
endif()

set(for_cpu --iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu
            --iree-llvmcpu-target-cpu=generic)
halyard_add_program(collectives collectives.mlir ${for_cpu})
halyard_add_program(collectives_vulkan collectives.mlir --iree-hal-target-device=vulkan)
halyard_add_program(collectives_by_hand by_hand.mlir ${for_cpu})

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS signs.mlir.in)
file(READ signs.mlir.in for_one_width)
set(signs "")
foreach(width 8 16 32 64)
  string(CONFIGURE "${for_one_width}" functions)
  string(APPEND signs "${functions}")
endforeach()
file(GENERATE OUTPUT signs.mlir CONTENT "${signs}")
halyard_add_program(collective_signs ${CMAKE_CURRENT_BINARY_DIR}/signs.mlir ${for_cpu})

add_library(mpi_spy MODULE mpi_spy.c)
target_link_libraries(mpi_spy PRIVATE MPI::MPI_C)
set_target_properties(mpi_spy PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

halyard_add_pytest(collectives collectives plain)
set_property(TEST collectives APPEND PROPERTY ENVIRONMENT ${job_environment})
set_tests_properties(collectives PROPERTIES PROCESSORS 2 ENVIRONMENT_MODIFICATION
                     PYTHONPATH=path_list_append:${PROJECT_BINARY_DIR}/python)
