// Implements each collective as messages between pairs of ranks.
//
// MPI's own non-blocking collectives are not used. They cannot be cancelled, they give wrong bytes
// or hang if ranks disagree, and in Open MPI 4 a small one takes several times as long.
#pragma once

#include "transfer.hpp"

namespace halyard::mpi {

// The first step of the returned coroutine does almost no copying or arithmetic, so the submitting
// thread may run that step itself.
Steps run_collective(Transfer& transfer);

}  // namespace halyard::mpi
