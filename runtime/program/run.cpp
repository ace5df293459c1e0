#include "program/run.hpp"

#include <algorithm>

#include "hal/objects.hpp"
#include "program/devices.hpp"
#include "program/donation.hpp"
#include "program/values.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace halyard::detail {
namespace {

// So that the program's own checks can say which input is wrong.
void number_inputs(std::span<const vm::Value> arguments) {
  for (uint32_t i = 0; i < arguments.size(); ++i) {
    const auto* view = vm::cast<hal::BufferView>(arguments[i]);
    if (auto* buffer = view ? view->buffer.get() : vm::cast<hal::BufferObject>(arguments[i])) {
      buffer->input = i;
    }
  }
}

// Runs the function's code. `complete` gains the fences of the state that it changes.
Status run_code(const FunctionState& function, const VmValues& arguments, const Fence& wait,
                VmValues& returned, Fence& complete) {
  ProgramState& program = *function.program;
  if (program.parameter_usage) {
    HALYARD_TRY(program.parameter_usage->check_mapped_files());
  }
  const runtime::executables::PluginScope scope(program.plugins);
  const auto call = [&] { return program.context->call(function.function, arguments, returned); };
  if (!function.updates_state) {
    return call();
  }
  UndoLog::Entry entry =
      program.undo_log->begin(function.function.info->name, *function.uses, wait);
  Status ran = detail::guarded("the call", call);
  complete.extend(program.undo_log->end(std::move(entry), complete));
  return ran;
}

// Whether the message has the words "of NAME", as in "axis 1 of mask".
bool names_axis_of(std::string_view message, const std::string& name) {
  const std::string words = " of " + name;
  for (size_t at = message.find(words); at != std::string_view::npos;
       at = message.find(words, at + 1)) {
    const std::string_view rest = message.substr(at + words.size());
    if (rest.empty() || rest.find_first_of(" ,;:)") == 0) {
      return true;
    }
  }
  return false;
}

// A check in the program has a fixed message, so this adds the shapes of the inputs that it names.
Status with_input_shapes(const FunctionState& function, const VmValues& arguments,
                         const Status& failure) {
  const std::string_view message = failure.cause().substr(0, failure.cause().find('\n'));
  const auto& inputs = function.signature.inputs;
  std::string shapes;
  for (size_t i = 0; i < std::min(inputs.size(), arguments.size()); ++i) {
    const auto* view = vm::cast<hal::BufferView>(arguments[i]);
    if (view != nullptr && names_axis_of(message, inputs[i].name)) {
      shapes += fmt::format("{} {} is {}", shapes.empty() ? ";" : ",", inputs[i].name,
                            hal::type_name(view->tensor.element(), view->tensor.shape()));
    }
  }
  return shapes.empty() ? failure : Status(failure.code(), fmt::format("{}{}", message, shapes));
}

// The program's own error may name no input, and lacks the shape if the rank is wrong.
Status explain(const FunctionState& function, const VmValues& arguments, const Status& failure) {
  const Status wrong_type = failure.code() == Code::invalid_argument
                                ? function.input_rules.check_types(arguments)
                                : Status();
  if (wrong_type.ok()) {
    return failure.cause().find("axis ") == std::string_view::npos
               ? failure
               : with_input_shapes(function, arguments, failure);
  }
  // The call stack follows the first line.
  const std::string_view cause = failure.cause();
  return invalid("{}{}", wrong_type.cause(),
                 cause.substr(std::min(cause.find('\n'), cause.size())));
}

// The fence that is reached once `complete` is, if the copies are then unchanged. The call may be
// waiting for its caller, so this cannot hold up its turn.
Fence check_copies_after(const FunctionState& function, const Fence& complete,
                         std::vector<InputTask> tasks) {
  const Fence checked = Semaphore::create().at(1);
  const bool keeps = std::ranges::any_of(tasks, [&](const InputTask& task) {
    return task.must_stay_equal && function.uses->inputs[task.index].kept;
  });
  const Fence compared = keeps ? Fence(Semaphore::create().at(1)) : Fence();
  complete.on_done([checked, compared, tasks = std::move(tasks)](const Status& waited) mutable {
    end_with(checked, waited, [&] { return check_copies(std::exchange(tasks, {})); });
    (void)compared.signal();
  });
  if (keeps) {
    function.program->compared = compared;
  }
  return checked;
}

Result<std::vector<Value>> run_prepared(const FunctionState& function, Arguments& arguments,
                                        const RunRequest& request) {
  const Fence& wait = request.wait;
  const Fence& signal = request.signal;
  ProgramState& program = *function.program;
  const auto lead = [&]() -> const Device& {
    return program.devices[program.lead_device.value_or(0)];
  };
  const bool follows_comparison = request.takes_turn && !program.compared.empty();
  std::optional<PreparedInputs> prepared;
  if (!arguments.tasks.empty() || follows_comparison) {
    Fence after = wait;
    if (follows_comparison && is_pending(program.compared)) {
      after.extend(program.compared);
    } else if (follows_comparison) {
      program.compared = {};
    }
    HALYARD_TRY(function.input_rules.prepare(arguments.tasks, arguments.values, after, lead(),
                                             program.interruption, prepared.emplace()));
  }
  number_inputs(arguments.values);
  const Fence& start = prepared ? prepared->ready : wait;
  const bool checks_later = prepared && !prepared->checked.empty();
  const bool gathers = program.lead_device && program.devices.size() > 1;
  const bool compares = std::ranges::any_of(arguments.tasks, &InputTask::must_stay_equal);
  // The call must still end after its wait, and fail with it.
  const bool adds_wait = function.drops_wait && !wait.empty();
  const bool has_sequel =
      gathers || compares || checks_later || adds_wait || function.updates_state;
  Fence complete;
  if (function.signature.takes_fences) {
    complete = has_sequel ? Fence(Semaphore::create().at(1)) : signal;
    arguments.values.emplace_back(vm::make<hal::FenceObject>(start));
    arguments.values.emplace_back(vm::make<hal::FenceObject>(complete));
  } else {
    HALYARD_TRY(start.wait());
  }
  if (request.takes_turn) {
    program.undo_log->recover();
  }
  VmValues returned(function.results.size());
  if (const Status ran = run_code(function, arguments.values, start, returned, complete);
      !ran.ok()) {
    return explain(function, arguments.values, ran);
  }
  if (gathers) {
    HALYARD_ASSIGN(complete, gather_results(lead(), complete, returned));
  }
  if (has_sequel && !function.signature.takes_fences) {
    HALYARD_TRY(program.interruption.wait(complete));
    HALYARD_TRY(check_copies(arguments.tasks));
  } else if (has_sequel) {
    if (adds_wait) {
      complete.extend(wait);
    }
    if (checks_later) {
      complete.extend(prepared->checked);
    }
    if (compares) {
      complete = check_copies_after(function, complete, std::move(arguments.tasks));
    }
    HALYARD_TRY(lead().queue().barrier(complete, signal));
  }
  std::vector<Value> results = from_results(returned);
  if (function.may_share_bytes) {
    mark_shared_bytes(function, request.inputs, results);
  }
  return results;
}

}  // namespace

