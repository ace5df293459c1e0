// Prints a capture, with one line for each record.
#pragma once

#include "replay/survey.hpp"

namespace halyard::tools::replay {

enum class DumpForm { text, json };

// If the capture is damaged, this prints the earlier records as a complete document, and then
// throws.
void dump(capture::RecordFile& file, DumpForm form, Selection selection);

}  // namespace halyard::tools::replay
