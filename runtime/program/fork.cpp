// Makes a second instance of a program.
#include "program/run.hpp"
#include "program/state_copy.hpp"
#include "support/error.hpp"

namespace halyard {
namespace detail {
namespace {

// The caller holds the turn. A failed call is no error here, because the log then undoes it.
Status finish_updates(ProgramState& program) {
  std::vector<Fence> updates = program.undo_log->updates();
  updates.push_back(program.compared);
  for (const Fence& update : updates) {
    if (Status waited = program.interruption.wait(update); !waited.ok() && update.query().ok()) {
      return waited;
    }
  }
  program.undo_log->recover();
  return {};
}

Result<Program> fork_program(ProgramState& program) {
  HALYARD_TRY(RunningCall::check_outside(program));
  const RunningCall running(program);
  const MutableState& state = program.analysis->mutable_state(*program.context);
  HALYARD_TRY(state.check_forkable());
  std::optional<CallOrder::Turn> turn;
  if (!state.is_empty()) {
    HALYARD_TRY(program.interruption.wait(program.order.predecessors(/*is_ordered=*/true)));
    HALYARD_TRY(turn.emplace(program.order).status());
    HALYARD_TRY(finish_updates(program));
  }
  HALYARD_ASSIGN(std::unique_ptr<vm::Context> context, program.context->fork());
  if (!state.is_empty()) {
    HALYARD_TRY(copy_mutable_objects(state, *context, program.interruption));
  }
  const ProgramParts& parts = program;
  return RuntimeAccess::wrap<Program>(std::make_shared<ProgramState>(parts, std::move(context)));
}

}  // namespace
}  // namespace detail

Result<Program> Program::fork() const try {
  const auto& program = detail::RuntimeAccess::state(*this);
  if (!program) {
    return detail::empty_handle("Program");
  }
  Result<Program> forked =
      detail::guarded("the fork", [&] { return detail::fork_program(*program); });
  if (!forked.ok()) {
    return forked.status().with_context("forking " + program->module->name);
  }
  return forked;
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

}  // namespace halyard
