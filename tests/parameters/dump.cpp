// halyard_dump_parameters FILE [preload|mmap]: a line for each parameter, and then its bytes.
#include <iostream>

#include "halyard/parameters.hpp"

int main(int argc, char** argv) try {
  using halyard::ParameterMode;
  const std::string_view name = argc > 2 ? argv[2] : "";
  const ParameterMode mode = name == "preload" ? ParameterMode::preload
                             : name == "mmap"  ? ParameterMode::mmap
                                               : ParameterMode::file;
  for (const halyard::Parameter& entry : halyard::Parameters::open(argv[1], mode)->entries()) {
    std::cout << entry.name() << '\t' << entry.size() << '\t' << entry.type();
    for (const uint64_t extent : entry.shape()) {
      std::cout << '\t' << extent;
    }
    std::string bytes(entry.size(), 0);
    entry.read(std::as_writable_bytes(std::span(bytes))).check();
    std::cout << '\n' << bytes;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "halyard: " << error.what() << '\n';
  return 1;
}
