// The sign of the integers in a collective. The compiler calls them all unsigned there, whatever
// the source said, so the only evidence is the declaration of the function that is running.
#pragma once

#include "hal/exports.hpp"

namespace halyard::hal {

// Gives a minimum, maximum or average its true type, or else marks its sign as unknown.
Status settle_sign(Collective& collective);

}  // namespace halyard::hal
