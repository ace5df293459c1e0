// Files are found from the program's own place, so that the GPU kit can be moved.
#pragma once

#include <filesystem>

namespace halyard::bench {

inline std::filesystem::path program_folder() {
  return std::filesystem::canonical("/proc/self/exe").parent_path();
}

inline std::filesystem::path kernel_folder() { return program_folder().parent_path() / "kernels"; }

// A moved program may find nothing there.
inline std::filesystem::path source_folder() { return HALYARD_SOURCE_DIR; }

}  // namespace halyard::bench
