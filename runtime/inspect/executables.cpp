// A module has no table of its executables. They are constants that its code passes to a loader, so
// this follows the code and tracks which constant each register holds.
#include <algorithm>
#include <set>

#include "halyard/inspect.hpp"
#include "inspect/contents.hpp"
#include "vm/control.hpp"
#include "vm/opcodes.hpp"
#include "vm/verifier.hpp"

namespace halyard {
namespace {

// For each register that holds a constant, the index of that constant.
using HeldConstants = std::map<uint16_t, uint32_t>;
// For each call of a loader, the indices of two constants: the format's name and the executable.
using Loads = std::set<std::pair<uint32_t, uint32_t>>;

void copy_constant(HeldConstants& held, uint16_t from, uint16_t to) {
  if (const auto found = held.find(from); found != held.end()) {
    held[to] = found->second;
  } else {
    held.erase(to);
  }
}

void follow_listing(const vm::Listing& listing, HeldConstants& held, Loads& loads) {
  // The callee is operand 0, and the executable follows its format.
  constexpr std::pair<std::string_view, size_t> loaders[] = {{"@hal.executable.create", 3},
                                                             {"@hal_loader.executable.load", 1}};
  const auto& operands = listing.operands;
  for (const auto& [callee, place] : loaders) {
    if (operands.size() > place + 1 && operands[0].text == callee) {
      const auto format = held.find(operands[place].slot.index);
      const auto data = held.find(operands[place + 1].slot.index);
      if (format != held.end() && data != held.end()) {
        loads.emplace(format->second, data->second);
      }
    }
  }
  for (const vm::Slot& result : listing.results) {
    if (listing.opcode == "assign.ref") {
      copy_constant(held, operands[0].slot.index, result.index);
    } else if (result.kind == 'r') {
      held.erase(result.index);
    }
  }
}

// A constant is loaded on every path to its use, so one visit to each instruction is enough.
Status find_loads(const vm::Routine& routine, Loads& loads, size_t& budget) {
  namespace control = vm::control;
  static const vm::Handler load_constant =
      std::ranges::find(vm::opcode_table()[0], "const.ref.rodata", &vm::Opcode::name)->run;
  std::vector<bool> seen(routine.instructions.size());
  std::vector<std::pair<uint32_t, HeldConstants>> paths(1);
  const auto fork = [&](uint32_t index, const HeldConstants& held) {
    budget -= std::min(budget, held.size());
    if (budget > 0) {
      paths.emplace_back(index, held);
    }
  };
  while (!paths.empty()) {
    auto [index, held] = std::move(paths.back());
    paths.pop_back();
    while (!seen[index]) {
      seen[index] = true;
      const vm::Instruction& at = routine.instructions[index];
      uint32_t step = 1;  // it wraps round to go back, and 0 ends the path
      if (at.run == control::trace) {
        const vm::Listing& listing = routine.listings[at.words[0]];
        follow_listing(listing, held, loads);
        step = listing.opcode == "fail" ? 0 : 1;
      } else if (at.run == load_constant) {
        held[at.registers[0]] = at.words[0];
      } else if (at.run == control::copy_ref || at.run == control::move_ref) {
        copy_constant(held, at.registers[0], at.registers[1]);
      } else if (at.run == control::release) {
        held.erase(at.registers[0]);
      } else if (at.run == control::jump) {
        step = at.words[0];
      } else if (at.run == control::branch) {
        fork(index + at.words[1], held);
        step = at.words[0];
      } else if (at.run == control::branch_table) {
        for (uint32_t each = 1; each <= at.words[0]; ++each) {
          fork(index + 1 + each, held);
        }
      } else if (at.run == control::leave || at.run == control::overrun) {
        step = 0;
      }
      index += step;
    }
  }
  return budget > 0 ? Status()
                    : Status(Code::out_of_range,
                             "the program holds too many constants over too many branches for its "
                             "executables to be listed");
}

Result<std::vector<ExecutableSummary>> scan_executables(const vm::Module& module) {
  if (!module.bytecode) {
    return std::vector<ExecutableSummary>();
  }
  HALYARD_ASSIGN(const auto routines, vm::verify_and_translate(module, /*traced=*/true));
  Loads loads;
  size_t budget = 1 << 20;  // of constants that are copied from one path to another
  for (const vm::Routine& routine : routines) {
    HALYARD_TRY(find_loads(routine, loads, budget));
  }
  const auto& constants = module.bytecode->rodata;
  std::map<std::string_view, ExecutableSummary> by_name;
  for (const auto& [format, data] : loads) {
    ExecutableSummary& entry = by_name[constants[format]->text()];
    ++entry.count;
    entry.bytes += constants[data]->bytes().size();
    entry.contents.push_back(constants[data]->bytes());
  }
  std::vector<ExecutableSummary> formats;
  formats.reserve(by_name.size());
  for (const auto& [name, entry] : by_name) {
    formats.push_back({std::string(name), entry.count, entry.bytes, entry.contents});
  }
  return formats;
}

}  // namespace

Result<std::vector<ExecutableSummary>> list_executables(const Module& module) {
  return detail::query_module<std::vector<ExecutableSummary>>(module, scan_executables);
}

}  // namespace halyard
