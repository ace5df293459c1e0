// Calls that run on the core's callback threads, and the handles that stand for them.
#include <algorithm>

#include "halyard/debug.hpp"
#include "program/donation.hpp"
#include "program/run.hpp"
#include "program/values.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace halyard {
namespace detail {

struct CallState {
  // `results` is written, and the promised tensors are placed, before `returned` is signalled.
  Semaphore returned = Semaphore::create();
  Semaphore finished;
  std::vector<Value> results;
  // One for each result, and empty unless the signature shows that result as a tensor.
  std::vector<hal::TensorPromise, SpareAllocator<hal::TensorPromise>> promises;
};

namespace {

// The tensor's type comes only from the compiled code, since a declaration could be untrue.
hal::TensorPromise promise_result(const FunctionState& function, const ResultUse& use,
                                  const CallState& call) {
  const ProgramState& program = *function.program;
  PendingTensor pending{call.finished.at(1), call.returned.at(1)};
  pending.knows_element = use.element.has_value();
  pending.knows_shape =
      use.element && use.shape &&
      std::ranges::all_of(*use.shape, [](const auto& extent) { return extent.has_value(); });
  std::vector<uint64_t> shape;
  for (size_t i = 0; pending.knows_shape && i < use.shape->size(); ++i) {
    shape.push_back(*(*use.shape)[i]);
  }
  if (program.devices.size() == 1 && !program.host_memory && !use.may_be_input &&
      !use.may_be_held) {
    pending.device = Access::state(program.devices.front());
  }
  return {std::move(pending), use.element.value_or(Element()), std::move(shape)};
}

std::shared_ptr<CallState> make_call(const FunctionState& function) {
  auto call = make_shared_from_spares<CallState>();
  call->finished = end_of_call(function);
  call->returned.set_name(function.return_name);
  call->promises.resize(function.results.size());
  for (size_t i = 0; i < call->promises.size(); ++i) {
    if (function.signature.results[i].kind == ValueKind::tensor) {
      call->promises[i] = promise_result(function, function.uses->results[i], *call);
    }
  }
  return call;
}

// One asynchronous call. It holds no thread while it waits, and whatever fails, it ends the call
// and leaves the order.
class AsyncJob : public std::enable_shared_from_this<AsyncJob> {
 public:
  AsyncJob(std::shared_ptr<const FunctionState> function, std::span<const Value> inputs)
      : function_(std::move(function)), inputs_(inputs.begin(), inputs.end()) {}

  // Checks as much of the inputs as is known, and queues the call.
  Result<std::shared_ptr<CallState>> start(const Fence& wait) {
    const FunctionState& function = *function_;
    HALYARD_ASSIGN(const InputSurvey survey, survey_inputs(function, inputs_));
    HALYARD_TRY(check_inputs(survey));
    wait_ = wait;
    wait_.extend(survey.ready);
    gate_ = survey.placed;
    gate_.extend(function.signature.takes_fences && !survey.opens_list ? survey.at_start : wait_);
    takes_turn_ = function.takes_turn || survey.has_objects;
    for (const Value& input : inputs_) {
      if (input.kind() == ValueKind::tensor &&
          RuntimeAccess::input_mode(input) == InputMode::tensor) {
        readers_->add(*input.tensor());
      }
    }
    std::shared_ptr<CallState> call = call_ = make_call(function);

    CallOrder& order = function.program->order;
    order.limit_backlog();
    entry_.emplace(order, function.orders_call_async || takes_turn_, !is_pending(gate_));
    // The job may end before `on_done` returns, so the fence is a copy.
    const bool is_first = entry_->predecessors().empty() && is_pending(gate_);
    resume_after(Fence(is_first ? gate_ : entry_->predecessors()));
    return call;
  }

 private:
  Status check_inputs(const InputSurvey& survey) {
    if (const Result<bool> placed = survey.placed.query(); !placed.ok() || !*placed) {
      return check_kinds(*function_, inputs_);
    }
    if (!survey.donates) {
      return fill_with_views(*function_, inputs_, arguments_.emplace());
    }
    // Whether a donation is safe is decided at the start, when earlier readers may have finished.
    InputValues trial_inputs = inputs_;
    Arguments trial;
    return fill_with_views(*function_, trial_inputs, trial);
  }

  void resume_after(const Fence& fence) {
    fence.on_done([job = shared_from_this()](const Status& /*outcome*/) { job->advance(); });
  }

  // Gives this thread back while the fence is pending. If that fails, the job waits here instead.
  bool suspends_for(const Fence& fence) {
    if (!is_pending(fence)) {
      return false;
    }
    const Status suspended = detail::guarded([&] {
      resume_after(Fence(fence));
      return Status();
    });
    if (!suspended.ok()) {
      (void)fence.wait();
    }
    return suspended.ok();
  }

