#include "call_inputs.hpp"

#include <cstdlib>

#include "numbers.hpp"

namespace halyard::python {
namespace {

// Below this, a copy costs less than an import.
constexpr size_t least_shared_bytes = 32 << 10;

}  // namespace

Inputs::Inputs(const DeviceObject& lead, const Function& function, const nb::tuple& given,
               bool borrow)
    : lead_(lead), function_(function), borrow_(borrow), values_(given.size()) {
  const std::span<const ValueKind> kinds = function.inputs();
  // The function itself reports a wrong count.
  for (size_t i = 0; i < given.size() && kinds.size() == given.size(); ++i) {
    const bool integral = kinds[i] == ValueKind::i32 || kinds[i] == ValueKind::i64;
    if (integral || kinds[i] == ValueKind::f32 || kinds[i] == ValueKind::f64) {
      read_number(i, given[i], integral);
    } else {
      read_reference(i, given[i]);
    }
  }
}

Result<std::span<const Value>> Inputs::upload() {
  for (auto& [index, array] : arrays_) {
    const bool shares = borrow_ && array->bytes().size() >= least_shared_bytes;
    const Result<Tensor> tensor =
        to_tensor(lead_.device(), array, shares ? Sharing::if_possible : Sharing::never);
    if (!tensor.ok()) {
      return tensor.status().with_context(name_of(index));
    }
    values_[index] = Value::host_array(*tensor, /*is_copy=*/array != nullptr);
    if (!array) {
      borrowed_.push_back(tensor->range().buffer);
    }
  }
  return std::span<const Value>(values_);
}

void Inputs::detach(std::vector<Value>& results) const {
  for (size_t i = 0; i < results.size() && !borrowed_.empty(); ++i) {
    const Result<Tensor> tensor = results[i].tensor();
    if (tensor.ok() && std::ranges::count(borrowed_, tensor->range().buffer) > 0) {
      results[i] = unlocked([&] { return copy_of(lead_.device(), *tensor); }).value();
    } else if (results[i].kind() == ValueKind::buffer) {
      const Range range = *results[i].buffer();
      if (std::ranges::count(borrowed_, range.buffer) > 0) {
        results[i] = unlocked([&] { return copy_of(lead_.device(), range); }).value();
      }
    }
  }
}

void Inputs::read_number(size_t index, nb::handle given, bool integral) {
  int64_t integer = 0;
  double real = 0;
  const nb::object number = to_plain_number(given);
  if (integral && nb::try_cast(number, integer)) {
    values_[index] = integer;
    workload_.largest_integer =
        std::max(workload_.largest_integer, std::abs(static_cast<double>(integer)));
  } else if (!integral && nb::try_cast(number, real)) {
    values_[index] = real;
  } else {
    refuse(name_of(index) + " must be " +
           (integral ? "an integer of at most 64 bits" : "a real number") + ", but is " +
           nb::cast<std::string>(call_package("_arrays", "mention", nb::make_tuple(given))));
  }
}

void Inputs::read_reference(size_t index, nb::handle given) {
  std::optional<Value> reference = to_reference(given);
  if (!reference) {
    const nb::object adopted =
        adopt_gpu_array(lead_, given, borrow_ ? Sharing::if_possible : Sharing::never);
    if (adopted.is_none()) {
      arrays_.emplace_back(index, std::make_unique<HostArray>(given));
      workload_.bytes += arrays_.back().second->bytes().size();
      return;
    }
    const Tensor& tensor = nb::cast<const TensorObject&>(adopted).handle;
    reference = Value::host_array(tensor, /*is_copy=*/!borrow_);
    if (borrow_) {
      borrowed_.push_back(tensor.range().buffer);
    }
  }
  values_[index] = reference.value();
  if (values_[index].kind() == ValueKind::tensor) {
    const Tensor tensor = *values_[index].tensor();
    const Fence ready = tensor.ready();
    const Result<bool> reached = ready.empty() ? Result(true) : ready.query();
    if (reached.ok() && *reached) {
      workload_.bytes += tensor.range().length;
    } else {
      workload_.has_to_wait = true;
    }
  }
}

}  // namespace halyard::python
