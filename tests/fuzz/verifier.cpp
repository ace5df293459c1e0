// The input is an offset of two bytes, and what to write there in a sound program's code. So every
// input gets past the container, and one that the verifier accepts is run.
#include <cstring>

#include "vm/exercise.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace halyard::vm::testing;
  static const std::string sound = program_file("program.vmfb");
  static const Extent code = find_code(sound);
  uint16_t offset = 0;
  if (size < sizeof(offset)) {
    return -1;
  }
  std::memcpy(&offset, data, sizeof(offset));
  offset %= code.size;
  std::string file = sound;
  std::memcpy(&file[code.offset + offset], data + sizeof(offset),
              std::min(size - sizeof(offset), code.size - offset));
  (void)exercise(file);
  return 0;
}
