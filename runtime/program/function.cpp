// Calling a function, in either of the compiler's calling models.
#include "base/thread_spares.hpp"
#include "guarded.hpp"
#include "hal/objects.hpp"
#include "halyard/debug.hpp"
#include "program/devices.hpp"
#include "program/state.hpp"
#include "program/values.hpp"
#include "tensor/text.hpp"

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

Result<VmValues> make_arguments(const FunctionState& function, List<Value> inputs) {
  if (function.program->running_on == std::this_thread::get_id()) {
    return Status(Code::failed_precondition, "a sink cannot call the program that called it");
  }
  if (inputs.size() != function.inputs.size()) {
    return while_calling(
        function,
        runtime::invalid("it takes {}, but was given {}",
                         runtime::count_of(function.inputs.size(), "input"), inputs.size()));
  }
  VmValues arguments;
  arguments.reserve(inputs.size() + fence_count);
  for (size_t i = 0; i < inputs.size(); ++i) {
    Result<vm::Value> argument = to_argument(inputs[i], function.inputs[i]);
    if (!argument.ok()) {
      return while_calling(function, argument.status().with_context(fmt::format("input{}", i)));
    }
    arguments.push_back(*std::move(argument));
  }
  return arguments;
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

// Only a function that takes fences gets `signal`, and may return before it is reached.
Result<std::vector<Value>> run(const FunctionState& function, VmValues& arguments,
                               const Fence& wait, const Fence& signal) {
  ProgramState& program = *function.program;
  const bool gathers = program.lead_device && program.devices.size() > 1;
  Fence computed;
  if (function.takes_fences) {
    computed = gathers ? Fence(Semaphore::create().at(1)) : signal;
    arguments.emplace_back(vm::make<hal::FenceObject>(wait));
    arguments.emplace_back(vm::make<hal::FenceObject>(computed));
  } else {
    HALYARD_TRY(wait.wait());
  }
  if (program.parameter_usage) {
    if (const Status same = program.parameter_usage->check_mapped_files(); !same.ok()) {
      return while_calling(function, same);
    }
  }
  const runtime::executables::PluginScope scope(program.plugins);
  VmValues returned(function.results.size());
  if (const Status ran = program.context->call(function.function, arguments, returned); !ran.ok()) {
    return while_calling(function, ran);
  }
  if (gathers) {
    const Device& lead = program.devices[*program.lead_device];
    HALYARD_ASSIGN(const Fence gathered, gather_results(lead, computed, returned));
    HALYARD_TRY(function.takes_fences ? lead.queue().barrier(gathered, signal)
                                      : program.interruption.wait(gathered));
  }
  return from_results(returned);
}

Result<std::vector<Value>> run_in_turn(const FunctionState& function, uint64_t ticket,
                                       VmValues arguments, const Fence& wait, const Fence& signal) {
  const Turn turn(*function.program, ticket);
  HALYARD_TRY(turn.status());
  return runtime::guarded("the call", [&] { return run(function, arguments, wait, signal); });
}

bool is_pending(const Fence& fence) {
  const Result<bool> reached = fence.query();
  return reached.ok() && !*reached;
}

// A call that waits for a core thread.
struct Job {
  std::shared_ptr<const FunctionState> function;
  uint64_t ticket;
  VmValues arguments;
  Fence wait;
  std::shared_ptr<CallState> call;

  void operator()(const Status& /*turn*/) {
    const bool signals_itself = function->takes_fences;
    if (!signals_itself && is_pending(wait)) {
      const Fence gate = wait;
      gate.on_done(std::move(*this));
      return;
    }
    const Fence finished = call->finished.at(1);
    Scope scope(function->call_name);
    auto results = run_in_turn(*function, ticket, std::move(arguments), wait, finished);
    scope = {};
    if (signals_itself && results.ok() && is_pending(finished)) {
      // Closing a device would cancel the work that it still holds.
      finished.on_done([devices = function->program->devices](const Status&) {});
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
      return runtime::invalid("@{} says that it takes fences, but has no parameters for them",
                              name);
    }
    letters.remove_suffix(fence_count);
  }
  HALYARD_ASSIGN(state.inputs, kinds_of(letters));
  HALYARD_ASSIGN(state.results, kinds_of(info.results()));
  state.signature = signature_of(info);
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

Result<std::vector<Value>> Function::call(List<Value> inputs) const {
  if (!*this) {
    return detail::empty_handle("Function");
  }
  const detail::FunctionState& function = *RuntimeAccess::state(*this);
  HALYARD_ASSIGN(auto arguments, detail::make_arguments(function, inputs));
  const Scope scope(function.call_name);
  const Fence signal = function.takes_fences ? Fence(detail::end_of_call(function).at(1)) : Fence();
  auto results = detail::run_in_turn(function, function.program->next_ticket++,
                                     std::move(arguments), {}, signal);
  if (results.ok() && function.takes_fences) {
    if (const Status done = function.program->interruption.wait(signal); !done.ok()) {
      return detail::while_calling(function, done);
    }
  }
  return results;
}

Result<Call> Function::call_async(List<Value> inputs, const Fence& wait) const {
  if (!*this) {
    return detail::empty_handle("Function");
  }
  const auto& function = RuntimeAccess::state(*this);
  HALYARD_ASSIGN(auto arguments, detail::make_arguments(*function, inputs));
  const auto call = std::make_shared<detail::CallState>();
  call->finished = detail::end_of_call(*function);
  call->returned.set_name("return from " + function->call_name);
  detail::ProgramState& program = *function->program;
  const uint64_t ticket = program.next_ticket++;
  const Status queued = runtime::guarded("the call", [&] {
    Fence(program.turns.at(ticket))
        .on_done(detail::Job{function, ticket, std::move(arguments), wait, call});
    return Status();
  });
  if (!queued.ok()) {
    // No one will pass this ticket on, so later calls would wait for ever.
    program.turns.fail(queued);
    return queued;
  }
  return RuntimeAccess::wrap<Call>(call);
}

Fence Call::done() const {
  const auto& call = RuntimeAccess::state(*this);
  return call ? Fence{call->returned.at(1), call->finished.at(1)} : Fence(Timepoint());
}

Result<std::vector<Value>> Call::wait(Deadline deadline) const {
  HALYARD_ASSIGN(auto results, pending_results(deadline));
  HALYARD_TRY(RuntimeAccess::state(*this)->finished.wait(1, deadline));
  return results;
}

Result<std::vector<Value>> Call::pending_results(Deadline deadline) const {
  if (!*this) {
    return detail::empty_handle("Call");
  }
  HALYARD_TRY(RuntimeAccess::state(*this)->returned.wait(1, deadline));
  return RuntimeAccess::state(*this)->results;
}

}  // namespace halyard
