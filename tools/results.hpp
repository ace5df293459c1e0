// What a subcommand does with its results: print them, save them, or check them.
#pragma once

#include "command.hpp"
#include "formats/tensor/compare.hpp"
#include "formats/tensor/writer.hpp"

namespace halyard::tools {

struct ResultOptions {
  std::vector<formats::OutputSpec> outputs;
  std::vector<std::string> expected;
  formats::Tolerance tolerance;
  uint64_t max_printed_elements = 1024;
};

// --output, --expected_output and those that tune them. The options must outlive the flags.
void add_result_flags(std::vector<Flag>& flags, ResultOptions& options);

// What a subcommand's results are like, if they are not all plain tensors.
struct ResultStyle {
  formats::ScalarTypes scalars;
  std::function<Status(size_t index)> print;
};

// Stands for a null result, or one whose bytes are not needed. It has no buffer.
formats::Tensor null_tensor();

// It is told which results are going to be saved or compared.
using ComputeResults =
    std::function<Result<std::vector<formats::Tensor>>(const std::vector<bool>& needs_bytes)>;

// "hal.buffer_view", and then the tensor on a line of its own.
Status print_view(const formats::Tensor& tensor, const ResultOptions& options);

// Reads the expected values and opens the output files, so that a mistake there wastes no work.
// Then it calls `compute`, which gives `count` results, and delivers those.
Outcome deliver_results(const ResultOptions& options, const Device& device, size_t count,
                        const ComputeResults& compute, const ResultStyle& style = {});

}  // namespace halyard::tools
