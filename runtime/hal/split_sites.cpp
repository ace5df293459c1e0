#include "hal/split_sites.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "vm/control.hpp"
#include "vm/signature.hpp"
#include "vm/verifier.hpp"

namespace halyard::hal {
namespace {

// The number of the formula that each register holds.
using Formulas = std::vector<uint32_t>;
constexpr uint32_t no_formula = 0;

bool is_call_of(const vm::Listing& listing, std::string_view callee) {
  return listing.opcode.starts_with("call") && listing.operands.front().text == callee;
}

bool is_split(const vm::Listing& listing) { return is_call_of(listing, "@hal.channel.split"); }

// Forward data-flow analysis of one routine that was translated with its listings.
class FormulaFinder {
 public:
  FormulaFinder(const vm::Routine& routine, std::map<std::string, uint32_t>& numbers)
      : routine_(routine), numbers_(numbers) {}

  // By the offset of each split.
  std::map<uint32_t, Grouping> find() && {
    reach(0, 0, Formulas(routine_.value_count, no_formula));
    while (!unwalked_.empty()) {
      walk_from(unwalked_.extract(unwalked_.begin()).value());
    }
    return std::move(splits_);
  }

 private:
  // A register keeps its formula only if it has the same one on every way to the target.
  void reach(uint32_t from, uint32_t distance, const Formulas& held) {
    const uint32_t target = from + distance;  // it wraps around for a jump backwards
    auto [entry, changed] = on_entry_.try_emplace(target, held);
    for (size_t i = 0; i < held.size(); ++i) {
      if (entry->second[i] != held[i] && entry->second[i] != no_formula) {
        entry->second[i] = no_formula;
        changed = true;
      }
    }
    if (changed) {
      unwalked_.insert(target);
    }
  }

  void walk_from(uint32_t at) {
    namespace control = vm::control;
    for (Formulas held = on_entry_.at(at);; ++at) {
      const vm::Instruction& instruction = routine_.instructions[at];
      const vm::Handler run = instruction.run;
      const auto& registers = instruction.registers;
      const auto& words = instruction.words;
      if (run == control::trace) {
        const vm::Listing& listing = routine_.listings[words[0]];
        if (listing.opcode == "fail") {
          return;
        }
        if (is_split(listing)) {
          splits_[instruction.offset] = {held[listing.operands[2].slot.index],
                                         held[listing.operands[3].slot.index]};
        }
        assign_results(listing, held);
      } else if (run == control::copy32 || run == control::copy64) {
        std::fill_n(&held[registers[1]], run == control::copy64 ? 2 : 1,
                    uint32_t{held[registers[0]]});
      } else if (run == control::jump || run == control::branch) {
        reach(at, words[0], held);
        reach(at, words[run == control::branch ? 1 : 0], held);
        return;
      } else if (run == control::branch_table) {
        for (uint32_t choice = 0; choice <= words[0]; ++choice) {
          reach(at, 1 + choice, held);
        }
        return;
      } else if (run == control::leave || run == control::overrun) {
        return;
      }
    }
  }

  // Empty unless the results follow from the rank and constants alone.
  static std::string formula_of(const vm::Listing& listing, const Formulas& held) {
    if (is_call_of(listing, "@hal.channel.rank_and_count")) {
      return "rank_and_count";
    }
    if (listing.opcode.starts_with("call") || listing.opcode.starts_with("global.")) {
      return {};
    }
    std::string formula(listing.opcode);
    for (const auto& [text, slot] : listing.operands) {
      if (text.empty() && (slot.kind == 'r' || held[slot.index] == no_formula)) {
        return {};
      }
      formula += text.empty() ? fmt::format(" #{}", held[slot.index]) : " " + text;
    }
    return formula;
  }

  void assign_results(const vm::Listing& listing, Formulas& held) {
    std::string formula = formula_of(listing, held);
    for (const vm::Slot& slot : listing.results) {
      if (slot.kind == 'r') {
        continue;
      }
      uint32_t number = no_formula;
      if (!formula.empty()) {
        formula += ';';  // so that each result has its own
        number = numbers_.try_emplace(formula, numbers_.size() + 1).first->second;
      }
      std::fill_n(&held[slot.index], vm::is_wide(slot.kind) ? 2 : 1, number);
    }
  }

  const vm::Routine& routine_;
  std::map<std::string, uint32_t>& numbers_;
  std::map<uint32_t, Formulas> on_entry_;  // by the instruction that is jumped to
  std::set<uint32_t> unwalked_;
  std::map<uint32_t, Grouping> splits_;
};

}  // namespace

Result<std::optional<Grouping>> SplitSites::grouping_at(const vm::CallSite& place) {
  if (!modules_.contains(place.module)) {
    HALYARD_ASSIGN(const auto routines, vm::verify_and_translate(*place.module, /*traced=*/true));
    Sites found;
    for (const vm::Routine& routine : routines) {
      if (std::ranges::none_of(routine.listings, is_split)) {
        continue;
      }
      for (const auto& [offset, grouping] : FormulaFinder(routine, formulas_).find()) {
        if (grouping.first != no_formula && grouping.second != no_formula) {
          found[{routine.function, offset}] = grouping;
        }
      }
    }
    modules_[place.module] = std::move(found);
  }
  const Sites& sites = modules_.at(place.module);
  const auto site = sites.find({place.function, place.offset});
  return site != sites.end() ? std::optional(site->second) : std::nullopt;
}

}  // namespace halyard::hal
