#include "program/analysis.hpp"

#include <algorithm>

#include "executables/executables.hpp"
#include "hal/objects.hpp"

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

// Whether it calls a module whose functions could do anything.
bool is_foreign(const Effect& effect) {
  return !is_hal(effect) && !is_one_of(effect.module, {"", "check", "io_parameters", "vmvx"});
}

// The operand whose bytes the result shares, or null.
const Origins* viewed_operand(const Effect& effect) {
  if (!is_hal(effect)) {
    return nullptr;
  }
  if (is_one_of(effect.name, {"buffer_view.buffer", "buffer_view.create", "buffer.subspan",
                              "buffer.storage", "buffer.wrap"})) {
    return effect.references.front();
  }
  return is_one_of(effect.name, {"allocator.import", "ex.file.from_memory"})
             ? effect.references.back()
             : nullptr;
}

// The operand that a store, a transfer or a microkernel writes at once or on a queue, or null.
const Origins* written_reference(const Effect& effect) {
  if (effect.module == "io_parameters") {
    return effect.name == "gather" ? effect.references.at(4) : nullptr;
  }
  const bool writes_last =
      effect.module == "vmvx" || (effect.module.empty() && effect.name.starts_with("buffer.")) ||
      (is_hal(effect) &&
       is_one_of(effect.name, {"buffer.store", "device.queue.copy", "device.queue.fill",
                               "device.queue.read", "device.queue.update", "device.queue.write"}));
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

  void read() {
    std::set<StoredGlobal> stored;
    for (const Effect& effect : effects_.subspan(first_)) {
      if (effect.instance != nullptr) {
        stored.insert(
            {effect.instance, effect.global, effect.type.ends_with(hal::FenceObject::type_name)});
      }
    }
    uses_.stored_globals.assign(stored.begin(), stored.end());
    follows_state_ = std::ranges::any_of(stored, &StoredGlobal::is_fence);
    for (const Effect& effect : effects_) {
      if (is_hal(effect) && effect.name.starts_with("command_buffer.") &&
          !effect.references.empty()) {
        for (const Origin& recording : *effect.references[0]) {
          commands_[recording].push_back(&effect);
        }
      }
    }
    for (const Effect& effect : effects_.subspan(first_)) {
      read(effect);
    }
  }

 private:
  // The inputs that a reference may share bytes with, and whether it may be the program's state.
  struct Roots {
    std::set<size_t> inputs;
    bool state = false;

    bool empty() const { return inputs.empty() && !state; }
  };

  void read(const Effect& effect) {
    if (const Origins* target = written_reference(effect)) {
      write(roots_of(*target), Written::certainly);
    } else if (effect.module.empty()) {
      keep(roots_of(*effect.references.back()));
    } else if (is_foreign(effect)) {
      for (const Origins* operand : effect.references) {
        const Roots roots = roots_of(*operand);
        keep(roots);
        write(roots, Written::possibly);
      }
    } else if (effect.name == "buffer_view.assert") {
      read_assertion(effect);
    } else if (effect.name == "device.queue.dealloca") {
      uses_.frees_state |= roots_of(*effect.references.back()).state;
    } else if (effect.name.starts_with("device.queue.execute")) {
      read_execution(effect);
    } else {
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

  Roots roots_of(const Origins& reference) const {
    Roots roots;
    std::set<size_t> seen;
    for (Origins left = reference; !left.empty();) {
      const Origin origin = left.back();
      left.pop_back();
      if (origin.kind == OriginKind::argument) {
        roots.inputs.insert(origin.index);
      } else if (origin.kind != OriginKind::result || origin.index < first_) {
        roots.state = follows_state_;
      } else if (const Origins* viewed = viewed_operand(effects_[origin.index]);
                 viewed != nullptr && seen.insert(origin.index).second) {
        left.insert(left.end(), viewed->begin(), viewed->end());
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
      uses_.inputs[input].written = std::max(uses_.inputs[input].written, written);
    }
    uses_.writes_state_in_place |= roots.state && written != Written::never;
  }

  // Most kernels bind no input, and are never read.
  void write(const Roots& roots, const CommandTarget& target) {
    if (!roots.empty()) {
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
      if (std::ranges::none_of(analysis_.devices_, [&](const Device& device) {
            return runtime::executables::takes_format(device, format->text());
          })) {
        continue;
      }
      auto& writes =
          analysis_.executables_.try_emplace(code, format->text(), code->bytes()).first->second;
      for (const Origin& kernel : *target.kernel) {
        const Effect* lookup = made_by(kernel, {"executable.lookup.function"});
        const vm::Buffer* name = lookup != nullptr ? rodata_in(*lookup->references[1]) : nullptr;
        written = std::max(written, name != nullptr ? writes.of(name->text()).at(target.binding)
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
  std::map<Origin, std::vector<const Effect*>> commands_;  // of each command buffer
  std::set<size_t> asserted_;
};

FunctionUses Analysis::of(vm::Function function) {
  FunctionUses uses;
  const std::string_view arguments = function.info->arguments();
  if (tracer_.trace(function)) {
    uses.inputs.resize(arguments.size());
    Reader(*this, uses).read();
  } else {
    uses.inputs.assign(arguments.size(), {Written::possibly, true, std::nullopt});
  }
  return uses;
}

}  // namespace halyard::detail
