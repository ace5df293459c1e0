#include "schedule/host_operation.hpp"

#include "commands/recording.hpp"
#include "threads/callback_pool.hpp"

namespace halyard::detail {
namespace {

thread_local Operation* running_on_this_thread = nullptr;

class HostCall final : public Operation {
 public:
  HostCall(const Order& order, Arena& arena, std::function<Status()> function)
      : Operation(order, arena), function_(std::move(function)) {
    waits_on_host_ = true;
  }

 private:
  void start() override { execute_on_host(*this, std::exchange(function_, nullptr)); }

  // The function's destructor is application code, so even this takes a callback thread.
  void skip(const Status& cause) override {
    execute_on_host(*this, [unused = std::exchange(function_, nullptr), cause] { return cause; });
  }

  void drop_resources() override {}
  Contents contents() const override { return {HY_OPERATION_HOST_CALL}; }

  std::function<Status()> function_;
};

}  // namespace

Status submit_host_call(const Order& order, std::function<Status()> function) {
  if (!function) {
    return {Code::invalid_argument, "the function of a host call is empty"};
  }
  return Operation::make<HostCall>(order, 0, std::move(function))->submit(order);
}

void execute_on_host(Operation& operation, std::function<Status()> work) {
  post_callback([&operation, work = std::move(work)]() mutable {
    running_on_this_thread = &operation;
    if (operation.layer_id() != 0) {
      layers::call_begin(operation.layer_id());
    }
    const Status outcome = call_guarded(work);
    work = nullptr;
    if (operation.layer_id() != 0) {
      layers::call_end(operation.layer_id());
    }
    running_on_this_thread = nullptr;
    const Cascade cascade;
    operation.executed(outcome);
  });
}

Operation* current_host_operation() { return running_on_this_thread; }

}  // namespace halyard::detail
