#include "program/analysis.hpp"

#include <algorithm>

#include "executables/cpu_library.hpp"
#include "executables/executables.hpp"
#include "hal/objects.hpp"
#include "program/hal_functions.hpp"

namespace halyard::detail {
namespace {

using vm::Effect;
using vm::Origin;
using vm::Origins;
using OriginKind = Origin::Kind;

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

bool is_hal(const Effect& effect) {
  return is_one_of(effect.module, {"hal", "hal_inline", "hal_loader"});
}

std::optional<HalRole> role_of(const Effect& effect) {
  return is_hal(effect) ? hal_role_of(effect.name) : std::nullopt;
}

// Whether it calls a function that could do anything.
bool is_foreign(const Effect& effect) {
  return !role_of(effect) && !is_one_of(effect.module, {"", "check", "io_parameters", "vmvx"});
}

// The operand whose bytes the result shares, or null.
const Origins* viewed_operand(const Effect& effect) {
  const std::optional<HalRole> role = role_of(effect);
  if (role == HalRole::views_first) {
    return effect.references.front();
  }
  return role == HalRole::views_last ? effect.references.back() : nullptr;
}

bool is_instruction(const Effect& effect, std::string_view prefix) {
  return effect.module.empty() && effect.name.starts_with(prefix);
}

std::vector<StoredGlobal> globals_stored_by(std::span<const Effect> effects) {
  std::set<StoredGlobal> stored;
  for (const Effect& effect : effects) {
    if (effect.instance != nullptr) {
      stored.insert({effect.instance->position, effect.global,
                     effect.type.ends_with(hal::FenceObject::type_name)});
    }
  }
  return {stored.begin(), stored.end()};
}

// The operand that a store, a transfer or a microkernel writes at once or on a queue, or null.
const Origins* written_reference(const Effect& effect) {
  if (effect.module == "io_parameters") {
    return effect.name == "gather" ? effect.references.at(4) : nullptr;
  }
  const bool writes_last = effect.module == "vmvx" || is_instruction(effect, "buffer.") ||
                           role_of(effect) == HalRole::writes_last;
  return writes_last && !effect.references.empty() ? effect.references.back() : nullptr;
}

std::optional<uint64_t> constant_in(const Origins& origins) {
  return origins.size() == 1 && origins[0].kind == OriginKind::number
             ? std::optional(origins[0].index)
             : std::nullopt;
}

const vm::Buffer* rodata_in(const Origins& origins) {
  return origins.size() == 1 ? origins[0].bytes : nullptr;
}

// A buffer that a command may write. A null one stands for the slot of the binding table.
struct CommandTarget {
  const Origins* buffer;
  const Origins* slot = nullptr;
  // A transfer has none of these.
  const Origins* executable = nullptr;
  const Origins* kernel = nullptr;
  size_t binding = 0;
};

// The positions follow the signatures in hal/commands.cpp and hal_inline/loader.cpp.
std::vector<CommandTarget> targets_of(const Effect& command) {
  const auto& [references, numbers] = std::tie(command.references, command.numbers);
  const std::string_view name = command.name;
  std::vector<CommandTarget> targets;
  if (name == "command_buffer.fill_buffer") {
    targets.push_back({references.back(), numbers.at(2)});
  } else if (name == "command_buffer.update_buffer" ||
             // A send has a target of no bytes.
             (name == "command_buffer.collective" && constant_in(*numbers.at(7)) != 0U)) {
    targets.push_back({references.back(), numbers.at(3)});
  } else if (name == "command_buffer.copy_buffer") {
    targets.push_back({references.back(), numbers.at(1)});
  } else if (name == "executable.dispatch") {
    for (size_t i = 1; i < references.size(); ++i) {
      targets.push_back({references[i], nullptr, references[0], numbers.at(0), i - 1});
    }
  } else if (name.starts_with("command_buffer.dispatch")) {
    // The numbers end with four for each binding, of which the second is its slot.
    const size_t first = name.ends_with("indirect") ? 3 : 2;
    for (size_t i = first; i < references.size(); ++i) {
      const Origins* slot = numbers.at(numbers.size() - 4 * (references.size() - i) + 1);
      targets.push_back({references[i], slot, references[1], numbers.at(0), i - first});
    }
  }
  return targets;
}

}  // namespace

// Reads the effects of one function.
class Analysis::Reader {
 public:
  Reader(Analysis& analysis, FunctionUses& uses)
      : analysis_(analysis),
        effects_(analysis.tracer_.effects()),
        first_(analysis.tracer_.first_of_function()),
        uses_(uses) {}

