#include "vm/origins.hpp"

#include <algorithm>

#include "vm/control.hpp"
#include "vm/opcodes.hpp"
#include "vm/signature.hpp"

namespace halyard::vm {
namespace {

const Export* initialiser_of(const Module& module) {
  const auto found = std::ranges::find(module.exports, "__init", &Export::name);
  return found == module.exports.end() ? nullptr : &*found;
}

bool stores_to_memory(std::string_view opcode) {
  return opcode.starts_with("buffer.store") || opcode.starts_with("buffer.fill") ||
         opcode == "buffer.copy" || opcode == "list.set.ref" ||
         (opcode.starts_with("global.store") && opcode.ends_with("ref"));
}

bool passes_a_reference_on(std::string_view opcode) {
  return opcode == "select.ref" || opcode == "switch.ref" || opcode == "assign.ref" ||
         opcode == "cast.any.ref";
}

void name_global(Effect& store, Instance& instance, const Instruction& instruction) {
  store.instance = &instance;
  store.global = instruction.words[0];
  store.type = instance.module->bytecode->type_names[instruction.words[1]];
}

}  // namespace

// Follows one run of instructions, up to its branch, its return or a call of bytecode.
class OriginTracer::Walk {
 public:
  Walk(OriginTracer& tracer, Point start)
      : tracer_(tracer),
        start_(start),
        at_(start),
        instance_(*tracer.activations_[start.first].instance),
        routine_(*tracer.activations_[start.first].routine),
        registers_(tracer.entries_.at(start)) {}

  // Gives a measure of the work done.
  size_t run() {
    while (step(routine_.instructions[at_.second])) {
      ++at_.second;
    }
    return registers_.size() + at_.second - start_.second + 1;
  }

 private:
  // Each of these returns whether the run goes on.
  bool step(const Instruction& instruction) {
    const Handler run = instruction.run;
    const uint16_t from = instruction.registers[0];
    const uint16_t to = instruction.registers[1];
    if (const Opcode* opcode = opcode_of(instruction)) {
      compute(*opcode, instruction);
      return opcode->form != Form::fail;
    }
    if (run == control::call || run == control::call_import) {
      return call(instruction);
    }
    if (run == control::copy32 || run == control::copy64) {
      registers_[to] = registers_[from];
    } else if (run == control::copy_ref || run == control::move_ref) {
      place({'r', false, to}) = place({'r', false, from});
    } else if (run == control::release) {
      place({'r', false, from}) = tracer_.null_;
    } else {
      end_run(instruction);
      return false;
    }
    return true;
  }

  void end_run(const Instruction& instruction) {
    const auto go = [&](uint32_t distance) {
      tracer_.flow({at_.first, at_.second + static_cast<int32_t>(distance)}, registers_);
    };
    if (instruction.run == control::jump) {
      go(instruction.words[0]);
    } else if (instruction.run == control::branch) {
      std::ranges::for_each(instruction.words, go);
    } else if (instruction.run == control::branch_table) {
      for (uint32_t choice = 0; choice <= instruction.words[0]; ++choice) {
        go(1 + choice);
      }
    } else if (instruction.run == control::leave) {
      leave(routine_.lists[instruction.words[1]]);
    }
  }

  void leave(std::span<const Slot> slots) {
    Activation& activation = tracer_.activations_[at_.first];
    bool changed = !activation.results;
    Registers& results =
        changed ? activation.results.emplace(slots.size(), tracer_.null_) : *activation.results;
    for (size_t i = 0; i < slots.size(); ++i) {
      changed |= tracer_.merge(results[i], place(slots[i]));
    }
    if (changed) {
      tracer_.pending_.insert(activation.callers.begin(), activation.callers.end());
    }
  }

  bool call(const Instruction& instruction) {
    const std::span<const Slot> operands = routine_.lists[instruction.words[1]];
    const std::span<const Slot> results = routine_.lists[instruction.words[1] + 1];
    if (instruction.run == control::call) {
      return call_bytecode(instance_, instruction.words[0], operands, results);
    }
    const Function callee = instance_.imports[instruction.words[0]];
    if (callee.instance == nullptr) {
      return false;
    }
    const Module& module = *callee.instance->module;
    if (module.bytecode) {
      return call_bytecode(*callee.instance, callee.info->function, operands, results);
    }
    const size_t effect = record(module.name, callee.info->name, operands);
    for (const Slot slot : results) {
      place(slot) = tracer_.only({Origin::Kind::result, effect});
    }
    return true;
  }

