// Prints a capture, a record to a line.
#pragma once

#include "replay/survey.hpp"

namespace halyard::tools::replay {

enum class DumpForm { text, json };

// It prints what precedes any damage, as a whole document, and then throws.
void dump(capture::RecordFile& file, DumpForm form, Selection selection);

}  // namespace halyard::tools::replay
