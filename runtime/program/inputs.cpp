#include "program/inputs.hpp"

#include <algorithm>

#include "hal/access.hpp"
#include "hal/objects.hpp"
#include "hal/tensors.hpp"
#include "program/values.hpp"
#include "support/text.hpp"

namespace halyard::detail {
namespace {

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

// A file from PyTorch does not show whether a write is the function's purpose or its scratch work.
Status refuse_write(const InputTask& task, bool is_storage = false) {
  if (task.is_constant) {
    return invalid("the function writes to {}, which is constant memory; pass a copy", task.name);
  }
  return invalid(
      "the function writes to {}, but a call never changes an array; pass a Tensor, which "
      "receives the writes{}",
      task.name,
      is_storage ? ""
                 : "; if the function only uses it as scratch space, as a sort does, pass a fresh "
                   "device.tensor(x) to each call");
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
Status check_booleans(const Range& range, std::string_view name) {
  return read_in_parts(range, [&](std::span<const std::byte> part, uint64_t offset) {
    const auto other = std::ranges::find_if(part, [](std::byte b) { return b > std::byte{1}; });
    return other == part.end()
               ? Status()
               : invalid("{} must hold booleans, but its element {} is {}; pass 0 or 1", name,
                         offset + (other - part.begin()), static_cast<int>(*other));
  });
}

// The fence that is reached once `wait` is, if the bytes are then booleans.
Fence check_booleans_after(const Fence& wait, const InputTask& task) {
  const Fence checked = Semaphore::create().at(1);
  wait.on_done([checked, range = task.original, name = task.name](const Status& waited) {
    end_with(checked, waited, [&] { return check_booleans(range, name); });
  });
  return checked;
}

// Queues a copy after `wait`. Gives what stands for it in the call, and adds its end to `done`.
Result<vm::Value> start_copy(InputTask& task, const Device& device, const Fence& wait,
                             Fence& done) {
  const Semaphore steps = Semaphore::create();
  HALYARD_ASSIGN(const Buffer copy,
                 device.queue().allocate(wait, steps.at(1), task.original.length));
  task.copy = copy.range(0, task.original.length);
  HALYARD_TRY(device.queue().copy(steps.at(1), steps.at(2), task.original, task.copy));
  done.insert(steps.at(2));
  if (!task.tensor) {
    return vm::Value(vm::make<hal::BufferObject>(task.copy));
  }
  HALYARD_ASSIGN(Tensor tensor,
                 Tensor::wrap(task.copy, task.tensor.element(), task.tensor.shape()));
  return vm::Value(vm::make<hal::BufferView>(std::move(tensor)));
}

// A function that imports a buffer itself does not wait for its fence, so it needs a finished copy.
Result<vm::Value> copy_now(InputTask& task, const Device& device,
                           const hal::Interruption& interruption) {
  Fence done;
  HALYARD_ASSIGN(vm::Value copy, start_copy(task, device, {}, done));
  HALYARD_TRY(interruption.wait(done));
  return copy;
}

}  // namespace

Range bytes_of(const Value& value) {
  if (value.kind() == ValueKind::tensor) {
    return tensor_state_of(value).range;
  }
  const Result<Range> range =
      value.kind() == ValueKind::buffer ? hal::check_bindable(*value.buffer()) : Range({}, 0, 0);
  return range.ok() ? *range : Range({}, 0, 0);
}

bool overlap(const Range& a, const Range& b) {
  return a.buffer == b.buffer && intersect(a.offset, a.length, b.offset, b.length);
}

Status ListLoans::replace(vm::List& list, int64_t place, const vm::Value& copy, bool returns) {
  if (returns) {
    auto& [held, loans] = lists_[&list];
    held = vm::Ref<vm::List>(&list);
    loans[vm::cast<vm::Object>(copy)] = {list.values()[place], copy};
  }
  return list.set(place, copy);
}

ListLoans::~ListLoans() {
  for (auto& [list, entry] : lists_) {
    for (int64_t place = 0; place < std::ssize(list->values()); ++place) {
      const auto loan = entry.second.find(vm::cast<vm::Object>(list->values()[place]));
      if (loan != entry.second.end()) {
        // The list has held this item before.
        (void)list->set(place, loan->second.item);
      }
    }
  }
}

InputRules::InputRules(std::span<const DeclaredValue> declared, std::span<const InputUse> uses) {
  for (size_t i = 0; i < uses.size(); ++i) {
    Rule rule{uses[i],
              declared.empty() ? fmt::format("input{}", i) : std::string(declared[i].name)};
    if (!declared.empty()) {
      rule.is_value = declared[i].is_value();
      rule.is_list = declared[i].is_list();
      rule.is_storage = declared[i].storage_for.has_value();
      rule.ignores_wait = !rule.is_value && !rule.is_storage;
    }
    rule.receives_writes =
        rule.is_storage || (!rule.is_value && rule.written == Written::certainly);
    if (rule.receives_writes) {
      targets_.push_back(i);
    }
    any_ |= rule.receives_writes || rule.written != Written::never || rule.kept ||
            (rule.type && rule.type->element == Element::i1);
    rules_.push_back(std::move(rule));
    changes_any_ |= may_change(i);
  }
}

bool InputRules::may_change(size_t index) const {
  const Rule& rule = rules_[index];
  return rule.is_storage || (!rule.is_value && rule.written != Written::never);
}

bool InputRules::opens_list(size_t index) const {
  const Rule& rule = rules_[index];
  return rule.written != Written::never || (rule.kept && rule.is_list);
}

Result<std::vector<InputTask>> InputRules::plan(std::span<const Value> inputs) const {
  std::vector<InputTask> tasks;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Rule& rule = rules_[i];
    const bool may_write = rule.written != Written::never;
    if (inputs[i].kind() == ValueKind::list) {
      if (opens_list(i)) {
        tasks.push_back({.index = i, .name = rule.name, .opens_list = true});
      }
      continue;
    }
    InputTask task{.index = i, .name = {}, .original = bytes_of(inputs[i])};
    const bool is_tensor = inputs[i].kind() == ValueKind::tensor;
    const InputMode mode = RuntimeAccess::input_mode(inputs[i]);
    task.tensor = is_tensor ? *inputs[i].tensor() : Tensor();
    task.is_constant = task.original.buffer.is_constant();
    task.is_ready = task.is_constant || RuntimeAccess::is_array(inputs[i]);
    if (task.is_ready && rule.receives_writes) {
      task.name = rule.name;
      return refuse_write(task, rule.is_storage);
    }
    const bool must_not_change = rule.is_value || task.is_ready;
    task.must_stay_equal = may_write && must_not_change && !rule.is_value;
    const bool is_ours = mode == InputMode::copied_array || mode == InputMode::donated;
    task.copies =
        task.must_stay_equal ||
        (must_not_change && !is_ours && (may_write || rule.kept || overlaps_a_target(inputs, i)));
    task.checks_booleans = is_tensor && rule.type && rule.type->element == Element::i1 &&
                           task.tensor.element() != Element::i1 &&
                           is_of_type(task.tensor, *rule.type);
    if ((task.copies || task.checks_booleans) && task.original.length > 0) {
      task.name = rule.name;
      tasks.push_back(std::move(task));
    }
  }
  return tasks;
}

// Compiled code assumes that what it writes is not also another of its inputs.
bool InputRules::overlaps_a_target(std::span<const Value> inputs, size_t index) const {
  const bool is_array = RuntimeAccess::is_array(inputs[index]);
  const Range read = bytes_of(inputs[index]);
  return std::ranges::any_of(targets_, [&](size_t target) {
    const Range written = bytes_of(inputs[target]);
    return read.buffer == written.buffer ? overlap(read, written)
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
    return invalid("{} is {}, but must be {}", rules_[i].name, given, describe_wanted(*type));
  }
  return {};
}

Status InputRules::prepare(std::vector<InputTask>& tasks, std::span<vm::Value> arguments,
                           const Fence& wait, const Device& device,
                           const hal::Interruption& interruption, PreparedInputs& prepared) const {
  prepared.ready = wait;
  std::vector<InputTask> items;
  for (InputTask& task : tasks) {
    vm::Value& argument = arguments[task.index];
    if (task.opens_list) {
      HALYARD_TRY(interruption.wait(wait));
      HALYARD_TRY(open_list(task.index, *vm::cast<vm::List>(argument), device, interruption, items,
                            prepared.loans));
    }
    if (task.checks_booleans) {
      HALYARD_ASSIGN(const bool reached, wait.query());
      if (reached || task.is_ready) {
        HALYARD_TRY(check_booleans(task.original, task.name));
      } else {
        prepared.checked.extend(check_booleans_after(wait, task));
      }
    }
    if (task.copies) {
      HALYARD_ASSIGN(argument, rules_[task.index].is_value
                                   ? start_copy(task, device, wait, prepared.ready)
                                   : copy_now(task, device, interruption));
    }
  }
  prepared.ready.extend(prepared.checked);
  std::ranges::move(items, std::back_inserter(tasks));
  return {};
}

// Nothing says which items the function writes, so each that must not change is copied.
Status InputRules::open_list(size_t index, vm::List& outer, const Device& device,
                             const hal::Interruption& interruption, std::vector<InputTask>& tasks,
                             ListLoans& loans) const {
  const Rule& rule = rules_[index];
  const bool may_write = rule.written != Written::never;
  std::set<vm::List*> seen;
  for (std::vector left{&outer}; !left.empty();) {
    vm::List& list = *left.back();
    left.pop_back();
    for (int64_t place = 0; place < std::ssize(list.values()); ++place) {
      const vm::Value& item = list.values()[place];
      if (auto* inner = vm::cast<vm::List>(item); inner != nullptr && seen.insert(inner).second) {
        left.push_back(inner);
      }
      const auto* view = vm::cast<hal::BufferView>(item);
      const auto* buffer = view != nullptr ? view->buffer.get() : vm::cast<hal::BufferObject>(item);
      const bool is_value = view != nullptr && rule.is_list;
      if (buffer == nullptr || buffer->range.length == 0 ||
          !(is_value || buffer->range.buffer.is_constant())) {
        continue;
      }
      InputTask task{.index = index,
                     .name = "an item of " + rule.name,
                     .original = buffer->range,
                     .tensor = view != nullptr ? view->tensor : Tensor(),
                     .is_constant = !is_value,
                     .must_stay_equal = !is_value && may_write};
      HALYARD_ASSIGN(const vm::Value copy, copy_now(task, device, interruption));
      // A list that the program only keeps must go on holding the copies.
      HALYARD_TRY(loans.replace(list, place, copy, /*returns=*/may_write));
      tasks.push_back(std::move(task));
    }
  }
  return {};
}

Status check_copies(std::span<const InputTask> tasks) {
  std::vector<std::byte> now;
  for (const InputTask& task : tasks) {
    const auto compare = [&](std::span<const std::byte> before, uint64_t offset) -> Status {
      now.resize(before.size());
      HALYARD_TRY(task.copy.buffer.read(now, offset));
      return std::ranges::equal(now, before) ? Status() : refuse_write(task);
    };
    if (task.must_stay_equal) {
      HALYARD_TRY(read_in_parts(task.original, compare));
    }
  }
  return {};
}

}  // namespace halyard::detail
