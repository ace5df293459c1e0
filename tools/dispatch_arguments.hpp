// The constants and bindings of `halyard dispatch`: their syntax, and their places in a dispatch.
#pragma once

#include "formats/tensor/value_syntax.hpp"
#include "halyard/halyard.hpp"

namespace halyard::tools {

struct TypedConstant {
  formats::ElementType type;
  Constant value;
  bool is_hexadecimal = false;  // which gives a float's raw bits
};

// "f32=2.5" or "i64=7".
Result<TypedConstant> parse_constant(std::string_view text);
// "0=f64=4".
Result<Specialization> parse_specialization(std::string_view text);

// Refuses a constant whose width or kind differs from the kernel's, as far as the kernel's format
// says.
Result<std::vector<Constant>> constants_for(const Kernel& kernel,
                                            std::span<const TypedConstant> given);

struct ResultBinding {
  std::optional<uint32_t> position;  // among all the bindings
  formats::ValueSpec start;
};

Result<formats::ValueSpec> parse_input_binding(std::string_view text);
// A value that gives exactly one tensor, with an optional "POSITION:" in front.
Result<ResultBinding> parse_result_binding(std::string_view text);

// `buffers` holds the inputs and then the results. The results that have a position go there, and
// the rest fill the other positions in order.
Result<std::vector<Range>> place_bindings(std::span<const Buffer> buffers,
                                          std::span<const ResultBinding> results);

}  // namespace halyard::tools
