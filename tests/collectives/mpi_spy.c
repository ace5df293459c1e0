/* Stands in front of MPI, through its profiling interface. It offers few tags, counts messages, and
 * prints at the end what MPI_Finalize has a right to expect. */
#include <mpi.h>
#include <stdatomic.h>
#include <stdio.h>

#define EXPORTED __attribute__((visibility("default")))

static int highest_tag = 31;
static atomic_int sends;
static atomic_int receives;

EXPORTED int sends_so_far(void) { return sends; }

EXPORTED int MPI_Comm_get_attr(MPI_Comm comm, int comm_keyval, void* attribute_val, int* flag) {
  const int result = PMPI_Comm_get_attr(comm, comm_keyval, attribute_val, flag);
  if (comm_keyval == MPI_TAG_UB) {
    *(int**)attribute_val = &highest_tag;
  }
  return result;
}

EXPORTED int MPI_Isend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag,
                       MPI_Comm comm, MPI_Request* request) {
  ++sends;
  return tag > highest_tag ? MPI_ERR_TAG
                           : PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

EXPORTED int MPI_Irecv(void* buf, int count, MPI_Datatype datatype, int source, int tag,
                       MPI_Comm comm, MPI_Request* request) {
  ++receives;
  return PMPI_Irecv(buf, count, datatype, source, tag, comm, request);
}

EXPORTED int MPI_Improbe(int source, int tag, MPI_Comm comm, int* flag, MPI_Message* message,
                         MPI_Status* status) {
  const int result = PMPI_Improbe(source, tag, comm, flag, message, status);
  receives += *flag != 0;
  return result;
}

EXPORTED int MPI_Finalize(void) {
  int is_main = 0;
  PMPI_Is_thread_main(&is_main);
  const int result = PMPI_Finalize();
  printf("finalised: main %d, sends %d, receives %d\n", is_main, (int)sends, (int)receives);
  fflush(stdout);
  return result;
}
