// The input is a whole .vmfb file.
#include "vm/exercise.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  (void)halyard::vm::testing::exercise({data, size});
  return 0;
}
