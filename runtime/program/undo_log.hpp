// Mends a program's state after a call has failed.
//
// Compiled code keeps a fence in a global beside each tensor of its state, and sets both before the
// device has done the work. If that work fails, every later use of the tensor would fail too.
#pragma once

#include <deque>
#include <mutex>

#include "program/analysis.hpp"

namespace halyard::detail {

// Only the call whose turn it is may use it, but for `forget_complete` and `clear`.
class UndoLog {
 public:
  // What one call did to the globals.
  struct Entry {
    std::string_view function;
    const FunctionUses* uses = nullptr;
    std::vector<vm::Ref<vm::Object>> before{};  // for each of uses->stored_globals
    std::vector<std::pair<vm::Instance*, std::vector<std::byte>>> numbers_before{};
    std::vector<std::pair<std::byte*, std::byte>> changed_numbers{};  // with their earlier bytes
    Fence gate{};  // none of the call's work on the state starts before it
    vm::Ref<vm::Object> gate_object{};
    Fence computed{};  // the function's own signal, if it takes fences
    Fence updated{};   // reached once the new state is complete
  };

  // These go around a function that stores a fence. `end` gives `updated`.
  static Entry begin(std::string_view function, const FunctionUses& uses, const Fence& wait);
  Fence end(Entry entry, const Fence& computed);

  // Puts back the state that failed calls replaced. Where one may have changed the state's bytes,
  // later uses get an error that says so.
  void recover() {
    if (has_entries_.load(std::memory_order_relaxed)) {
      undo_failures();
    }
  }

  // These let go of earlier state.
  void forget_complete();
  void clear();

 private:
  void undo_failures();

  std::mutex mutex_;
  std::deque<Entry> entries_;  // from the oldest
  std::atomic<bool> has_entries_ = false;
};

}  // namespace halyard::detail
