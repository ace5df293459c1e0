// An all-reduce between two ranks, beside MPI's own. Each sample is a job that times itself.
#include <sstream>

#include "harness/commands.hpp"
#include "subjects.hpp"

namespace halyard::bench {
namespace {

#ifdef HALYARD_ALL_REDUCE_LOOP

Side all_reduce_side(const char* name, const char* way, uint64_t length) {
  return {name, [=](const Stopwatch&) {
            const Finished job = run_to_success(
                {"/usr/bin/env", "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
                 HALYARD_MPIEXEC, "-n", "2", HALYARD_ALL_REDUCE_LOOP, way, std::to_string(length)});
            Cost cost;
            verify(!(std::istringstream(job.output) >> cost.wall >> cost.cpu).fail(),
                   "the job printed no times");
            return cost;
          }};
}

Measurement measure_all_reduce(uint64_t length) {
  return compare_in_rounds(all_reduce_side("Halyard", "halyard", length),
                           all_reduce_side("MPI_Allreduce", "mpi", length), 9);
}

#else

Measurement measure_all_reduce(uint64_t /*length*/) { throw Skipped("needs MPI"); }

#endif

}  // namespace

Rows collective_rows() {
  return {
      {"all-reduce 1 KiB between two ranks", 3, [] { return measure_all_reduce(1 << 10); }},
      {"all-reduce 64 MiB between two ranks", 1.1, [] { return measure_all_reduce(64 << 20); }},
  };
}

}  // namespace halyard::bench
