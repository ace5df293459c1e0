// Calling a function, in either of the compiler's calling models.
#include "hal/objects.hpp"
#include "halyard/debug.hpp"
#include "program/devices.hpp"
#include "program/state.hpp"
#include "program/values.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "support/thread_spares.hpp"

namespace halyard {
namespace detail {

struct CallState {
  // `results` is written before `returned` is signalled.
  Semaphore returned = Semaphore::create();
  Semaphore finished;
  std::vector<Value> results;
};

namespace {

constexpr size_t fence_count = 2;

using VmValues = std::vector<vm::Value, SpareAllocator<vm::Value>>;

struct Arguments {
  VmValues values;
  std::vector<InputTask> tasks;
};

Semaphore end_of_call(const FunctionState& function) {
  Semaphore end = Semaphore::create();
  end.set_name("end of " + function.call_name);
  return end;
}

Result<std::vector<ValueKind>> kinds_of(std::string_view letters) {
  constexpr std::array kinds{ValueKind::i32, ValueKind::i64, ValueKind::f32, ValueKind::f64,
                             ValueKind::reference};
  std::vector<ValueKind> result;
  for (const char letter : letters) {
    const size_t index = std::string_view("iIfFr").find(letter);
    if (index == std::string_view::npos) {
      return Status(Code::unsupported, "a variadic function cannot be called");
    }
    result.push_back(kinds[index]);
  }
  return result;
}

std::string_view attribute(const vm::Export& info, std::string_view key) {
  const auto found = info.attributes.find(key);
  return found == info.attributes.end() ? std::string_view() : found->second;
}

// A mistake that may be the caller's shows what the function takes.
Status while_calling(const FunctionState& function, const Status& failure) {
  return failure.with_context("calling " + (failure.code() == Code::invalid_argument
                                                ? function.signature
                                                : "@" + function.function.info->name));
}

// So that the program's own checks can say which input is wrong.
void number_inputs(std::span<const vm::Value> arguments) {
  for (uint32_t i = 0; i < arguments.size(); ++i) {
    const auto* view = vm::cast<hal::BufferView>(arguments[i]);
    if (auto* buffer = view ? view->buffer.get() : vm::cast<hal::BufferObject>(arguments[i])) {
      buffer->input = i;
    }
  }
}

Status fill_arguments(const FunctionState& function, List<Value> inputs, Arguments& arguments) {
  if (function.program->running_on == std::this_thread::get_id()) {
    return Status(Code::failed_precondition, "a sink cannot call the program that called it");
  }
  if (inputs.size() != function.inputs.size()) {
    return while_calling(
        function, invalid("it takes {}, but was given {}", counted(function.inputs.size(), "input"),
                          inputs.size()));
  }
  arguments.values.reserve(inputs.size() + fence_count);
  for (size_t i = 0; i < inputs.size(); ++i) {
    Result<vm::Value> argument = to_argument(inputs[i], function.inputs[i]);
    if (!argument.ok()) {
      return while_calling(function, argument.status().with_context(fmt::format("input{}", i)));
    }
    arguments.values.push_back(*std::move(argument));
  }
  // With no device, nothing can reach the bytes of a tensor.
  if (function.input_rules.any() && !function.program->devices.empty()) {
    Result<std::vector<InputTask>> tasks = function.input_rules.plan(inputs);
    if (!tasks.ok()) {
      return while_calling(function, tasks.status());
    }
    arguments.tasks = *std::move(tasks);
  }
  return {};
}

// Waits until the calls with earlier tickets have returned, and at its end lets the next one in.
class Turn {
 public:
  Turn(ProgramState& program, uint64_t ticket)
      : program_(program), ticket_(ticket), status_(program.turns.wait(ticket)) {
    program_.running_on = std::this_thread::get_id();
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    program_.running_on = std::thread::id();
    (void)program_.turns.signal(ticket_ + 1);
  }

