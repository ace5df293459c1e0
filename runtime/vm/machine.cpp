#include "vm/machine.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "vm/signature.hpp"
#include "vm/source_map.hpp"
#include "vm/verifier.hpp"

namespace halyard::vm {
namespace {

// Of a deep stack, an error shows this many frames from each end.
constexpr size_t frames_shown = 8;

Ref<Object> take(Ref<Object>* refs, Slot slot) {
  return slot.move ? std::move(refs[slot.index]) : refs[slot.index];
}

void copy_number(void* to, const void* from, char kind) {
  if (is_wide(kind)) {
    std::memcpy(to, from, 8);
  } else {
    std::memcpy(to, from, 4);
  }
}

Value number_at(const void* place, char kind) {
  switch (kind) {
    case 'i':
      return load<int32_t>(place);
    case 'I':
      return load<int64_t>(place);
    case 'f':
      return load<float>(place);
    default:
      return load<double>(place);
  }
}

const void* address_of(const Value& value) {
  return std::visit([](const auto& held) -> const void* { return &held; }, value);
}

// Fills a new frame's banks from their first registers.
struct Parameters {
  uint32_t* values;
  Ref<Object>* refs;
  uint32_t used = 0;

  void add(Ref<Object> ref) { *refs++ = std::move(ref); }
  void add(const void* number, char kind) {
    copy_number(values + take_value_register(used, kind), number, kind);
  }
};

std::string describe(Slot slot) {
  return fmt::format("%{}{}", slot.kind == 'r' ? 'r' : 'i', slot.index);
}

std::string describe(const Value& value) {
  return std::visit(
      []<class T>(const T& held) {
        if constexpr (std::is_arithmetic_v<T>) {
          return fmt::format("{}", held);
        } else {
          return std::string(held ? held->type().name : "null");
        }
      },
      value);
}

// These two are apart from call_import, so that it sets up nothing for a message.
[[gnu::cold, gnu::noinline]] const Instruction* fail_unresolved(Machine& machine,
                                                                const Instruction* at) {
  return machine.fail(
      at,
      {Code::not_found, fmt::format("the optional import {} was called, but no module provides it",
                                    machine.instance().module->imports[at->words[0]].name)});
}

[[gnu::cold, gnu::noinline]] const Instruction* fail_in_import(Machine& machine,
                                                               const Instruction* at,
                                                               const Status& status) {
  return machine.fail(
      at, {status.code(), fmt::format("{}\n  in {}", status.message(),
                                      machine.instance().module->imports[at->words[0]].name)});
}

}  // namespace

// Takes one of this thread's machines for a call. Whatever happens, its stack is empty afterwards.
class Machine::Lease {
 public:
  struct OfThread {
    Machine* running = nullptr;
    Machine* idle = nullptr;
    bool has_cleaner = false;
    bool is_exiting = false;
  };

  // This has no destructor, so a call can still run late in the thread's exit.
  static OfThread& of_thread() {
    thread_local constinit OfThread machines;
    return machines;
  }

  Lease() : thread_(of_thread()), machine_(thread_.idle != nullptr ? thread_.idle : create()) {
    thread_.idle = machine_->next_;
    machine_->next_ = std::exchange(thread_.running, machine_);
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    while (!machine_->callers_.empty()) {
      machine_->pop();
    }
    thread_.running = machine_->next_;
    if (thread_.is_exiting) [[unlikely]] {
      delete machine_;
    } else {
      machine_->next_ = std::exchange(thread_.idle, machine_);
    }
  }

  Machine& machine() const { return *machine_; }

 private:
  struct Cleaner {
    ~Cleaner() {
      OfThread& thread = of_thread();
      thread.is_exiting = true;
      while (thread.idle != nullptr) {
        delete std::exchange(thread.idle, thread.idle->next_);
      }
    }
  };

  [[gnu::noinline]] static Machine* create() {
    if (!std::exchange(of_thread().has_cleaner, true)) {
      thread_local const Cleaner cleaner;
    }
    return new Machine;
  }

