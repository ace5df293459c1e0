#include "program/values.hpp"

#include "hal/access.hpp"
#include "hal/objects.hpp"
#include "hal/tensors.hpp"
#include "support/text.hpp"
#include "vm/list.hpp"

namespace halyard {
namespace detail {
namespace {

using ObjectRef = vm::Ref<vm::Object>;

std::string_view describe(ValueKind kind) {
  constexpr std::array names{"null",     "an i32",   "an i64", "an f32",   "an f64",
                             "a tensor", "a buffer", "a list", "an object"};
  return names.at(static_cast<size_t>(kind));
}

Status wrong_kind(const Value& value, std::string_view wanted) try {
  return invalid("the value is {}, not {}", describe(value.kind()), wanted);
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

template <class T>
const T& held(const Value& value) {
  return *static_cast<const T*>(RuntimeAccess::object(value).get());
}

Result<vm::Value> to_reference(const Value& value) {
  switch (value.kind()) {
    case ValueKind::null:
      return vm::Value();
    case ValueKind::tensor: {
      HALYARD_ASSIGN(Tensor tensor, value.tensor());
      return vm::Value(vm::make<hal::BufferView>(std::move(tensor)));
    }
    case ValueKind::buffer: {
      HALYARD_ASSIGN(Range range, hal::check_bindable(held<Range>(value)));
      return vm::Value(vm::make<hal::BufferObject>(std::move(range)));
    }
    case ValueKind::list:
    case ValueKind::object:
      return vm::Value(held_object_of(value).object);
    default:
      return wrong_kind(value, "a tensor");
  }
}

Value from_reference(const ObjectRef& object) {
  if (!object) {
    return {};
  }
  if (const auto* view = vm::cast<hal::BufferView>(object.get())) {
    return view->tensor;
  }
  if (const auto* buffer = vm::cast<hal::BufferObject>(object.get())) {
    return buffer->range;
  }
  return RuntimeAccess::value(
      vm::cast<vm::List>(object.get()) != nullptr ? ValueKind::list : ValueKind::object,
      std::make_shared<HeldObject>(HeldObject{object}));
}

Value from_result(const vm::Value& value) {
  return std::visit(
      []<class T>(const T& each) -> Value {
        if constexpr (std::is_arithmetic_v<T>) {
          return each;
        } else {
          return from_reference(each);
        }
      },
      value);
}

}  // namespace

Result<vm::Value> to_argument(const Value& value, ValueKind parameter) {
  if (parameter == ValueKind::i32 || parameter == ValueKind::i64) {
    HALYARD_ASSIGN(const int64_t number, value.integer());
    if (parameter == ValueKind::i64) {
      return vm::Value(number);
    }
    if (number < INT32_MIN || number > UINT32_MAX) {
      return invalid("{} does not fit in an i32", number);
    }
    return vm::Value(static_cast<int32_t>(number));
  }
  if (parameter == ValueKind::f32 || parameter == ValueKind::f64) {
    HALYARD_ASSIGN(const double number, value.real());
    return parameter == ValueKind::f64 ? vm::Value(number) : vm::Value(static_cast<float>(number));
  }
  return to_reference(value);
}

std::vector<Value> from_results(std::span<const vm::Value> values) {
  std::vector<Value> results;
  results.reserve(values.size());
  for (const vm::Value& value : values) {
    results.push_back(from_result(value));
  }
  return results;
}

}  // namespace detail

using detail::RuntimeAccess;

std::string_view Value::type_name() const {
  constexpr std::array<std::string_view, 7> names{
      "null", "i32", "i64", "f32", "f64", hal::BufferView::type_name, hal::BufferObject::type_name};
  return kind() >= ValueKind::list ? detail::held_object_of(*this).object->type().name
                                   : names.at(static_cast<size_t>(kind()));
}

Value::Value(const Tensor& tensor)
    : kind_(ValueKind::tensor), object_(RuntimeAccess::state(tensor)) {}

Value::Value(const Range& range)
    : kind_(ValueKind::buffer), object_(std::make_shared<Range>(range)) {}

Value Value::host_array(const Tensor& tensor, bool is_copy) {
  using detail::InputMode;
  return RuntimeAccess::value(tensor, is_copy ? InputMode::copied_array : InputMode::shared_array);
}

Value Value::donate(const Tensor& tensor) {
  return RuntimeAccess::value(tensor, detail::InputMode::donated);
}

Result<Value> Value::list(List<Value> items) try {
  const auto list = vm::make<vm::List>();
  Fence ready;
  for (Value item : items) {
    if (RuntimeAccess::is_array(item)) {
      return invalid("a list outlives a call, so it cannot hold an array; give a Tensor");
    }
    if (RuntimeAccess::input_mode(item) == detail::InputMode::donated) {
      return invalid("a list outlives a call, so it cannot hold a donation; give a Tensor");
    }
    if (item.kind() == ValueKind::list) {
      ready.extend(detail::held_object_of(item).ready);
    } else if (item.kind() == ValueKind::tensor) {
      const Tensor tensor = *item.tensor();
      HALYARD_TRY(hal::check_usable(tensor));
      HALYARD_TRY(tensor.placed().wait());
      hal::state_of(tensor).shares_bytes = true;
      if (hal::state_of(tensor).pending) {
        ready.extend(tensor.ready());
        HALYARD_ASSIGN(item, hal::plain_view_of(tensor));
        detail::tensor_state_of(item).shares_bytes = true;
      }
    }
    HALYARD_ASSIGN(vm::Value converted, detail::to_argument(item, item.kind()));
    HALYARD_TRY(list->append(std::move(converted)));
  }
  return RuntimeAccess::value(
      ValueKind::list, std::make_shared<detail::HeldObject>(detail::HeldObject{list, ready}));
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

ValueKind Value::kind() const {
  // One that was moved from has lost its object.
  return kind_ >= ValueKind::tensor && !object_ ? ValueKind::null : kind_;
}

Result<int64_t> Value::integer() const {
  if (kind() != ValueKind::i32 && kind() != ValueKind::i64) {
    return detail::wrong_kind(*this, "an integer");
  }
  return integer_;
}

Result<double> Value::real() const {
  if (kind() != ValueKind::f32 && kind() != ValueKind::f64) {
    return detail::wrong_kind(*this, "a real number");
  }
  return real_;
}

Result<Tensor> Value::tensor() const {
  if (kind() != ValueKind::tensor) {
    return detail::wrong_kind(*this, "a tensor");
  }
  return RuntimeAccess::wrap<Tensor>(std::static_pointer_cast<const detail::TensorState>(object_));
}

Result<Range> Value::buffer() const {
  if (kind() != ValueKind::buffer) {
    return detail::wrong_kind(*this, "a buffer");
  }
  return detail::held<Range>(*this);
}

Result<std::vector<Value>> Value::items() const try {
  if (kind() != ValueKind::list) {
    return detail::wrong_kind(*this, "a list");
  }
  const auto& list = static_cast<const vm::List&>(*detail::held_object_of(*this).object);
  std::vector<Value> items = detail::from_results(list.values());
  const Fence& ready = detail::held_object_of(*this).ready;
  for (Value& item : items) {
    if (item.kind() == ValueKind::tensor) {
      detail::tensor_state_of(item).shares_bytes = true;
      item = ready.empty() ? item : hal::with_fence(*item.tensor(), ready);
    }
  }
  return items;
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

}  // namespace halyard
