#include "soak/round.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <algorithm>
#include <future>

#include "halyard/debug.hpp"
#include "soak/plan.hpp"

namespace halyard::soak {
namespace {

class Round {
 public:
  Round(uint64_t seed, std::span<const std::shared_ptr<Station>> stations,
        std::chrono::seconds patience, Tally& tally)
      : dice_(seed), stations_(stations), patience_(patience), tally_(tally) {}

  void run() {
    ++tally_.rounds;
    try {
      make_plan(dice_.next(), stations_, plan_);
    } catch (const Exception& error) {
      require_excuse(error.status(), "making the buffers");
      return;
    }
    submit();
    std::vector<Status> outcomes;
    outcomes.reserve(plan_.steps.size());
    for (const Step& step : plan_.steps) {
      outcomes.push_back(await(step.end));
    }
    for (size_t i = 0; i < outcomes.size(); ++i) {
      account_for(plan_.steps[i], outcomes[i]);
    }
    for (Variable& variable : plan_.variables) {
      if (!variable.queue_ordered) {
        check(variable);
      }
    }
    tally_.whole_rounds += all_succeeded_ ? 1 : 0;
  }

 private:
  // In order, the device gets the waits. Out of order, they come before their signals.
  void submit() {
    std::vector<Step*> order;
    const uint64_t disorder = dice_.one_in(2) ? 1 : 1 + dice_.below(plan_.steps.size());
    for (Step& step : plan_.steps) {
      const uint64_t back = std::min<uint64_t>(dice_.below(disorder), order.size());
      order.insert(order.end() - static_cast<ptrdiff_t>(back), &step);
    }
    for (Step* step : order) {
      if (const Status status = step->submit ? step->submit(step->wait, step->signal) : Status();
          !status.ok()) {
        step->refuse(status);
      }
    }
    plan_.gate.signal().check();
  }

  // In each way that a program can.
  Status await(const Fence& fence) {
    switch (dice_.below(8)) {
      case 0: {
        const auto called = std::make_shared<std::promise<void>>();
        const std::future<void> call = called->get_future();
        fence.on_done([called](const Status&) { called->set_value(); });
        return outcome_of(fence, call.wait_for(patience_) == std::future_status::ready);
      }
      case 1: {
        const FenceDescriptor descriptor = fence.export_descriptor().value();
        pollfd watch{descriptor.fd(), POLLIN};
        const auto timeout = static_cast<int>(std::chrono::milliseconds(patience_).count());
        return outcome_of(fence, poll(&watch, 1, timeout) == 1);
      }
      case 2: {
        const Fence either = Fence::join({fence, Fence(Semaphore::create().at(1))});
        return outcome_of(fence, !timed_out(either.wait_any(patience_).status()));
      }
      case 3:
        // Only such a wait helps with the work. The hang timeout is its deadline.
        return outcome_of(fence, !timed_out(fence.wait()));
      default:
        return outcome_of(fence, !timed_out(fence.wait(patience_)));
    }
  }

  static bool timed_out(const Status& status) { return status.code() == Code::deadline_exceeded; }

  static Status outcome_of(const Fence& fence, bool in_time) {
    if (!in_time) {
      throw std::runtime_error("a hang: " + explain(fence));
    }
    const Result<bool> reached = fence.query();
    if (reached.ok() && !*reached) {
      throw std::runtime_error("a wait ended before its fence was reached");
    }
    return reached.status();
  }

  void account_for(const Step& step, const Status& outcome) {
    const std::string what =
        fmt::format("step {} ({} on {})", &step - plan_.steps.data(), step.kind, step.station->uri);
    if (!outcome.ok()) {
      require_excuse(outcome, what);
      ++tally_.failed_steps;
      if (step.target && !step.refused) {
        unknown_.push_back(&step);
      }
      return;
    }
    if (const Result<bool> waited = step.wait.query(); !waited.ok() || !*waited) {
      throw std::runtime_error(what + " succeeded, although what it waits for did not");
    }
    step.model();
    ++tally_.steps_by_kind[step.kind];
    ++tally_.steps_by_device[step.station->uri];
  }

  void check(Variable& variable) {
    Bytes seen(variable.model.size());
    if (variable.file) {
      seen.resize(
          std::max<ssize_t>(pread(fileno(variable.stream.get()), seen.data(), seen.size(), 0), 0));
    } else if (const Status read = variable.range.buffer.read(seen, variable.range.offset);
               !read.ok()) {
      require_excuse(read, "reading a buffer of " + variable.station->uri);
      return;
    }
    // A step that failed may have run, in whole or in part. No step that succeeded follows it.
    for (const Step* step : unknown_) {
      if (step->target == &variable && seen.size() == variable.model.size()) {
        conformance::model_write(variable.model, step->offset,
                                 conformance::slice(seen, step->offset, step->length));
      }
    }
    require_model(variable, seen);
    tally_.bytes_checked += seen.size();
  }

  void require_excuse(const Status& failure, const std::string& what) {
    all_succeeded_ = false;
    const std::string message = failure.message();
    const auto excuses = [&](const std::shared_ptr<Station>& station) {
      const std::string device = "the device " + station->device.info().uri;
      const auto has = [&](const std::string& part) { return message.find(part) != message.npos; };
      return (station->closed_on_purpose &&
              (has(device + " is closed") || has(device + " closed before"))) ||
             (failure.code() == Code::out_of_memory && has("limit") &&
              station->uri.find("memory_limit") != message.npos);
    };
    if (!is_injected(failure) && std::ranges::none_of(stations_, excuses)) {
      throw std::runtime_error(fmt::format("{} failed for no good reason: {}", what, message));
    }
  }

  Dice dice_;
  std::span<const std::shared_ptr<Station>> stations_;
  std::chrono::seconds patience_;
  Tally& tally_;
  Plan plan_;
  std::vector<const Step*> unknown_;
  bool all_succeeded_ = true;
};

}  // namespace

void Tally::add(const Tally& other) {
  for (const auto& [kind, count] : other.steps_by_kind) {
    steps_by_kind[kind] += count;
  }
  for (const auto& [device, count] : other.steps_by_device) {
    steps_by_device[device] += count;
  }
  rounds += other.rounds;
  whole_rounds += other.whole_rounds;
  failed_steps += other.failed_steps;
  bytes_checked += other.bytes_checked;
}

void run_round(uint64_t seed, std::span<const std::shared_ptr<Station>> stations,
               std::chrono::seconds patience, Tally& tally) {
  Round(seed, stations, patience, tally).run();
}

}  // namespace halyard::soak
