// What a person sees of a run.
#pragma once

#include "conform/verdict.hpp"
#include "halyard/status.hpp"

namespace halyard::tools::conform {

// Lines that say which rule was broken, how, and how to see it again.
std::string explain_failure(const Verdict& verdict);

// Escapes what is not printable, other than line ends.
std::string printable_lines(std::string_view text, std::string_view indent = {});

// For XML and HTML, which cannot hold most control characters in any form. So the text must be
// printable already.
std::string as_markup(std::string_view text);

// One line on standard error, if that is a terminal.
void show_progress(const Totals& totals, uint64_t planned);
void clear_progress();

// "reached", "not claimed", or why it is not reached.
std::string describe_level(const LevelResult& level);

// The reasons for skips, the levels, and then the totals.
std::string summarise(const Record& record);

}  // namespace halyard::tools::conform
