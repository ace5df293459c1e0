#include "program/inputs.hpp"

#include <algorithm>

#include "hal/access.hpp"
#include "hal/objects.hpp"
#include "hal/tensors.hpp"
#include "tensor/text.hpp"

namespace halyard::detail {
namespace {

// Each "%input0: tensor<4xf32> {attributes}" of "sync func @main(...) -> (...)".
std::vector<std::string_view> parameters_of(std::string_view declaration) {
  std::vector<std::string_view> parameters;
  size_t start = declaration.find("(%");
  int depth = 0;
  for (size_t at = start; at < declaration.size(); ++at) {
    const char letter = declaration[at];
    const bool ends_arrow = letter == '>' && declaration[at - 1] == '-';
    depth += std::string_view("([{<").find(letter) != std::string_view::npos ? 1 : 0;
    depth -= std::string_view(")]}>").find(letter) != std::string_view::npos && !ends_arrow ? 1 : 0;
    if (depth == 0 || (depth == 1 && letter == ',')) {
      start = std::min(declaration.find('%', start), at);
      parameters.push_back(declaration.substr(start, at - start));
      start = at;
    }
    if (depth == 0) {
      break;
    }
  }
  // With no inputs, that list was the results'.
  return declaration.find("(%") == declaration.find('(') ? parameters
                                                         : std::vector<std::string_view>();
}

std::string describe_wanted(const WantedType& type) {
  std::string text;
  for (const std::optional<uint64_t>& extent : type.shape) {
    text += extent ? fmt::format("{}x", *extent) : "?x";
  }
  return text + hal::type_name(type.element, {});
}

bool is_of_type(const Tensor& tensor, const WantedType& type) {
  return hal::elements_fit(tensor.element(), type.element) &&
         std::ranges::equal(tensor.shape(), type.shape,
                            [](uint64_t given, std::optional<uint64_t> wanted) {
                              return given == wanted.value_or(given);
                            });
}

Status refuse_array(std::string_view name) {
  return runtime::invalid(
      "the function writes to {}, but a call never changes an array; pass a Tensor, which "
      "receives the writes",
      name);
}

// Empty for a value that has no bytes.
Range bytes_of(const Value& value) {
  if (value.kind() == ValueKind::tensor) {
    return value.tensor()->range();
  }
  const Result<Range> range =
      value.kind() == ValueKind::buffer ? hal::check_bindable(*value.buffer()) : Range({}, 0, 0);
  return range.ok() ? *range : Range({}, 0, 0);
}

bool intersect(uint64_t a, uint64_t a_length, uint64_t b, uint64_t b_length) {
  return a < b + b_length && b < a + a_length;
}

// Two buffers can import the same memory.
bool share_host_memory(const Range& a, const Range& b) {
  if (!a.buffer.fast_to_read() || !b.buffer.fast_to_read()) {
    return false;
  }
  const Result<Mapping> first = a.buffer.map(MapAccess::read, a.offset, a.length);
  const Result<Mapping> second = b.buffer.map(MapAccess::read, b.offset, b.length);
  return first.ok() && second.ok() &&
         intersect(reinterpret_cast<uintptr_t>(first->bytes().data()), a.length,
                   reinterpret_cast<uintptr_t>(second->bytes().data()), b.length);
}

// Gives `visit` each part of the range, with its offset, until it returns an error.
Status read_in_parts(const Range& range, const auto& visit) {
  constexpr uint64_t part_size = 1 << 20;
  std::vector<std::byte> part;
  for (uint64_t done = 0; done < range.length; done += part.size()) {
    part.resize(std::min(part_size, range.length - done));
    HALYARD_TRY(range.buffer.read(part, range.offset + done));
    HALYARD_TRY(visit(std::span<const std::byte>(part), done));
  }
  return {};
}

// Kernels look at only the lowest bit, so they would take 2 for false.
Status check_booleans(const Tensor& tensor, std::string_view name) {
  return read_in_parts(tensor.range(), [&](std::span<const std::byte> part, uint64_t offset) {
    const auto other = std::ranges::find_if(part, [](std::byte b) { return b > std::byte{1}; });
    return other == part.end()
               ? Status()
               : runtime::invalid("{} must hold booleans, but its element {} is {}; pass 0 or 1",
                                  name, offset + (other - part.begin()), static_cast<int>(*other));
  });
}

}  // namespace

InputRules::InputRules(std::string_view declaration, std::span<const InputUse> uses) {
  const std::vector<std::string_view> parameters = parameters_of(declaration);
  for (size_t i = 0; i < uses.size(); ++i) {
    const std::string_view parameter = parameters.size() == uses.size() ? parameters[i] : "";
    const bool is_storage = parameter.find("iree.abi.output") != std::string_view::npos;
    Rule rule{uses[i], parameter.empty()
                           ? fmt::format("input{}", i)
                           : std::string(parameter.substr(1, parameter.find(':') - 1))};
    rule.is_value = !is_storage && parameter.find(": tensor<") != std::string_view::npos;
    rule.receives_writes = is_storage || (!rule.is_value && rule.written == Written::certainly);
    if (rule.receives_writes) {
      targets_.push_back(i);
    }
    any_ |= rule.receives_writes || rule.written != Written::never || rule.kept ||
            (rule.type && rule.type->element == Element::i1);
    rules_.push_back(std::move(rule));
  }
}

Result<std::vector<InputTask>> InputRules::plan(std::span<const Value> inputs) const {
  for (const size_t target : targets_) {
    if (hal::is_constant(bytes_of(inputs[target]).buffer)) {
      return runtime::invalid("the function writes to {}, which is constant memory; pass a copy",
                              rules_[target].name);
    }
  }
  std::vector<InputTask> tasks;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].kind() != ValueKind::tensor) {
      continue;
    }
    const Rule& rule = rules_[i];
    const ArrayKind array = RuntimeAccess::array_kind(inputs[i]);
    if (array != ArrayKind::none && rule.receives_writes) {
      return refuse_array(rule.name);
    }
    InputTask task{i, *inputs[i].tensor()};
    const bool may_change = rule.written != Written::never;
    const bool must_not_change = rule.is_value || array != ArrayKind::none;
    task.must_stay_equal = may_change && must_not_change && !rule.is_value;
    task.copies =
        task.must_stay_equal || (must_not_change && array != ArrayKind::copied &&
                                 (may_change || rule.kept || overlaps_a_target(inputs, i)));
    task.checks_booleans = rule.type && rule.type->element == Element::i1 &&
                           task.original.element() != Element::i1 &&
                           is_of_type(task.original, *rule.type);
    if ((task.copies || task.checks_booleans) && task.original.range().length > 0) {
      tasks.push_back(std::move(task));
    }
  }
  return tasks;
}

