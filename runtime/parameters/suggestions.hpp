// Finds the names that a misspelt one may have meant.
#pragma once

#include "parameters/catalogue.hpp"

namespace halyard::parameters {

// The clause that follows "there is no such name": `the nearest are "a", "b"`. It compares only a
// few names, which start or end as this one does. Its first use sorts a catalogue's names.
std::string suggest(std::span<const Catalogue* const> catalogues, std::string_view name);

}  // namespace halyard::parameters
