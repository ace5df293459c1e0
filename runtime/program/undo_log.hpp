// Mends a program's state after a call has failed.
//
// Compiled code keeps a fence in a global beside each tensor of its state, and sets both before the
// device has done the work. If that work fails, every later use of the tensor would fail too.
#pragma once

#include <deque>
#include <mutex>

#include "program/analysis.hpp"

namespace halyard::detail {

// Only the call whose turn it is may use the log, except for `forget_complete` and `clear`.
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

  explicit UndoLog(const vm::Context& context) : instances_(context.instances()) {}

  // These go around a function that stores a fence. `end` gives `updated`.
  Entry begin(std::string_view function, const FunctionUses& uses, const Fence& wait) const;
  Fence end(Entry entry, const Fence& computed);

  // Puts back the state that failed calls replaced. Where one may have changed the state's bytes,
  // later uses get an error that says so.
  void recover() {
    if (has_entries_.load(std::memory_order_relaxed)) {
      undo_failures();
    }
  }

  // The `updated` fence of each call whose new state may not be complete.
  std::vector<Fence> updates();

  // These let go of earlier state.
  void forget_complete();
  void clear();

 private:
  vm::Ref<vm::Object>& value_of(const StoredGlobal& global) const;
  const Fence& fence_in(const StoredGlobal& global) const;
  void restore(const Entry& entry) const;
  void mark_lost(const Entry& entry) const;
  void undo_failures();

  const std::span<const std::unique_ptr<vm::Instance>> instances_;
  std::mutex mutex_;
  std::deque<Entry> entries_;  // from the oldest
  std::atomic<bool> has_entries_ = false;
};

}  // namespace halyard::detail