  OfThread& thread_;
  Machine* const machine_;
};

// NOLINTNEXTLINE(clang-analyzer-core.uninitialized.UndefReturn): only a running call asks
Machine& Machine::current() { return *Lease::of_thread().running; }

Status Machine::run(const ContextOptions& options, Function function,
                    std::span<const Value> arguments, std::span<Value> results) try {
  const Lease lease;
  Machine& machine = lease.machine();
  machine.options_ = &options;
  machine.results_ = results;
  return function.info->entry != nullptr ? machine.run_native(function, arguments)
                                         : machine.run_bytecode(function, arguments);
} catch (const std::bad_alloc&) {
  return {Code::out_of_memory, "the program ran out of host memory"};
}

Status Machine::run_bytecode(Function function, std::span<const Value> arguments) {
  if (push(nullptr, *function.instance, function.info->function)) {
    Parameters parameters = {values_, refs_};
    for (const Value& argument : arguments) {
      if (const auto* ref = std::get_if<Ref<Object>>(&argument)) {
        parameters.add(*ref);
      } else {
        parameters.add(address_of(argument), kind_of(argument));
      }
    }
    for (const Instruction* at = routine().instructions.data(); at != nullptr;) {
      at = at->run(at, values_, *this);
    }
  }
  return std::exchange(error_, {});
}

Status Machine::run_native(Function function, std::span<const Value> arguments) {
  Cell* const first = cells(arguments.size() + results_.size());
  Cell* cell = first;
  for (const Value& argument : arguments) {
    if (kind_of(argument) == 'r') {
      cell++->object = cast<Object>(argument);
    } else {
      copy_number(cell++, address_of(argument), kind_of(argument));
    }
  }
  HALYARD_TRY(function.info->entry(function.instance->state.get(), first, cell, *function.info));
  const std::string_view kinds = function.info->results();
  for (size_t index = 0; index < kinds.size(); ++index, ++cell) {
    results_[index] =
        kinds[index] == 'r' ? Ref<Object>::adopt(cell->object) : number_at(cell, kinds[index]);
  }
  return {};
}

const Instruction* Machine::call(const Instruction* at, Instance& instance, uint32_t function) {
  const std::vector<Slot>& arguments = routine().lists[at->words[1]];
  if (!push(at, instance, function)) {
    return nullptr;
  }
  const uint32_t* values = value_stack_.data() + callers_.back().first_value;
  Ref<Object>* refs = ref_stack_.data() + callers_.back().first_ref;
  Parameters parameters = {values_, refs_};
  for (const Slot slot : arguments) {
    if (slot.kind == 'r') {
      parameters.add(take(refs, slot));
    } else {
      parameters.add(values + slot.index, slot.kind);
    }
  }
  return routine().instructions.data();
}

const Instruction* Machine::call_import(const Instruction* at) {
  const Function callee = instance().imports[at->words[0]];
  if (callee.instance == nullptr) [[unlikely]] {
    return fail_unresolved(*this, at);
  }
  if (callee.info->entry == nullptr) {
    return call(at, *callee.instance, callee.info->function);
  }
  top_.at = at;
  // Locals, or each store to a cell would have them loaded again.
  const std::span<const Slot> arguments = routine().lists[at->words[1]];
  const std::span<const Slot> results = routine().lists[at->words[1] + 1];
  uint32_t* const values = values_;
  Ref<Object>* const refs = refs_;
  // After the arguments and the results come the registers that the call moves from.
  Cell* const first = cells(2 * arguments.size() + results.size());
  Cell* const first_moved = first + arguments.size() + results.size();
  Cell* cell = first;
  Cell* moved = first_moved;
  for (const Slot& slot : arguments) {
    if (slot.kind == 'I') {
      cell->i64 = load<int64_t>(values + slot.index);
    } else if (slot.kind == 'r') {
      cell->object = refs[slot.index].get();
      if (slot.move) {
        moved++->i64 = slot.index;
      }
    } else if (slot.kind == Slot::count) {
      cell->i64 = slot.index;
    } else {
      copy_number(cell, values + slot.index, slot.kind);
    }
    ++cell;
  }
  if (const Status status =
          callee.info->entry(callee.instance->state.get(), first, cell, *callee.info);
      !status.ok()) [[unlikely]] {
    return fail_in_import(*this, at, status);
  }
  for (const Cell& index : std::span(first_moved, moved)) {
    refs[index.i64] = nullptr;
  }
  for (const Slot slot : results) {
    if (slot.kind == 'r') {
      refs[slot.index] = Ref<Object>::adopt(cell++->object);
    } else {
      copy_number(values + slot.index, cell++, slot.kind);
    }
  }
  return at + 1;
}

const Instruction* Machine::leave(const Instruction* at) {
  const std::vector<Slot>& results = routine().lists[at->words[1]];
  const Frame& caller = callers_.back();
  if (caller.routine == nullptr) {
    for (size_t index = 0; index < results.size(); ++index) {
      results_[index] = value_of(results[index]);
    }
    return nullptr;
  }
  const Slot* target = caller.routine->lists[caller.at->words[1] + 1].data();
  for (const Slot slot : results) {
    if (slot.kind == 'r') {
      ref_stack_[caller.first_ref + target++->index] = take(refs_, slot);
    } else {
      copy_number(&value_stack_[caller.first_value + target++->index], values_ + slot.index,
                  slot.kind);
    }
  }
  pop();
  return top_.at + 1;
}

bool Machine::push(const Instruction* at, Instance& instance, uint32_t function) {
  const Routine& routine = instance.routines[function];
  const Frame frame = {.instance = &instance,
                       .routine = &routine,
                       .first_value = top_.value_end,
                       .first_ref = top_.ref_end,
                       .value_end = top_.value_end + routine.value_count,
                       .ref_end = top_.ref_end + routine.ref_count};
  if (callers_.size() == max_call_depth) {
    fail(at, {Code::out_of_range,
              fmt::format("calls are nested more than {} deep; the recursion may be endless",
                          max_call_depth)});
    return false;
  }
  if (frame.value_end > value_stack_.size() || frame.ref_end > ref_stack_.size()) {
    if (frame.value_end * sizeof(uint32_t) + frame.ref_end * sizeof(Object*) > max_stack_bytes) {
      fail(at, {Code::out_of_range,
                fmt::format("calls nested {} deep need more than {} MiB of registers; the "
                            "recursion may be endless",
                            callers_.size(), max_stack_bytes >> 20)});
      return false;
    }
    value_stack_.resize(std::max(value_stack_.size(), frame.value_end));
    ref_stack_.resize(std::max(ref_stack_.size(), frame.ref_end));
    point_at_registers();
  }
  top_.at = at;
  callers_.push_back(top_);
  top_ = frame;
  point_at_registers();
  std::fill_n(values_, routine.value_count, 0);
  return true;
}

void Machine::pop() {
  std::fill_n(refs_, routine().ref_count, nullptr);
  top_ = callers_.back();
  callers_.pop_back();
  point_at_registers();
}

void Machine::point_at_registers() {
  values_ = value_stack_.data() + top_.first_value;
  refs_ = ref_stack_.data() + top_.first_ref;
}

Cell* Machine::cells(size_t count) {
  if (cells_.size() < count) {
    cells_.resize(count);
  }
  return cells_.data();
}

Value Machine::value_of(Slot slot) const {
  return slot.kind == 'r' ? refs_[slot.index] : number_at(values_ + slot.index, slot.kind);
}

bool Machine::trace(const Instruction* at) {
  const Listing& listing = routine().listings[at->words[0]];
  std::string text =
      fmt::format("[{}] ", describe_place(*instance().module, routine().function, at->offset));
  for (const Slot& slot : listing.results) {
    text += describe(slot) + (&slot == &listing.results.back() ? " = " : ", ");
  }
  text += listing.opcode;
  for (const Listing::Operand& operand : listing.operands) {
    text += &operand == &listing.operands.front() ? " " : ", ";
    text += !operand.text.empty()
                ? operand.text
                : fmt::format("{}{}({})", operand.slot.move ? "move " : "", describe(operand.slot),
                              describe(value_of(operand.slot)));
  }
  const Status status = options_->trace({listing.opcode, std::move(text)});
  if (!status.ok()) {
    fail(at, status);
  }
  return status.ok();
}

const Instruction* Machine::fail(const Instruction* at, const Status& error) {
  top_.at = at;
  error_ = {error.code(), error.message() + describe_stack()};
  return nullptr;
}

std::vector<CallSite> Machine::call_stack() const {
  std::vector<CallSite> places;
  for (size_t level = 0; level < callers_.size(); ++level) {
    const Frame& frame = level == 0 ? top_ : callers_[callers_.size() - level];
    places.push_back({frame.instance->module.get(), frame.routine->function, frame.at->offset});
  }
  return places;
}

std::string Machine::describe_stack() const {
  std::string text;
  const size_t depth = callers_.size();
  for (size_t level = 0; level < depth; ++level) {
    if (level == frames_shown && depth > 2 * frames_shown + 1) {
      text += fmt::format("\n  ... {} more calls", depth - 2 * frames_shown);
      level = depth - frames_shown;
    }
    const Frame& frame = level == 0 ? top_ : callers_[depth - level];
    const Module& module = *frame.instance->module;
    const uint32_t function = frame.routine->function;
    text += "\n  in " + describe_place(module, function, frame.at->offset);
    const std::string source = source_location(*module.bytecode, function, frame.at->offset);
    text += source.empty() ? "" : " at " + source;
  }
  return text;
}

}  // namespace halyard::vm
