// The printed form of a tensor, which parse_value reads back.
#pragma once

#include "formats/tensor/tensor.hpp"

namespace halyard::formats {

using TextSink = std::function<Status(std::string_view text)>;

// Passes text such as "2x2xf32=[1 2][3 4]" to the sink in pieces. Elements after the first
// `max_elements` are shown as dots.
Status print_tensor(const Tensor& tensor, uint64_t max_elements, const TextSink& sink);

}  // namespace halyard::formats
