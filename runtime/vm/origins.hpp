// Works out, without running a function, where the operands of its effects can come from.
// This is a data-flow analysis over every path, which follows calls between bytecode functions.
#pragma once

#include <compare>
#include <map>
#include <set>
#include <vector>

#include "vm/instance.hpp"

namespace halyard::vm {

struct Origin {
  enum class Kind : uint8_t {
    unknown,
    argument,  // of the traced function, by position
    result,    // of the effect with this index
    number,    // a constant integer
    rodata,
    global,  // what this call or an earlier one left in the global with this index, if it is known
  };

  static constexpr uint64_t any_global = UINT64_MAX;

  Kind kind = Kind::unknown;
  uint64_t index = 0;
  const Buffer* bytes = nullptr;  // of rodata

  friend auto operator<=>(const Origin&, const Origin&) = default;
};

// Sorted. A null reference has none.
using Origins = std::vector<Origin>;

// A call of a native function, or an instruction that stores to a global, a list or a buffer, or
// that takes a reference from a list.
struct Effect {
  std::string_view module;  // empty for an instruction
  std::string_view name;
  // The operands of each bank, in order.
  std::vector<const Origins*> references;
  std::vector<const Origins*> numbers;
  // These are for global.store.ref.
  Instance* instance = nullptr;
  uint32_t global = 0;
  std::string_view type;
};

// It reads only what never changes in a context, so calls may run meanwhile.
class OriginTracer {
 public:
  // Traces the initialisers of the module and of those that it calls. A global that nothing else
  // sets has the origins that they give it.
  explicit OriginTracer(Instance& main);

  // Replaces the effects of the function that was traced before. False if the function is native,
  // or has too many paths to follow.
  bool trace(Function function);

  // Those of the initialisers come first.
  std::span<const Effect> effects() const { return effects_; }
  size_t first_of_function() const { return first_of_function_; }
  // The origins of each result of the traced function. Empty if the function never returns.
  std::span<const Origins* const> results() const { return results_; }
  // Each global.store.ref outside the initialisers, without its operands.
  std::span<const Effect> all_global_stores() const { return all_global_stores_; }

 private:
  using Registers = std::vector<const Origins*>;     // the numbers, and then the references
  using Point = std::pair<size_t, size_t>;           // an activation and one of its instructions
  using GlobalKey = std::pair<Instance*, uint32_t>;  // of a reference

  // A function, with one list of origins for its arguments.
  struct Activation {
    Instance* instance;
    const Routine* routine;
    std::optional<Registers> results{};
    std::set<Point> callers{};
  };

  struct Global {
    const Origins* origins = nullptr;
    std::set<Point> readers;
  };

  class Walk;

  void find_mutable_globals(Instance& instance);
  size_t activate(Instance& instance, uint32_t function, const Registers& arguments);
  bool settle();
  void flow(Point target, const Registers& registers);
  bool merge(const Origins*& into, const Origins* more);
  const Origins* only(Origin origin);

  std::set<Origins> interned_;  // so that equal origins have equal addresses
  const Origins* null_ = &*interned_.emplace().first;
  const Origins* unknown_ = only({});
  std::set<GlobalKey> mutable_globals_;
  std::map<GlobalKey, Global> fixed_globals_;
  std::vector<Effect> all_global_stores_;
  std::vector<Effect> effects_;
  Registers results_;
  size_t first_of_function_ = 0;
  bool initialisers_known_ = true;

  // The rest is empty between traces.
  std::vector<Activation> activations_;
  std::map<std::tuple<Instance*, uint32_t, Registers>, size_t> activation_of_;
  std::map<Point, Registers> entries_;  // at the start of each run of instructions
  std::map<Point, size_t> effect_of_;
  std::set<Point> pending_;
};

}  // namespace halyard::vm
