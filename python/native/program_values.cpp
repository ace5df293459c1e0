#include "program_values.hpp"

#include "numbers.hpp"

namespace halyard::python {
namespace {

using OpaqueObject = OnDevices<Value>;
struct ListObject : OnDevices<Value> {};

nb::object from_value(const DeviceRefs& open, const Value& value) {
  switch (value.kind()) {
    case ValueKind::null:
      return nb::none();
    case ValueKind::i32:
    case ValueKind::i64:
      return nb::int_(*value.integer());
    case ValueKind::f32:
    case ValueKind::f64:
      return nb::float_(*value.real());
    case ValueKind::tensor:
      return nb::cast(TensorObject(*value.tensor()));
    case ValueKind::buffer:
      return nb::cast(RangeObject(*value.buffer()));
    case ValueKind::list:
      return nb::cast(ListObject{{open, value}});
    default:
      return nb::cast(OpaqueObject{open, value});
  }
}

// The devices that have to stay open for an object that to_reference takes.
std::vector<DeviceRef> devices_of(nb::handle given) {
  if (nb::isinstance<ListObject>(given)) {
    return *nb::cast<const ListObject&>(given).open;
  }
  if (nb::isinstance<OpaqueObject>(given)) {
    return *nb::cast<const OpaqueObject&>(given).open;
  }
  if (given.is_none()) {
    return {};
  }
  if (nb::isinstance<TensorObject>(given)) {
    return {keep_open(nb::cast<const TensorObject&>(given).placed().device())};
  }
  return {keep_open(to_range({nb::borrow(given)}).buffer.device())};
}

void make_list(ListObject* self, const Typed<"collections.abc.Iterable[object]">& items) {
  std::vector<Value> values;
  std::vector<DeviceRef> devices;
  for (const nb::handle item : items.object) {
    int64_t integer = 0;
    double real = 0;
    if (const std::optional<Value> reference = to_reference(item)) {
      values.push_back(*reference);
      std::ranges::copy_if(
          devices_of(item), std::back_inserter(devices),
          [&](const DeviceRef& each) { return std::ranges::count(devices, each) == 0; });
    } else if (const nb::object number = to_plain_number(item); nb::try_cast(number, integer)) {
      values.emplace_back(integer);
    } else if (nb::try_cast(number, real)) {
      values.emplace_back(real);
    } else {
      wrong_type(item, "a number, a Tensor, a Buffer, a List or None");
    }
  }
  Value list = Value::list(values).value();
  new (self)
      ListObject{{std::make_shared<std::vector<DeviceRef>>(std::move(devices)), std::move(list)}};
}

Typed<"list[typing.Any]"> list_items(const ListObject& self) {
  const std::vector<Value> values = self.handle.items().value();
  nb::list items;
  for (const Value& value : values) {
    items.append(from_value(self.open, value));
  }
  return {items};
}

// `convert` makes the object for one of the results.
Typed<"typing.Any"> pack_results(const auto& results, const ResultUses& uses, const auto& convert) {
  const auto object_for = [&](size_t index) {
    nb::object object = convert(results[index]);
    if (!uses.empty() && nb::isinstance<TensorObject>(object)) {
      nb::cast<const TensorObject&>(object).uses = uses[index];
    }
    return object;
  };
  if (results.size() <= 1) {
    return {results.empty() ? nb::object(nb::none()) : object_for(0)};
  }
  nb::list values;
  for (size_t i = 0; i < results.size(); ++i) {
    values.append(object_for(i));
  }
  return {nb::tuple(values)};
}

}  // namespace

std::optional<Value> to_reference(nb::handle given) {
  if (nb::isinstance<TensorObject>(given)) {
    return nb::cast<const TensorObject&>(given).handle;
  }
  if (nb::isinstance<DonationObject>(given)) {
    const auto& tensor = nb::cast<const TensorObject&>(nb::cast<DonationObject&>(given).tensor);
    return tensor.uses && tensor.uses->any() ? Value(tensor.handle) : Value::donate(tensor.handle);
  }
  if (nb::isinstance<BufferObject>(given) || nb::isinstance<RangeObject>(given)) {
    return to_range({nb::borrow(given)});
  }
  if (nb::isinstance<ListObject>(given)) {
    return nb::cast<const ListObject&>(given).handle;
  }
  if (nb::isinstance<OpaqueObject>(given)) {
    return nb::cast<const OpaqueObject&>(given).handle;
  }
  return given.is_none() ? std::optional(Value()) : std::nullopt;
}

Typed<"typing.Any"> from_results(const DeviceRefs& open, const std::vector<Value>& results,
                                 const ResultUses& uses) {
  return pack_results(results, uses, [&](const Value& result) { return from_value(open, result); });
}

Typed<"typing.Any"> from_promised(const DeviceRefs& open, const std::vector<Tensor>& tensors,
                                  const ResultUses& uses) {
  return pack_results(tensors, uses,
                      [&](const Tensor& tensor) { return nb::cast(TensorObject(tensor, open)); });
}

Result<Tensor> copy_of(const Device& device, const Tensor& tensor) {
  std::vector<std::byte> bytes(tensor.range().length);
  HALYARD_TRY(tensor.read(tensor.element(), bytes));
  return Tensor::upload(device, tensor.element(), tensor.shape(), bytes);
}

Result<Range> copy_of(const Device& device, const Range& range) {
  std::vector<std::byte> bytes(range.length);
  HALYARD_TRY(range.buffer.read(bytes, range.offset));
  HALYARD_ASSIGN(const Buffer copy, device.upload(std::span<const std::byte>(bytes)));
  return copy.range(0, range.length);
}

void bind_program_values(nb::module_& module) {
  const nb::class_<OpaqueObject> opaque(module, "Opaque", "A result that can only be passed back.");

  nb::class_<ListObject>(module, "List", "A program's own kind of list, as an input or a result.")
      .def("__init__", make_list, "items"_a)
      .def("items", list_items, "What it holds now. No call that has the list may be running.");
}

}  // namespace halyard::python