const RunningCall*& RunningCall::of_thread() {
  thread_local constinit const RunningCall* innermost = nullptr;
  return innermost;
}

RunningCall::RunningCall(const ProgramState& program)
    : innermost_(of_thread()),
      outer_(std::exchange(innermost_, this)),
      family_(program.analysis.get()) {}

Status RunningCall::check_outside(const ProgramState& program) {
  for (const RunningCall* call = of_thread(); call != nullptr; call = call->outer_) {
    if (call->family_ == program.analysis.get()) {
      return {Code::failed_precondition,
              "a sink cannot call the program that called it, or a fork of that program"};
    }
  }
  return {};
}

Semaphore end_of_call(const FunctionState& function) {
  Semaphore end = Semaphore::create();
  end.set_name(function.end_name);
  return end;
}

bool is_pending(const Fence& fence) {
  const Result<bool> reached = fence.query();
  return reached.ok() && !*reached;
}

Result<std::vector<Value>> run_function(const FunctionState& function, Arguments& arguments,
                                        const RunRequest& request) {
  ProgramState& program = *function.program;
  auto results = detail::guarded("the call", [&]() -> Result<std::vector<Value>> {
    const RunningCall running(program);
    std::optional<CallOrder::Turn> turn;
    if (request.takes_turn) {
      HALYARD_TRY(turn.emplace(program.order).status());
    }
    std::optional<InputLocks::Hold> hold;
    if (program.analysis->has_input_writers.load(std::memory_order_relaxed)) {
      hold.emplace(program.input_locks, function.input_rules, request.inputs);
    }
    auto returned = run_prepared(function, arguments, request);
    // The caller has no fence with which to keep another thread's call away from the same memory.
    if (hold && request.is_synchronous && !request.signal.empty() && returned.ok()) {
      turn.reset();
      if (const Status done = program.interruption.wait(request.signal); !done.ok()) {
        returned = done;
      }
    }
    return returned;
  });
  // The failure of the caller's own fence comes back as it is.
  if (!results.ok() && request.wait.query().ok()) {
    return while_calling(function, results.status());
  }
  return results;
}

}  // namespace halyard::detail
