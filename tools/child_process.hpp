// Runs code that may crash or hang, such as a plugin's, in a copy of this process.
#pragma once

#include <functional>

#include "halyard/status.hpp"

namespace halyard::tools {

// `work` calls its argument whenever it makes progress, which starts the timeout again.
using ChildWork = std::function<std::string(const std::function<void()>& progress)>;

// Returns the work's text, which holds no NUL and may gain spaces in front, or how the child ended.
// The calling process must have only one thread.
Result<std::string> run_in_child(const ChildWork& work, std::chrono::duration<double> timeout);

}  // namespace halyard::tools
