// Converts between Python's objects and the values that programs take and give.
#pragma once

#include "halyard/program.hpp"
#include "objects.hpp"

namespace halyard::python {

// For a handle that may refer to several devices, or to their memory.
template <class T>
struct OnDevices {
  DeviceRefs open;  // first, so that it is destroyed last
  T handle;
};

// Empty for what is neither None nor one of our objects.
std::optional<Value> to_reference(nb::handle given);

// One entry for each result of a call that can give its results more than once.
using ResultUses = std::vector<std::shared_ptr<OutsideUses>>;

// None, one result, or a tuple of them.
Typed<"typing.Any"> from_results(const DeviceRefs& open, const std::vector<Value>& results,
                                 const ResultUses& uses = {});
// The same for tensors that may not be placed yet.
Typed<"typing.Any"> from_promised(const DeviceRefs& open, const std::vector<Tensor>& tensors,
                                  const ResultUses& uses);

// These copy through the host, and block. They must not have the GIL.
Result<Tensor> copy_of(const Device& device, const Tensor& tensor);
Result<Range> copy_of(const Device& device, const Range& range);

void bind_program_values(nb::module_& module);

}  // namespace halyard::python