  bool call_bytecode(Instance& instance, uint32_t function, std::span<const Slot> operands,
                     std::span<const Slot> results) {
    // The call starts a run, so that new results repeat nothing before it.
    if (at_ != start_) {
      tracer_.flow(at_, registers_);
      return false;
    }
    Registers arguments;
    for (const Slot slot : operands) {
      // Numbers would make an activation of each call.
      arguments.push_back(slot.kind == 'r' ? place(slot) : tracer_.unknown_);
    }
    const size_t index = tracer_.activate(instance, function, arguments);
    Activation& callee = tracer_.activations_[index];
    callee.callers.insert(at_);
    if (!callee.results) {
      return false;
    }
    for (size_t i = 0; i < results.size(); ++i) {
      place(results[i]) = (*callee.results)[i];
    }
    return true;
  }

  void compute(const Opcode& opcode, const Instruction& instruction) {
    operands_.clear();
    auto next = instruction.registers.begin();
    for (const char letter : opcode.operands) {
      if (letter == field::cases) {
        std::ranges::copy(routine_.lists[instruction.words[0]], std::back_inserter(operands_));
      } else if (std::string_view("iIfFrm").find(letter) != std::string_view::npos) {
        operands_.push_back({letter == field::movable ? 'r' : letter, false, *next++});
      }
    }
    if (opcode.result != 0) {
      place({opcode.result, false, *next}) = result_of(opcode.name, instruction);
    } else if (stores_to_memory(opcode.name)) {
      Effect& effect = tracer_.effects_[record({}, opcode.name, operands_)];
      if (opcode.name == "global.store.ref") {
        name_global(effect, instance_, instruction);
        store_global({&instance_, effect.global}, effect.references[0]);
      }
    }
  }

  const Origins* result_of(std::string_view opcode, const Instruction& instruction) {
    const auto [low, high] = instruction.words;
    if (opcode.starts_with("const.i")) {
      return tracer_.only({Origin::Kind::number, uint64_t{high} << 32 | low});
    }
    if (opcode == "const.ref.zero") {
      return tracer_.null_;
    }
    if (opcode == "const.ref.rodata") {
      return tracer_.only({Origin::Kind::rodata, 0, instance_.module->bytecode->rodata[low].get()});
    }
    if (opcode == "global.load.ref" && !tracer_.mutable_globals_.contains({&instance_, low})) {
      Global& global = tracer_.fixed_globals_[{&instance_, low}];
      global.readers.insert(start_);
      return global.origins != nullptr ? global.origins : tracer_.null_;
    }
    if (opcode.starts_with("global.load") && opcode.ends_with("ref")) {
      return tracer_.only(
          {Origin::Kind::global, opcode == "global.load.ref" ? low : Origin::any_global});
    }
    if (opcode == "list.get.ref") {
      return tracer_.only({Origin::Kind::result, record({}, opcode, operands_)});
    }
    if (!passes_a_reference_on(opcode)) {
      return tracer_.unknown_;
    }
    const Origins* any = tracer_.null_;
    for (const Slot slot : operands_) {
      tracer_.merge(any, slot.kind == 'r' ? place(slot) : any);
    }
    return any;
  }

  void store_global(GlobalKey key, const Origins* origins) {
    if (tracer_.mutable_globals_.contains(key)) {
      return;
    }
    Global& global = tracer_.fixed_globals_[key];
    global.origins = global.origins != nullptr ? global.origins : tracer_.null_;
    if (tracer_.merge(global.origins, origins)) {
      tracer_.pending_.insert(global.readers.begin(), global.readers.end());
    }
  }

  // Origins only grow, so the last visit to an instruction has them all.
  size_t record(std::string_view module, std::string_view name, std::span<const Slot> operands) {
    const auto [entry, is_new] = tracer_.effect_of_.emplace(at_, tracer_.effects_.size());
    Effect& effect = is_new ? tracer_.effects_.emplace_back() : tracer_.effects_[entry->second];
    effect = {};
    effect.module = module;
    effect.name = name;
    const size_t references = std::ranges::count(operands, 'r', &Slot::kind);
    effect.references.reserve(references);
    effect.numbers.reserve(operands.size() - references);
    for (const Slot slot : operands) {
      if (slot.kind != Slot::count) {
        (slot.kind == 'r' ? effect.references : effect.numbers).push_back(place(slot));
      }
    }
    return entry->second;
  }

  // A 64-bit number is known by its first register.
  const Origins*& place(Slot slot) {
    return registers_[(slot.kind == 'r' ? routine_.value_count : 0) + slot.index];
  }

