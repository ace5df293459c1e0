// The flags that describe one call of a compiled program, and what to do with its results.
#pragma once

#include "formats/tensor/tensor.hpp"
#include "program_flags.hpp"
#include "results.hpp"

namespace halyard::tools {

struct CallFlags {
  ProgramFlags program;
  std::string function;
  std::vector<std::string> inputs;
  ResultOptions delivery;
};

// The options must outlive the flags.
std::vector<Flag> call_flags(CallFlags& options);

// Checks the syntax of a value of --input.
Result<std::string> parse_input(std::string_view text);

// The values of --input, where (null) is empty.
using ReadInputs = std::vector<std::optional<formats::Tensor>>;

// The same inputs as a model's examples. There are none if an input is (null).
Result<std::vector<Tensor>> to_examples(const ReadInputs& inputs);

struct PreparedCall {
  Device device;  // the one that holds the inputs
  Function function;
  std::vector<Value> inputs;
};

// Loads the program and reads the inputs.
Outcome with_call(const CallFlags& flags, const std::function<Outcome(const PreparedCall&)>& job);

// Makes the call once, and prints, saves or checks the results as iree-run-module does.
Outcome call_and_deliver(const PreparedCall& call, const ResultOptions& options);

}  // namespace halyard::tools
