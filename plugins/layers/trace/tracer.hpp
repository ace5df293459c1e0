// Follows each operation to its end, and then draws it, profiles it, or both.
#pragma once

#include "trace/drawing.hpp"
#include "trace/profile.hpp"

namespace halyard::trace {

// The failure's message, made printable, or an empty string for success.
std::string problem_of(hy_layer_outcome outcome);

// Only one thread at a time may use a tracer. It gets the events in order, but some time after they
// happened.
class Tracer {
 public:
  // If `file` is null, the tracer only profiles.
  Tracer(const char* file, bool profiles);

  Drawing* drawing() { return drawing_ ? &*drawing_ : nullptr; }

  void introduce(const hy_layer_object& object);
  void renamed(uint64_t object, const char* text);
  void destroyed(uint64_t object);
  // This reads only the kind and grid of each command, and only the first slot, so the caller need
  // not keep the rest.
  void submit(const hy_layer_operation& submitted, uint64_t time, bool in_start_up);
  void ran_job(const hy_layer_activity& job);
  void start(uint64_t id, uint64_t time, bool in_core);
  void timed(uint64_t id, std::span<const hy_layer_interval> intervals);
  void complete(uint64_t id, hy_layer_outcome outcome, uint64_t time);
  void finish(const plugin::RunOutcome& run);

 private:
  std::string name_of(const hy_layer_operation& submitted, const Operation& operation) const;
  void add_to_profile(const Operation& operation, uint64_t ended);

  plugin::Names names_;
  std::optional<Profile> profile_;
  std::optional<Drawing> drawing_;
  std::map<uint64_t, Operation> operations_;  // the operations that have not ended
};

}  // namespace halyard::trace