  void read(bool follows_state) {
    uses_.stored_globals = globals_stored_by(effects_.subspan(first_));
    follows_state_ =
        follows_state || std::ranges::any_of(uses_.stored_globals, &StoredGlobal::is_fence);
    for (const Effect& effect : effects_.subspan(first_)) {
      if (is_instruction(effect, "list.set")) {
        put_in_lists_.push_back(effect.references.back());
      } else if (is_instruction(effect, "global.store")) {
        const Origins* stored = effect.references.back();
        put_in_globals_[effect.instance != nullptr ? effect.global : Origin::any_global].push_back(
            stored);
      }
    }
    for (const Effect& effect : effects_) {
      if (is_hal(effect) && effect.name.starts_with("command_buffer.") &&
          !effect.references.empty()) {
        for (const Origin& recording : *effect.references[0]) {
          commands_[recording].push_back(&effect);
        }
      }
    }
    for (const Effect& effect : effects_.subspan(first_)) {
      note_used_inputs(effect);
      read(effect);
    }
    const std::span<const Origins* const> results = analysis_.tracer_.results();
    for (size_t i = 0; i < results.size(); ++i) {
      read_result(*results[i], uses_.results[i]);
    }
  }

 private:
  // The inputs that a reference may share bytes with, and whether it may be the program's state.
  struct Roots {
    std::set<size_t> inputs;
    // Those of them that it reaches through no list or global, which may hold other things too.
    std::set<size_t> direct;
    bool state = false;
  };

  void note_used_inputs(const Effect& effect) {
    for (const Origins* operand : effect.references) {
      for (const Origin& origin : *operand) {
        if (origin.kind == OriginKind::argument) {
          uses_.inputs[origin.index].is_used = true;
        }
      }
    }
  }

  void read(const Effect& effect) {
    if (const Origins* target = written_reference(effect)) {
      write(roots_of(*target), Written::certainly);
    } else if (effect.module.empty()) {
      if (!is_instruction(effect, "list.get")) {
        keep(roots_of(*effect.references.back()));
        keeps_references_ |= !effect.type.ends_with(hal::FenceObject::type_name);
      }
    } else if (is_foreign(effect)) {
      keeps_references_ = true;
      for (const Origins* operand : effect.references) {
        const Roots roots = roots_of(*operand);
        keep(roots);
        write(roots, Written::possibly);
      }
    } else if (effect.name == "buffer_view.assert") {
      read_assertion(effect);
    } else if (effect.name == "buffer_view.trace") {
      uses_.traces = true;
    } else if (effect.name == "device.queue.dealloca") {
      uses_.frees_state |= roots_of(*effect.references.back()).state;
    } else if (effect.name.starts_with("device.queue.execute")) {
      read_execution(effect);
    } else if (role_of(effect) == HalRole::commands) {
      for (const CommandTarget& target : targets_of(effect)) {
        write(roots_of(*target.buffer), target);
      }
    }
  }

  // The operands are the device, two fences, the commands and the binding table.
  void read_execution(const Effect& execution) {
    std::vector<Roots> table;
    for (const Origins* entry : std::span(execution.references).subspan(4)) {
      table.push_back(roots_of(*entry));
    }
    for (const Origin& recording : *execution.references[3]) {
      if (made_by(recording, {"command_buffer.create"}) == nullptr) {
        std::ranges::for_each(table, [&](const Roots& each) { write(each, Written::possibly); });
        uses_.writes_state_in_place = true;
        continue;
      }
      for (const Effect* command : commands_[recording]) {
        for (const CommandTarget& target : targets_of(*command)) {
          write(roots_of(*target.buffer), target);
          const std::optional<uint64_t> slot = constant_in(*target.slot);
          if (slot && *slot < table.size() && target.buffer->empty()) {
            write(table[*slot], target);
          }
          for (size_t i = 0; !slot && i < table.size(); ++i) {
            write(table[i], Written::possibly);
          }
        }
      }
    }
  }

