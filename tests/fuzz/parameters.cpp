// The input is a parameter file of any format. An index finds only itself in its folder.
#include "halyard/parameters.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

namespace halyard {
namespace {

struct InputFolder {
  InputFolder() { std::filesystem::create_directory(path); }
  ~InputFolder() { std::filesystem::remove_all(path); }

  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("halyard-fuzz-" + std::to_string(getpid()));
};

// The end of an entry that was accepted has to be there to read.
std::vector<std::byte> last_bytes(const Parameter& entry) {
  std::vector<std::byte> bytes(std::min<uint64_t>(entry.size(), 64));
  entry.read(bytes, entry.size() - bytes.size()).check();
  return bytes;
}

void open_input(std::string_view input) {
  static const InputFolder folder;
  const std::filesystem::path path = folder.path / "input";
  std::ofstream(path, std::ios::binary) << input;
  const Result<Parameters> opened = Parameters::open(path, ParameterMode::mmap);
  if (!opened.ok()) {
    return;
  }
  (void)opened->find("a name that is missing");
  const Parameters preloaded = Parameters::open(path, ParameterMode::preload).value();
  for (const Parameter& entry : opened->entries()) {
    if (last_bytes(entry) != last_bytes(*preloaded.find(entry.name()))) {
      std::abort();
    }
  }
}

}  // namespace
}  // namespace halyard

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  halyard::open_input({data, size});
  return 0;
}
