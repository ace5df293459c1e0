// `halyard run`: calls one function of a compiled program.
#include "call_flags.hpp"

namespace halyard::tools {
namespace {

constexpr std::string_view run_notes = R"(A VALUE is one of:
  2x2xf32=1,2,3,4   the elements, row by row; one alone is repeated, and none means zeros
  123, 3.14         a number, for a parameter that takes one
  @x.npy            the first array of a NumPy file; +x.npy is the next, and *x.npy the rest
  4xf32=@x.bin      raw elements; 4xf32=+x.bin continues the file
  &4xf32            storage for a result

Example:
  halyard run --device=vulkan --module=model.onnx --input=@x.npy --output=@y.npy)";

}  // namespace

Command run_command() {
  const auto options = std::make_shared<CallFlags>();
  return {"run", "Call a function of a model or a compiled program", std::string(run_notes),
          call_flags(*options), [options] {
            return with_call(*options, [&](const PreparedCall& call) {
              return call_and_deliver(call, options->delivery);
            });
          }};
}

}  // namespace halyard::tools
