// The program `trial`, in which the compile step runs a candidate that may crash or hang.
#include "trial_main.hpp"

int main(int argc, char** argv) { return halyard::compile::trial_main(argc, argv); }
