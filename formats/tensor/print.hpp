// The printed form of a tensor, which parse_value reads back.
#pragma once

#include "formats/tensor/tensor.hpp"

namespace halyard::formats {

using TextSink = std::function<Status(std::string_view text)>;

// Gives "2x2xf32=[1 2][3 4]" to the sink in pieces. Dots stand for what follows `max_elements`.
Status print_tensor(const Tensor& tensor, uint64_t max_elements, const TextSink& sink);

}  // namespace halyard::formats
