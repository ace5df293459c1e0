#include "vm/footprint.hpp"

#include "vm/control.hpp"
#include "vm/opcodes.hpp"

namespace halyard::vm {
namespace {

void note_global_access(const Instance& instance, const Instruction& instruction,
                        Footprint& footprint) {
  const Opcode* opcode = opcode_of(instruction);
  if (opcode == nullptr || !opcode->name.starts_with("global.")) {
    return;
  }
  std::set<GlobalId>& globals =
      opcode->name.starts_with("global.load") ? footprint.loads : footprint.stores;
  const bool is_reference = opcode->name.ends_with("ref");
  if (opcode->name.find("indirect") != std::string::npos) {
    globals.insert({instance.position, is_reference, GlobalId::any});
    return;
  }
  const uint32_t bytes = opcode->name.ends_with("64") ? 8 : 4;
  for (uint32_t i = 0; i < (is_reference ? 1 : bytes); ++i) {
    globals.insert({instance.position, is_reference, instruction.words[0] + i});
  }
}

}  // namespace

Footprint footprint_of(Function function) {
  using Callee = std::pair<const Instance*, uint32_t>;
  Footprint footprint;
  std::set<Callee> seen;
  std::vector<Callee> unread;
  const auto reach = [&](const Instance* instance, uint32_t routine) {
    if (seen.emplace(instance, routine).second) {
      unread.emplace_back(instance, routine);
    }
  };
  const auto reach_export = [&](Function callee) {
    if (callee.instance == nullptr) {
      return;
    }
    if (callee.instance->module->bytecode) {
      reach(callee.instance, callee.info->function);
    } else {
      footprint.native_calls.emplace(callee.instance->module.get(), callee.info);
    }
  };
  for (reach_export(function); !unread.empty();) {
    const auto [instance, routine] = unread.back();
    unread.pop_back();
    for (const Instruction& each : instance->module->bytecode->routines[routine].instructions) {
      if (each.run == control::call) {
        reach(instance, each.words[0]);
      } else if (each.run == control::call_import) {
        reach_export(instance->imports[each.words[0]]);
      } else {
        note_global_access(*instance, each, footprint);
      }
    }
  }
  return footprint;
}

bool includes_global(const std::set<GlobalId>& globals, GlobalId global) {
  const GlobalId last = {global.instance, global.is_reference, GlobalId::any};
  if (global != last) {
    return globals.contains(global) || globals.contains(last);
  }
  const auto first = globals.lower_bound({global.instance, global.is_reference, 0});
  return first != globals.end() && *first <= last;
}

}  // namespace halyard::vm