  void advance() {
    if (suspends_for(gate_)) {
      return;
    }
    bool is_suspended = false;
    auto results = detail::guarded("the call", [&]() -> Result<std::vector<Value>> {
      HALYARD_TRY(entry_->predecessors().wait());
      HALYARD_TRY(gate_.wait());
      // A function with fences may still block on its wait, so nothing must queue up behind it.
      is_suspended =
          !function_->signature.takes_fences && suspends_for(entry_->follow_late_calls());
      return is_suspended ? std::vector<Value>() : run();
    });
    if (!is_suspended) {
      end(std::move(results));
    }
  }

  Result<std::vector<Value>> run() {
    const Scope scope(function_->call_name);
    entry_->note_start();
    if (!arguments_) {
      HALYARD_TRY(fill_with_views(*function_, inputs_, arguments_.emplace()));
    }
    const Fence finished = call_->finished.at(1);
    HALYARD_ASSIGN(std::vector<Value> results,
                   run_function(*function_, *arguments_, {inputs_, takes_turn_, wait_, finished}));
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i].kind() != ValueKind::tensor) {
        continue;
      }
      const Tensor actual = *results[i].tensor();
      if (const hal::TensorPromise& promise = call_->promises[i]) {
        promise.place(actual);
        results[i] = promise.tensor();
      } else {
        results[i] = hal::with_fence(actual, finished);
      }
    }
    return results;
  }

  // The job lets go of everything first, so that nothing is being destroyed once the caller wakes.
  void end(Result<std::vector<Value>> results) {
    const bool signals_itself = function_->signature.takes_fences;
    const Fence finished = call_->finished.at(1);
    const Semaphore returned = call_->returned;
    const Status status = results.status();
    arguments_.reset();
    inputs_.clear();
    if (status.ok()) {
      call_->results = *std::move(results);
      tidy_after(finished);
    }
    readers_.reset();
    entry_.reset();
    function_.reset();
    call_.reset();
    if (!status.ok()) {
      finished.fail(status);
      returned.fail(status);
      return;
    }
    if (!signals_itself) {
      (void)finished.signal();
    }
    (void)returned.signal(1);
  }

  void tidy_after(const Fence& finished) const {
    const ProgramState& program = *function_->program;
    if (function_->signature.takes_fences && is_pending(finished)) {
      // Closing a device would cancel the work that it still holds.
      const Status watched = detail::guarded("the call", [&] {
        finished.on_done([devices = program.devices, log = program.undo_log,
                          readers = readers_](const Status&) { log->forget_complete(); });
        return Status();
      });
      if (watched.ok()) {
        return;
      }
      (void)finished.wait();
    }
    program.undo_log->forget_complete();
  }

  std::shared_ptr<const FunctionState> function_;  // first, since it keeps the order alive
  std::optional<CallOrder::Entry> entry_;
  InputValues inputs_;
  std::optional<Arguments> arguments_;
  std::shared_ptr<hal::TensorReaders> readers_ = make_shared_from_spares<hal::TensorReaders>();
  std::shared_ptr<CallState> call_;
  Fence gate_;  // the function does not start before this
  Fence wait_;  // and does not use the bytes of its inputs before this
  bool takes_turn_ = false;
};

}  // namespace
}  // namespace detail

using detail::RuntimeAccess;

Result<Call> Function::call_async(List<Value> inputs, const Fence& wait) const {
  if (!*this) {
    return detail::empty_handle("Function");
  }
  return detail::guarded("the call", [&]() -> Result<Call> {
    const auto& function = RuntimeAccess::state(*this);
    HALYARD_TRY(detail::RunningCall::check_outside(*function->program));
    HALYARD_ASSIGN(
        auto call,
        detail::make_shared_from_spares<detail::AsyncJob>(function, inputs)->start(wait));
    detail::accept_donations(inputs);
    return RuntimeAccess::wrap<Call>(std::move(call));
  });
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

Result<Tensor> Call::tensor(size_t index) const try {
  if (!*this) {
    return detail::empty_handle("Call");
  }
  const auto& promises = RuntimeAccess::state(*this)->promises;
  if (index >= promises.size()) {
    return detail::error(Code::out_of_range, "the function has {}, so there is no result {}",
                         counted(promises.size(), "result"), index);
  }
  if (!promises[index]) {
    return invalid("the signature does not show result {} as a tensor, so wait for the results",
                   index);
  }
  return promises[index].tensor();
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Result<std::vector<Tensor>> Call::tensors() const try {
  if (!*this) {
    return detail::empty_handle("Call");
  }
  std::vector<Tensor> tensors(RuntimeAccess::state(*this)->promises.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    HALYARD_ASSIGN(tensors[i], tensor(i));
  }
  return tensors;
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
