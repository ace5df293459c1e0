#pragma once

#include "halyard/base.hpp"

namespace halyard::compile {

// `trial TRIAL.json ANSWER.json` opens the trial's device, and runs the trial. The answer is
// {"unreachable": true} if the device does not open. Only that program may call this.
HALYARD_API int trial_main(int argc, char** argv);

}  // namespace halyard::compile
