// Where the compile step's own files and its Python are.
#pragma once

#include "compile/folders.hpp"

namespace halyard::compile {

// The folder beside the runtime's library that holds python/halyard_compile and the program
// `trial`.
fs::path step_folder();

// The absolute path by which to start the interpreter. Its links are not followed, since a virtual
// environment is known by the place of its link.
Result<fs::path> find_python(const fs::path& default_python);

// Text that differs between interpreters, or environments, that may import other packages.
std::string describe_python(const fs::path& python);

// This process's variables, as the compile step gets them. Its temporary files go to `folder`.
std::vector<std::string> step_environment(const fs::path& folder);

}  // namespace halyard::compile