  // The numbers are the element type, the encoding and the extents.
  void read_assertion(const Effect& assertion) {
    const Origins& view = *assertion.references[0];
    const std::optional<uint64_t> element = constant_in(*assertion.numbers[0]);
    if (view.size() != 1 || view[0].kind != OriginKind::argument || !element) {
      return;
    }
    WantedType type{static_cast<Element>(*element), {}};
    for (const Origins* extent : std::span(assertion.numbers).subspan(2)) {
      type.shape.push_back(constant_in(*extent));
    }
    // Different types on different paths leave it with none.
    std::optional<WantedType>& known = uses_.inputs[view[0].index].type;
    if (asserted_.insert(view[0].index).second) {
      known = std::move(type);
    } else if (known != type) {
      known.reset();
    }
  }

  // The numbers of buffer_view.create are an offset, a length, the element type, the encoding and
  // the extents.
  void read_result(const Origins& origins, ResultUse& use) const {
    const Roots roots = roots_of(origins);
    use.may_be_input = !roots.inputs.empty();
    use.may_be_held = roots.state || keeps_references_ || roots.inputs != roots.direct;
    const auto creation = [&](const Origin& each) { return made_by(each, {"buffer_view.create"}); };
    use.is_tensor = !origins.empty() && std::ranges::all_of(origins, creation);
    for (size_t i = 0; use.is_tensor && i < origins.size(); ++i) {
      const std::vector<const Origins*>& numbers = creation(origins[i])->numbers;
      const std::optional<uint64_t> number = constant_in(*numbers.at(2));
      const auto element = number ? std::optional(static_cast<Element>(*number)) : std::nullopt;
      std::vector<std::optional<uint64_t>> shape;
      for (const Origins* extent : std::span(numbers).subspan(4)) {
        shape.push_back(constant_in(*extent));
      }
      use.element = i == 0 || use.element == element ? element : std::nullopt;
      use.shape = i == 0 || use.shape == shape ? std::optional(shape) : std::nullopt;
    }
  }

  Roots roots_of(const Origins& reference) const {
    Roots roots;
    using Step = std::pair<Origin, bool>;  // with whether the way to it is direct
    std::set<Step> seen;
    std::vector<Step> left;
    const auto follow = [&](const Origins* origins, bool direct) {
      for (const Origin& origin : *origins) {
        if (seen.emplace(origin, direct).second) {
          left.emplace_back(origin, direct);
        }
      }
    };
    const auto follow_all = [&](const std::vector<const Origins*>& stored) {
      std::ranges::for_each(stored, [&](const Origins* each) { follow(each, false); });
    };
    for (follow(&reference, true); !left.empty();) {
      const auto [origin, direct] = left.back();
      left.pop_back();
      if (origin.kind == OriginKind::argument) {
        roots.inputs.insert(origin.index);
        if (direct) {
          roots.direct.insert(origin.index);
        }
      } else if (origin.kind == OriginKind::global) {
        roots.state = true;
        for (const uint64_t global : {origin.index, Origin::any_global}) {
          if (const auto found = put_in_globals_.find(global); found != put_in_globals_.end()) {
            follow_all(found->second);
          }
        }
        if (origin.index == Origin::any_global) {
          std::ranges::for_each(put_in_globals_, [&](const auto& put) { follow_all(put.second); });
        }
      } else if (origin.kind != OriginKind::result || origin.index < first_ ||
                 is_foreign(effects_[origin.index])) {
        roots.state = true;
      } else if (const Effect& maker = effects_[origin.index]; is_instruction(maker, "list.get")) {
        follow(maker.references.front(), false);
        follow_all(put_in_lists_);
      } else if (const Origins* viewed = viewed_operand(maker)) {
        follow(viewed, direct);
      }
    }
    return roots;
  }

  void keep(const Roots& roots) {
    for (const size_t input : roots.inputs) {
      uses_.inputs[input].kept = true;
    }
  }

