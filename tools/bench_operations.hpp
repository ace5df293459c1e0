// A dispatch of a typical size for each kind of operation.
#pragma once

#include "halyard/target.hpp"

namespace halyard::tools {

struct TypicalOperation {
  std::string name;  // with its type and sizes
  CommandBuffer commands;
  double work = 0;  // in floating-point operations for a product, and otherwise in elements
  bool is_product = false;
};

// The first types of the offer, with no ending, in the layouts that a model would most likely use.
Result<TypicalOperation> typical_operation(const Device& device, const hy_offer& offer);

}  // namespace halyard::tools