  OriginTracer& tracer_;
  const Point start_;
  Point at_;
  Instance& instance_;
  const Routine& routine_;
  Registers registers_;
  std::vector<Slot> operands_;  // of the simple instruction at `at_`
};

OriginTracer::OriginTracer(Instance& main) {
  std::vector<Instance*> instances{&main};
  for (size_t i = 0; i < instances.size(); ++i) {
    for (const Function& import : instances[i]->imports) {
      if (import.instance != nullptr && std::ranges::count(instances, import.instance) == 0) {
        instances.push_back(import.instance);
      }
    }
  }
  for (Instance* instance : instances) {
    if (instance->module->bytecode) {
      find_mutable_globals(*instance);
      if (const Export* initialiser = initialiser_of(*instance->module)) {
        activate(*instance, initialiser->function, {});
      }
    }
  }
  initialisers_known_ = settle();
  first_of_function_ = effects_.size();
}

void OriginTracer::find_mutable_globals(Instance& instance) {
  const Bytecode& bytecode = *instance.module->bytecode;
  const Export* initialiser = initialiser_of(*instance.module);
  bool any = false;
  for (const Routine& routine : bytecode.routines) {
    if (!routine.stores_refs) {
      continue;
    }
    const bool initialises = initialiser != nullptr && initialiser->function == routine.function;
    for (const Instruction& instruction : routine.instructions) {
      const Opcode* opcode = opcode_of(instruction);
      any |= opcode != nullptr && opcode->name == "global.store.indirect.ref";
      if (opcode != nullptr && opcode->name == "global.store.ref" && !initialises) {
        mutable_globals_.emplace(&instance, instruction.words[0]);
        name_global(all_global_stores_.emplace_back(), instance, instruction);
      }
    }
  }
  for (uint32_t global = 0; any && global < bytecode.global_refs; ++global) {
    mutable_globals_.emplace(&instance, global);
  }
}

bool OriginTracer::trace(Function function) {
  effects_.resize(first_of_function_);
  const Export* initialiser = initialiser_of(*function.instance->module);
  if (!initialisers_known_ || !function.instance->module->bytecode ||
      (initialiser != nullptr && initialiser->function == function.info->function)) {
    return false;
  }
  Registers arguments;
  for (const char kind : function.info->arguments()) {
    arguments.push_back(kind == 'r' ? only({Origin::Kind::argument, arguments.size()}) : unknown_);
  }
  activate(*function.instance, function.info->function, arguments);
  return settle();
}

size_t OriginTracer::activate(Instance& instance, uint32_t function, const Registers& arguments) {
  const auto [entry, is_new] =
      activation_of_.emplace(std::tuple(&instance, function, arguments), activations_.size());
  if (!is_new) {
    return entry->second;
  }
  const Bytecode& bytecode = *instance.module->bytecode;
  const Routine& routine = bytecode.routines[function];
  activations_.push_back({&instance, &routine});
  Registers registers(routine.value_count, unknown_);
  const std::string_view kinds = arguments_of(bytecode.functions[function].signature);
  for (size_t i = 0; i < arguments.size() && i < kinds.size(); ++i) {
    if (kinds[i] == 'r') {
      registers.push_back(arguments[i]);
    }
  }
  registers.resize(size_t{routine.value_count} + routine.ref_count, null_);
  flow({entry->second, 0}, registers);
  return entry->second;
}

// Repeats each run until its origins stop growing.
bool OriginTracer::settle() {
  // Recursion that makes an object at each depth has no end of activations.
  constexpr size_t most_activations = 1 << 14;
  constexpr size_t most_work = 1 << 25;
  for (size_t work = 0;
       !pending_.empty() && work < most_work && activations_.size() < most_activations;) {
    const Point start = *pending_.begin();
    pending_.erase(pending_.begin());
    work += Walk(*this, start).run();
  }
  const bool settled = pending_.empty();
  results_ = activations_.empty() ? Registers() : activations_[0].results.value_or(Registers());
  activations_.clear();
  activation_of_.clear();
  entries_.clear();
  effect_of_.clear();
  pending_.clear();
  for (auto& [key, global] : fixed_globals_) {
    global.readers.clear();
  }
  return settled;
}

void OriginTracer::flow(Point target, const Registers& registers) {
  auto [entry, changed] = entries_.try_emplace(target, registers);
  for (size_t i = 0; i < registers.size(); ++i) {
    changed |= merge(entry->second[i], registers[i]);
  }
  if (changed) {
    pending_.insert(target);
  }
}

bool OriginTracer::merge(const Origins*& into, const Origins* more) {
  if (into == more || std::ranges::includes(*into, *more)) {
    return false;
  }
  Origins both;
  std::ranges::set_union(*into, *more, std::back_inserter(both));
  // A choice of constants is no constant. Keeping each would repeat a loop once for each.
  const auto is_number = [](const Origin& each) { return each.kind == Origin::Kind::number; };
  const bool mixes_numbers = both.size() > 1 && std::ranges::any_of(both, is_number);
  const Origins* const before = into;
  if (mixes_numbers) {
    std::erase_if(both, [&](const Origin& each) { return is_number(each) || each == Origin(); });
    both.insert(both.begin(), Origin());
  }
  into = &*interned_.insert(std::move(both)).first;
  return into != before;
}

const Origins* OriginTracer::only(Origin origin) {
  return &*interned_.insert(Origins{origin}).first;
}

}  // namespace halyard::vm
