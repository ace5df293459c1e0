// A trial is one run of a candidate program in a throwaway instance, for the check or for tuning.
// python/halyard_compile/runner.py describes a trial's JSON and its answer's.
#pragma once

#include "compile/folders.hpp"
#include "compile/json.hpp"
#include "halyard/compile.hpp"

namespace halyard::compile {

// Writes a tensor's bytes to a file, and returns the JSON that stands for the tensor.
Result<Json> save_tensor(const Tensor& tensor, const fs::path& file);

// Runs a trial with these options, whose device is replaced for a trial on the CPU. A failure of
// the program is part of the answer.
Json answer_trial(const Json& trial, ProgramOptions options);

}  // namespace halyard::compile