// Compiled code assumes that what it writes is not also another of its inputs.
bool InputRules::overlaps_a_target(std::span<const Value> inputs, size_t index) const {
  const bool is_array = RuntimeAccess::array_kind(inputs[index]) != ArrayKind::none;
  const Range read = bytes_of(inputs[index]);
  return std::ranges::any_of(targets_, [&](size_t target) {
    const Range written = bytes_of(inputs[target]);
    return read.buffer == written.buffer
               ? intersect(read.offset, read.length, written.offset, written.length)
               : is_array && share_host_memory(read, written);
  });
}

Status InputRules::check_types(std::span<const vm::Value> arguments) const {
  for (size_t i = 0; i < rules_.size(); ++i) {
    const std::optional<WantedType>& type = rules_[i].type;
    const auto* view = vm::cast<hal::BufferView>(arguments[i]);
    if (!type || (view != nullptr && is_of_type(view->tensor, *type))) {
      continue;
    }
    const vm::Object* other = vm::cast<vm::Object>(arguments[i]);
    const std::string given = view != nullptr
                                  ? hal::type_name(view->tensor.element(), view->tensor.shape())
                              : other != nullptr ? fmt::format("a {}", other->type().name)
                                                 : "null";
    return runtime::invalid("{} is {}, but must be {}", rules_[i].name, given,
                            describe_wanted(*type));
  }
  return {};
}

Result<Fence> InputRules::prepare(std::span<InputTask> tasks, std::span<vm::Value> arguments,
                                  const Fence& wait, const Device& device,
                                  const hal::Interruption& interruption) const {
  Fence ready = wait;
  for (InputTask& task : tasks) {
    if (task.checks_booleans) {
      HALYARD_TRY(interruption.wait(wait));
      HALYARD_TRY(check_booleans(task.original, rules_[task.index].name));
    }
    if (!task.copies) {
      continue;
    }
    const Range& source = task.original.range();
    const Semaphore steps = Semaphore::create();
    HALYARD_ASSIGN(task.copy, device.queue().allocate(wait, steps.at(1), source.length));
    HALYARD_TRY(device.queue().copy(steps.at(1), steps.at(2), source, task.copy));
    ready.insert(steps.at(2));
    HALYARD_ASSIGN(Tensor copy,
                   Tensor::wrap(task.copy, task.original.element(), task.original.shape()));
    arguments[task.index] = vm::make<hal::BufferView>(std::move(copy));
  }
  return ready;
}

Status InputRules::check_copies(std::span<const InputTask> tasks) const {
  std::vector<std::byte> now;
  for (const InputTask& task : tasks) {
    const auto compare = [&](std::span<const std::byte> before, uint64_t offset) -> Status {
      now.resize(before.size());
      HALYARD_TRY(task.copy.buffer.read(now, offset));
      return std::ranges::equal(now, before) ? Status() : refuse_array(rules_[task.index].name);
    };
    if (task.must_stay_equal) {
      HALYARD_TRY(read_in_parts(task.original.range(), compare));
    }
  }
  return {};
}

}  // namespace halyard::detail
