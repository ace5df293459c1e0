#include "schedule/host_operation.hpp"

#include "threads/callback_pool.hpp"

namespace halyard::detail {
namespace {

// Runs a function for a started operation, destroys it, and then reports the operation executed.
class HostWork : public Callback {
 public:
  HostWork(Operation& operation, std::function<Status()> work)
      : operation_(operation), work_(std::move(work)) {}

  // The function is only destroyed, and the operation fails with the cause.
  void skip(const Status& cause) { skipped_ = cause; }

  void call() override {
    Operation& operation = operation_;
    work_on_this_thread = &operation;
    if (operation.layer_id() != 0) {
      layers::call_begin(operation.layer_id());
    }
    const Status outcome = skipped_.ok() ? detail::guarded(work_) : skipped_;
    work_ = nullptr;
    if (operation.layer_id() != 0) {
      layers::call_end(operation.layer_id());
    }
    work_on_this_thread = nullptr;
    ended();
    const Cascade cascade;
    operation.executed(outcome);
  }

  void call_without_thread(const Status& cause) override {
    skipped_ = skipped_.ok() ? cause : skipped_;
    call();
  }

 protected:
  ~HostWork() = default;
  virtual void ended() {}

 private:
  Operation& operation_;
  std::function<Status()> work_;
  Status skipped_;
};

class AllocatedHostWork final : public HostWork {
 public:
  using HostWork::HostWork;

 private:
  void ended() override { delete this; }
};

class HostCall final : public Operation {
 public:
  HostCall(const SubmitArgs& args, Arena& arena, std::function<Status()> function)
      : Operation(args, arena), work_(*this, std::move(function)) {
    wait_on_host();
  }

 private:
  struct Work final : HostWork {
    using HostWork::HostWork;
  };

  void start() override { post_callback(work_); }

  // The function's destructor is application code, so even this takes a callback thread.
  void skip(const Status& cause) override {
    work_.skip(cause);
    post_callback(work_);
  }

  void drop_resources() override {}
  Contents contents() const override { return {HY_OPERATION_HOST_CALL}; }

  Work work_;
};

}  // namespace

Status submit_host_call(const SubmitArgs& args, std::function<Status()> function) {
  if (!function) {
    return {Code::invalid_argument, "the function of a host call is empty"};
  }
  return Operation::make<HostCall>(args, 0, std::move(function))->submit(args);
}

void execute_on_host(Operation& operation, std::function<Status()> work) {
  post_callback(*new AllocatedHostWork(operation, std::move(work)));
}

Operation* current_host_operation() {
  return work_on_this_thread ? &Operation::of(*work_on_this_thread) : nullptr;
}

}  // namespace halyard::detail
