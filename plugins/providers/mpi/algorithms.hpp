// Each collective as messages between pairs of ranks.
//
// MPI's own non-blocking collectives are not used. They cannot be withdrawn, they give wrong bytes
// or hang if ranks disagree, and in Open MPI 4 a small one takes several times as long as this.
#pragma once

#include "transfer.hpp"

namespace halyard::mpi {

// Its first step copies and computes next to nothing, so a submitter may take that.
Steps run_collective(Transfer& transfer);

}  // namespace halyard::mpi