  const Status& status() const { return status_; }

 private:
  ProgramState& program_;
  uint64_t ticket_;
  Status status_;
};

// Runs the function's code. `complete` gains the fences of the state that it changes.
Status run_code(const FunctionState& function, const VmValues& arguments, const Fence& wait,
                VmValues& returned, Fence& complete) {
  ProgramState& program = *function.program;
  if (program.parameter_usage) {
    HALYARD_TRY(program.parameter_usage->check_mapped_files());
  }
  const runtime::executables::PluginScope scope(program.plugins);
  const auto call = [&] { return program.context->call(function.function, arguments, returned); };
  program.undo_log->recover();
  if (!function.updates_state) {
    return call();
  }
  UndoLog::Entry entry = UndoLog::begin(function.function.info->name, *function.uses, wait);
  Status ran = detail::guarded("the call", call);
  complete.extend(program.undo_log->end(std::move(entry), complete));
  return ran;
}

// The program's own error may name no input, and lacks the shape if the rank is wrong.
Status explain(const FunctionState& function, const VmValues& arguments, const Status& failure) {
  const Status wrong_type = failure.code() == Code::invalid_argument
                                ? function.input_rules.check_types(arguments)
                                : Status();
  if (wrong_type.ok()) {
    return failure;
  }
  // The call stack follows the first line.
  const std::string_view cause = failure.cause();
  return invalid("{}{}", wrong_type.cause(),
                 cause.substr(std::min(cause.find('\n'), cause.size())));
}

bool is_pending(const Fence& fence) {
  const Result<bool> reached = fence.query();
  return reached.ok() && !*reached;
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

// Only a function that takes fences gets `signal`, and may return before it is reached.
Result<std::vector<Value>> run(const FunctionState& function, Arguments& arguments,
                               const Fence& wait, const Fence& signal) {
  ProgramState& program = *function.program;
  const auto lead = [&]() -> const Device& {
    return program.devices[program.lead_device.value_or(0)];
  };
  const bool prepares = !arguments.tasks.empty() || !program.compared.empty();
  std::optional<PreparedInputs> prepared;
  if (prepares) {
    Fence after = wait;
    if (is_pending(program.compared)) {
      after.extend(program.compared);
    } else {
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
  const bool has_sequel = gathers || compares || checks_later || function.updates_state;
  Fence complete;
  if (function.takes_fences) {
    complete = has_sequel ? Fence(Semaphore::create().at(1)) : signal;
    arguments.values.emplace_back(vm::make<hal::FenceObject>(start));
    arguments.values.emplace_back(vm::make<hal::FenceObject>(complete));
  } else {
    HALYARD_TRY(start.wait());
  }
  VmValues returned(function.results.size());
  if (const Status ran = run_code(function, arguments.values, start, returned, complete);
      !ran.ok()) {
    return explain(function, arguments.values, ran);
  }
  if (gathers) {
    HALYARD_ASSIGN(complete, gather_results(lead(), complete, returned));
  }
  if (has_sequel && !function.takes_fences) {
    HALYARD_TRY(program.interruption.wait(complete));
    HALYARD_TRY(check_copies(arguments.tasks));
  } else if (has_sequel) {
    if (checks_later) {
      complete.extend(prepared->checked);
    }
    if (compares) {
      complete = check_copies_after(function, complete, std::move(arguments.tasks));
    }
    HALYARD_TRY(lead().queue().barrier(complete, signal));
  }
  return from_results(returned);
}

Result<std::vector<Value>> run_in_turn(const FunctionState& function, uint64_t ticket,
                                       Arguments& arguments, const Fence& wait,
                                       const Fence& signal) {
  const Turn turn(*function.program, ticket);
  HALYARD_TRY(turn.status());
  auto results =
      detail::guarded("the call", [&] { return run(function, arguments, wait, signal); });
  // The failure of the caller's own fence comes back as it is.
  if (!results.ok() && wait.query().ok()) {
    return while_calling(function, results.status());
  }
  return results;
}

// A call that waits for a core thread. Whatever fails, it ends the call and passes the turn on.
struct Job {
  std::shared_ptr<const FunctionState> function;
  uint64_t ticket;
  Arguments arguments;
  Fence wait;
  std::shared_ptr<CallState> call;

  void operator()(const Status& /*turn*/) {
    const bool signals_itself = function->takes_fences;
    const bool starts_after_wait =
        !signals_itself || std::ranges::any_of(arguments.tasks, &InputTask::opens_list);
    if (starts_after_wait && is_pending(wait) && resume_after_wait()) {
      return;
    }
    const Fence finished = call->finished.at(1);
    bool took_turn = false;
    auto results = detail::guarded("the call", [&] {
      const Scope scope(function->call_name);
      took_turn = true;
      // The inputs go before the caller can wake.
      Arguments own = std::move(arguments);
      return run_in_turn(*function, ticket, own, wait, finished);
    });
    if (!took_turn) {
      const Turn skipped(*function->program, ticket);
    }
    if (results.ok()) {
      tidy_after(finished);
    }
    // First, so that nothing of the program is still being destroyed once the caller has woken.
    function.reset();
    if (!results.ok()) {
      finished.fail(results.status());
      call->returned.fail(results.status());
      return;
    }
    call->results = *std::move(results);
    const Semaphore returned = std::exchange(call, nullptr)->returned;
    if (!signals_itself) {
      (void)finished.signal();
    }
    (void)returned.signal(1);
  }

  // Gives this thread back meanwhile. If that fails, the call waits here instead.
  bool resume_after_wait() {
    std::shared_ptr<Job> moved;
    const Status resumes = detail::guarded("the call", [&] {
      const Fence gate = wait;
      moved = std::make_shared<Job>(std::move(*this));
      gate.on_done([moved](const Status& status) { (*moved)(status); });
      return Status();
    });
    if (!resumes.ok() && moved) {
      *this = std::move(*moved);
    }
    return resumes.ok();
  }

  void tidy_after(const Fence& finished) const {
    const ProgramState& program = *function->program;
    if (function->takes_fences && is_pending(finished)) {
      // Closing a device would cancel the work that it still holds.
      const Status watched = detail::guarded("the call", [&] {
        finished.on_done([devices = program.devices, log = program.undo_log](const Status&) {
          log->forget_complete();
        });
        return Status();
      });
      if (watched.ok()) {
        return;
      }
      (void)finished.wait();
    }
    program.undo_log->forget_complete();
  }
};

}  // namespace

bool takes_fences(const vm::Export& info) {
  return attribute(info, "iree.abi.model") == "coarse-fences";
}

std::string signature_of(const vm::Export& info) {
  // It starts with "sync func" or "async func".
  const std::string_view declaration = attribute(info, "iree.abi.declaration");
  const size_t start = declaration.find('@');
  return start != std::string_view::npos
             ? std::string(declaration.substr(start))
             : fmt::format("@{}{}", info.name, vm::describe_signature(info.signature));
}

Result<Function> make_function(const std::shared_ptr<ProgramState>& program,
                               std::string_view name) {
  FunctionState state{program};
  HALYARD_ASSIGN(state.function, program->context->find(program->module->name, name));
  const vm::Export& info = *state.function.info;
  std::string_view letters = info.arguments();
  state.takes_fences = takes_fences(info);
  if (state.takes_fences) {
    if (!letters.ends_with("rr")) {
      return invalid("@{} says that it takes fences, but has no parameters for them", name);
    }
    letters.remove_suffix(fence_count);
  }
  HALYARD_ASSIGN(state.inputs, kinds_of(letters));
  HALYARD_ASSIGN(state.results, kinds_of(info.results()));
  state.signature = signature_of(info);
  state.uses = &program->uses_of(state.function);
  state.input_rules = InputRules(attribute(info, "iree.abi.declaration"),
                                 std::span(state.uses->inputs).first(letters.size()));
  state.updates_state = !program->devices.empty() &&
                        std::ranges::any_of(state.uses->stored_globals, &StoredGlobal::is_fence);
  state.call_name = fmt::format("call {}.{}", program->module->name, info.name);
  return RuntimeAccess::wrap<Function>(std::make_shared<const FunctionState>(std::move(state)));
}

}  // namespace detail

using detail::RuntimeAccess;

std::string_view Function::name() const {
  return *this ? RuntimeAccess::state(*this)->function.info->name : std::string_view();
}

std::string_view Function::signature() const {
  return *this ? RuntimeAccess::state(*this)->signature : std::string_view();
}

std::span<const ValueKind> Function::inputs() const {
  return *this ? RuntimeAccess::state(*this)->inputs : std::span<const ValueKind>();
}

std::span<const ValueKind> Function::results() const {
  return *this ? RuntimeAccess::state(*this)->results : std::span<const ValueKind>();
}

Result<std::vector<Value>> Function::call(List<Value> inputs) const try {
  if (!*this) {
    return detail::empty_handle("Function");
  }
  const detail::FunctionState& function = *RuntimeAccess::state(*this);
  detail::Arguments arguments;
  HALYARD_TRY(detail::fill_arguments(function, inputs, arguments));
  const Scope scope(function.call_name);
  const Fence signal = function.takes_fences ? Fence(detail::end_of_call(function).at(1)) : Fence();
  auto results =
      detail::run_in_turn(function, function.program->next_ticket++, arguments, {}, signal);
  if (results.ok() && function.takes_fences) {
    if (const Status done = function.program->interruption.wait(signal); !done.ok()) {
      return detail::while_calling(function, done);
    }
  }
  if (function.updates_state) {
    function.program->undo_log->forget_complete();
  }
  return results;
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Result<Call> Function::call_async(List<Value> inputs, const Fence& wait) const try {
  if (!*this) {
    return detail::empty_handle("Function");
  }
  const auto& function = RuntimeAccess::state(*this);
  detail::Arguments arguments;
  HALYARD_TRY(detail::fill_arguments(*function, inputs, arguments));
  const auto call = std::make_shared<detail::CallState>();
  call->finished = detail::end_of_call(*function);
  call->returned.set_name("return from " + function->call_name);
  detail::ProgramState& program = *function->program;
  const uint64_t ticket = program.next_ticket++;
  const Status queued = detail::guarded("the call", [&] {
    Fence(program.turns.at(ticket))
        .on_done(detail::Job{function, ticket, std::move(arguments), wait, call});
    return Status();
  });
  if (!queued.ok()) {
    // No one will pass this ticket on. If a later call has the next, it would wait for ever.
    if (uint64_t next = ticket + 1; !program.next_ticket.compare_exchange_strong(next, ticket)) {
      program.turns.fail(queued);
    }
    return queued;
  }
  return RuntimeAccess::wrap<Call>(call);
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Fence Call::done() const {
  const auto& call = RuntimeAccess::state(*this);
  return call ? Fence{call->returned.at(1), call->finished.at(1)} : Fence(Timepoint());
}

Result<std::vector<Value>> Call::wait(Deadline deadline) const try {
  HALYARD_ASSIGN(auto results, pending_results(deadline));
  HALYARD_TRY(RuntimeAccess::state(*this)->finished.wait(1, deadline));
  return results;
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Result<std::vector<Value>> Call::pending_results(Deadline deadline) const try {
  if (!*this) {
    return detail::empty_handle("Call");
  }
  HALYARD_TRY(RuntimeAccess::state(*this)->returned.wait(1, deadline));
  return RuntimeAccess::state(*this)->results;
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

}  // namespace halyard