  void write(const Roots& roots, Written written) {
    for (const size_t input : roots.inputs) {
      const Written most = roots.direct.contains(input) ? Written::certainly : Written::possibly;
      uses_.inputs[input].written = std::max(uses_.inputs[input].written, std::min(written, most));
    }
    uses_.writes_state_in_place |= roots.state && written != Written::never;
  }

  // Most kernels bind no input, and are never read.
  void write(const Roots& roots, const CommandTarget& target) {
    if (!roots.inputs.empty() || (roots.state && follows_state_)) {
      write(roots, target.executable != nullptr ? written_by_kernel(target) : Written::certainly);
    }
  }

  // A program may choose among several executables as it starts.
  Written written_by_kernel(const CommandTarget& target) {
    Written written = Written::never;
    for (const Origin& executable : *target.executable) {
      // The last three operands are the format, the code and its constants.
      const Effect* load = made_by(executable, {"executable.create", "executable.load"});
      const vm::Buffer* format = load != nullptr ? rodata_in(*load->references.end()[-3]) : nullptr;
      const vm::Buffer* code = load != nullptr ? rodata_in(*load->references.end()[-2]) : nullptr;
      if (format == nullptr || code == nullptr) {
        return std::max(written, Written::possibly);
      }
      const auto takes = [&](const Device& device) {
        return runtime::executables::takes_format(device, format->text());
      };
      if (analysis_.devices_ && std::ranges::none_of(*analysis_.devices_, takes)) {
        continue;
      }
      for (const Origin& kernel : *target.kernel) {
        const Effect* lookup = made_by(kernel, {"executable.lookup.function"});
        const vm::Buffer* name = lookup != nullptr ? rodata_in(*lookup->references[1]) : nullptr;
        written = std::max(
            written, name != nullptr
                         ? analysis_.writes_of(*format, *code, name->text()).at(target.binding)
                         : Written::possibly);
      }
    }
    return written;
  }

  // The call that gave the value, if it is of one of these functions.
  const Effect* made_by(const Origin& origin, std::initializer_list<std::string_view> names) const {
    const Effect* effect = origin.kind == OriginKind::result ? &effects_[origin.index] : nullptr;
    return effect != nullptr && is_hal(*effect) && is_one_of(effect->name, names) ? effect
                                                                                  : nullptr;
  }

  Analysis& analysis_;
  std::span<const Effect> effects_;
  size_t first_;
  FunctionUses& uses_;
  bool follows_state_ = false;
  bool keeps_references_ = false;                          // where they may outlive the call
  std::map<Origin, std::vector<const Effect*>> commands_;  // of each command buffer
  std::vector<const Origins*> put_in_lists_;
  std::map<uint64_t, std::vector<const Origins*>> put_in_globals_;  // by index, in any module
  std::set<size_t> asserted_;
};

runtime::executables::BindingWrites Analysis::writes_of(const vm::Buffer& format,
                                                        const vm::Buffer& code,
                                                        std::string_view kernel) {
  if (!devices_ && (format.text() == runtime::executables::embedded_elf_format ||
                    format.text() == runtime::executables::system_elf_format)) {
    return unloaded_libraries_.try_emplace(&code, code.bytes()).first->second.writes_of(kernel);
  }
  return executables_.try_emplace(&code, format.text(), code.bytes()).first->second.of(kernel);
}

bool Analysis::changes_held_bytes(vm::Function function) {
  const FunctionUses uses = analyse(function, /*follows_state=*/true);
  return uses.writes_state_in_place || uses.frees_state;
}

FunctionUses Analysis::analyse(vm::Function function, bool follows_state) {
  FunctionUses uses;
  const std::string_view arguments = function.info->arguments();
  if (tracer_.trace(function)) {
    uses.inputs.resize(arguments.size());
    uses.results.resize(function.info->results().size());
    Reader(*this, uses).read(follows_state);
  } else {
    uses.inputs.assign(arguments.size(), {Written::possibly, true, std::nullopt, true});
    uses.results.assign(function.info->results().size(), {false, {}, {}, true, true});
    uses.traces = true;
    uses.stored_globals = globals_stored_by(tracer_.all_global_stores());
    uses.writes_state_in_place = true;
    uses.frees_state = true;
  }
  return uses;
}

}  // namespace halyard::detail
