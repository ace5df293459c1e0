#pragma once

#include "halyard/parameters.hpp"
#include "objects.hpp"

namespace halyard::python {

using Progress = Typed<"collections.abc.Callable[[int, int], object]">;

// None gives an empty sink.
ProgressSink to_progress_sink(const Progress& progress);

}  // namespace halyard::python
