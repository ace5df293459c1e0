// Looking a function up, and calling it on the caller's own thread.
#include <algorithm>

#include "halyard/debug.hpp"
#include "program/donation.hpp"
#include "program/run.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace halyard {
namespace detail {
namespace {

std::vector<ValueKind> kinds_of(std::span<const ValueInfo> values) {
  std::vector<ValueKind> kinds;
  kinds.reserve(values.size());
  for (const ValueInfo& value : values) {
    kinds.push_back(value.kind >= ValueKind::tensor ? ValueKind::reference : value.kind);
  }
  return kinds;
}

// This analyses the function only if its declaration leaves the question open.
bool may_change_inputs(ProgramAnalysis& analysis, const vm::Export& info) {
  const std::vector<DeclaredValue> declared = declaration_of(info).inputs;
  const size_t references = std::ranges::count(info.arguments(), 'r');
  const size_t values = std::ranges::count_if(declared, &DeclaredValue::is_value);
  if (references <= values + (takes_fences(info) ? fence_count : 0)) {
    return false;
  }
  const std::span uses(analysis.uses_of(info).inputs);
  return InputRules(declared, declared.empty() ? uses : uses.first(declared.size()))
      .may_change_any();
}

// This has to precede the first call, which may still be running when a writer is looked up.
void find_input_writers(const ProgramState& program) {
  ProgramAnalysis& analysis = *program.analysis;
  if (analysis.has_sought_input_writers) {
    return;
  }
  if (std::ranges::any_of(program.module->exports, [&](const vm::Export& info) {
        return is_public(info) && may_change_inputs(analysis, info);
      })) {
    analysis.has_input_writers = true;
  }
  analysis.has_sought_input_writers = true;
}

void decide_order(FunctionState& function, const MutableState& state) {
  const FunctionUses& uses = *function.uses;
  function.is_stateless = !state.is_used_by(*function.function.info);
  // A kept input needs ProgramState::compared, and interleaved instructions would be unreadable.
  function.takes_turn = !function.is_stateless || function.program->traces_instructions ||
                        std::ranges::any_of(uses.inputs, &InputUse::kept);
  function.orders_call =
      function.takes_turn || uses.traces || function.input_rules.may_change_any();
  // A program with state keeps all of its asynchronous calls in one sequence.
  function.orders_call_async = function.orders_call || !state.is_empty();
}

Status follow_earlier_calls(const FunctionState& function, bool is_ordered) {
  ProgramState& program = *function.program;
  if (!program.order.has_unreturned_calls()) [[likely]] {
    return {};
  }
  const Status waited = program.interruption.wait(program.order.predecessors(is_ordered));
  return waited.ok() ? waited : while_calling(function, waited);
}

Result<std::vector<Value>> run_to_end(const FunctionState& function, Arguments& arguments,
                                      std::span<const Value> inputs, bool takes_turn) {
  const bool takes_fences = function.signature.takes_fences;
  const Scope scope(function.call_name);
  const Fence signal = takes_fences ? Fence(end_of_call(function).at(1)) : Fence();
  auto results =
      run_function(function, arguments, {inputs, takes_turn, {}, signal, /*is_synchronous=*/true});
  if (results.ok() && takes_fences) {
    if (const Status done = function.program->interruption.wait(signal); !done.ok()) {
      return while_calling(function, done);
    }
  }
  if (function.updates_state) {
    function.program->undo_log->forget_complete();
  }
  return results;
}

// For inputs that carry fences, are donated, or are lists or other objects.
Result<std::vector<Value>> call_after_survey(const FunctionState& function,
                                             std::span<const Value> given) {
  HALYARD_ASSIGN(InputSurvey survey, survey_inputs(function, given));
  HALYARD_TRY(check_kinds(function, given));
  survey.ready.extend(survey.placed);
  if (is_pending(survey.ready)) {
    HALYARD_TRY(function.program->interruption.wait(survey.ready));
  }
  HALYARD_TRY(survey.ready.query().status());
  HALYARD_TRY(follow_earlier_calls(function, function.orders_call || survey.has_objects));
  InputValues inputs(given.begin(), given.end());
  Arguments arguments;
  HALYARD_TRY(fill_with_views(function, inputs, arguments));
  accept_donations(given);
  return run_to_end(function, arguments, inputs, function.takes_turn || survey.has_objects);
}

}  // namespace

Result<Function> make_function(const std::shared_ptr<ProgramState>& program,
                               std::string_view name) {
  FunctionState state{program};
  HALYARD_ASSIGN(state.function, program->context->find(program->module->name, name));
  const vm::Export& info = *state.function.info;
  if (!is_callable(info)) {
    return invalid("@{} runs when the program is loaded or dropped, and cannot be called", name);
  }
  const FunctionUses& uses = program->analysis->uses_of(info);
  state.uses = &uses;
  HALYARD_ASSIGN(state.signature, make_signature(info, uses));
  state.inputs = kinds_of(state.signature.inputs);
  state.results = kinds_of(state.signature.results);
  state.input_rules =
      InputRules(declaration_of(info).inputs, std::span(uses.inputs).first(state.inputs.size()));
  find_input_writers(*program);
  // That search leaves out the compiler's own exports.
  if (state.input_rules.may_change_any()) {
    program->analysis->has_input_writers = true;
  }
  decide_order(state, program->analysis->mutable_state(*program->context));
  state.updates_state = !state.is_stateless && !program->devices.empty() &&
                        std::ranges::any_of(uses.stored_globals, &StoredGlobal::is_fence);
  state.may_share_bytes = uses.results.size() > 1 ||
                          std::ranges::any_of(uses.inputs, &InputUse::kept) ||
                          std::ranges::any_of(uses.results, [](const ResultUse& result) {
                            return result.may_be_input || result.may_be_held;
                          });
  state.drops_wait = state.signature.takes_fences && !program->devices.empty() &&
                     !uses.inputs[state.inputs.size()].is_used;
  state.call_name = fmt::format("call {}.{}", program->module->name, info.name);
  state.return_name = "return from " + state.call_name;
  state.end_name = "end of " + state.call_name;
  return RuntimeAccess::wrap<Function>(std::make_shared<const FunctionState>(std::move(state)));
}

}  // namespace detail

using detail::RuntimeAccess;

std::string_view Function::name() const { return describe().name; }

std::string_view Function::signature() const { return describe().text; }

const Signature& Function::describe() const {
  static const Signature none{};
  const auto& function = RuntimeAccess::state(*this);
  return function ? function->signature : none;
}

std::span<const ValueKind> Function::inputs() const {
  return *this ? RuntimeAccess::state(*this)->inputs : std::span<const ValueKind>();
}

std::span<const ValueKind> Function::results() const {
  return *this ? RuntimeAccess::state(*this)->results : std::span<const ValueKind>();
}

bool Function::is_stateless() const { return *this && RuntimeAccess::state(*this)->is_stateless; }

Result<std::vector<Value>> Function::call(List<Value> inputs) const try {
  if (!*this) {
    return detail::empty_handle("Function");
  }
  const detail::FunctionState& function = *RuntimeAccess::state(*this);
  HALYARD_TRY(detail::RunningCall::check_outside(*function.program));
  const detail::ScopedReader reader(inputs);
  if (!detail::are_plain(inputs)) [[unlikely]] {
    return detail::call_after_survey(function, inputs);
  }
  detail::Arguments arguments;
  HALYARD_TRY(detail::fill_arguments(function, inputs, arguments));
  HALYARD_TRY(detail::follow_earlier_calls(function, function.orders_call));
  return detail::run_to_end(function, arguments, inputs, function.takes_turn);
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

}  // namespace halyard
