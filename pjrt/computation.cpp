#include "computation.hpp"

#include <algorithm>
#include <set>

#include "graph/compiler_rewrites.hpp"
#include "graph/printer.hpp"
#include "graph/rewrites.hpp"
#include "halyard/log.hpp"
#include "halyard/target.hpp"
#include "support/error.hpp"

namespace halyard::pjrt {
namespace {

// In the units of estimate_evaluation. Compiling takes as long as some thousands of such calls.
constexpr double most_evaluated = 100'000;

// The step gives these for a program that it cannot compile, or that fails its check on the device.
// Any other error, such as a missing compiler or a full disk, is the user's to mend.
bool is_beyond_compiler(const Status& status) {
  return status.code() == Code::unsupported || status.code() == Code::invalid_argument ||
         status.code() == Code::internal;
}

// The condition of `scan` and `fori_loop` only compares an integer with a constant.
bool is_counted(const Graph& graph, const Operation& loop) {
  const std::vector<Operation>& condition = loop.regions[0].operations;
  return condition.size() == 2 && condition[0].name == "constant" &&
         condition[1].name == "compare" &&
         graph.types[condition[1].operands[0]].scalar->is_integer();
}

bool has_loop(const Graph& graph, bool unless_counted = false) {
  bool found = false;
  for_each_operation(graph.body, [&](const Operation& each) {
    found |= each.name == "while" && !(unless_counted && is_counted(graph, each));
  });
  return found;
}

// The compiler's scatter is one serial loop, and a long one has given wrong sums on Vulkan.
bool has_long_scatter(const Graph& graph) {
  constexpr size_t most_updates = 16'384;
  bool found = false;
  for_each_operation(graph.body, [&](const Operation& each) {
    found |= each.name == "scatter" && graph.types[each.operands[2]].count() > most_updates;
  });
  return found;
}

// A call's results share one allocation, so a loss that is kept would keep old weights alive. The
// smallest few get memory of their own, where that costs little.
std::vector<size_t> choose_detached(const std::vector<ArrayType>& results) {
  constexpr size_t most_detached = 8, share = 16;
  std::multimap<size_t, size_t> by_length;
  size_t total = 0;
  for (const ArrayType& type : results) {
    by_length.emplace(type.length(), by_length.size());
    total += type.length();
  }
  std::vector<size_t> chosen;
  size_t copied = 0;
  for (const auto& [length, index] : by_length) {
    copied += length;
    if (total >= large_length && copied <= total / share && chosen.size() < most_detached) {
      chosen.push_back(index);
    }
  }
  return chosen;
}

std::vector<Bytes> bytes_of(const std::vector<ArrayPtr>& arrays) {
  std::vector<Bytes> bytes(arrays.size());
  std::ranges::transform(arrays, bytes.begin(), &Array::host_bytes);
  return bytes;
}

}  // namespace

Computation::Computation(std::shared_ptr<Accelerator> device, Graph graph)
    : device_(std::move(device)), name_(graph.name) {
  find_sources(graph);
  if (output_types_.empty()) {
    return;
  }
  for (const auto* types : {&argument_types_, &output_types_}) {
    for (const ArrayType& type : *types) {
      held_length_ += type.length();
    }
  }
  const double cost = estimate_evaluation(graph);
  if (!is_for_evaluator(graph, cost)) {
    const Status status = detail::guarded([&] { return compile(graph); });
    if (status.ok()) {
      return;
    }
    if (device_->opened().always_compiles || !is_beyond_compiler(status)) {
      status.check();
    }
    log_message(LogLevel::warning, "jax",
                fmt::format("{} runs on one core of the host, since it does not compile for {}: {}",
                            name_, device_->uri(), status.cause().substr(0, 400)));
  }
  is_brief_ = cost <= most_evaluated && !has_loop(graph);
  evaluator_ = std::make_shared<const Evaluator>(std::move(graph));
}

// This leaves the graph with only the results that need work, and the arguments that those need.
void Computation::find_sources(Graph& graph) {
  Block& body = graph.body;
  std::map<ValueId, Source> known;
  for (const ValueId argument : body.arguments) {
    if (graph.is_donated[argument_types_.size()]) {
      donated_.push_back(argument_types_.size());
    }
    known[argument] = {true, argument_types_.size()};
    argument_types_.push_back(graph.types[argument]);
  }
  for (const Operation& operation : body.operations) {
    const bool keeps_order =
        operation.name == "reshape" ||
        (operation.name == "broadcast_in_dim" &&
         std::ranges::is_sorted(operation.integers("broadcast_dimensions")) &&
         graph.types[operation.operands[0]].count() == graph.types[operation.results[0]].count());
    if (keeps_order && known.contains(operation.operands[0])) {
      known[operation.results[0]] = known[operation.operands[0]];
    }
  }
  for (const ValueId result : std::exchange(body.results, {})) {
    const ArrayType& type = result_types_.emplace_back(graph.types[result]);
    const auto [source, is_new] = known.try_emplace(result, Source{false, body.results.size()});
    sources_.push_back(source->second);
    if (is_new && type.count() > 0) {
      body.results.push_back(result);
      output_types_.push_back(type);
    }
  }
  remove_empty_arrays(graph);

  std::set<ValueId> used(body.results.begin(), body.results.end());
  for (const Operation& operation : body.operations) {
    for_each_use(operation, [&](ValueId value) { used.insert(value); });
  }
  for (const ValueId argument : std::exchange(body.arguments, {})) {
    if (used.contains(argument)) {
      body.arguments.push_back(argument);
      inputs_.push_back(known[argument].index);
    }
  }
}

bool Computation::is_for_evaluator(const Graph& graph, double cost) const {
  const Accelerator::Opened& opened = device_->opened();
  if (opened.always_compiles) {
    return false;
  }
  size_t transferred = 0;
  for (const size_t input : inputs_) {
    const size_t length = argument_types_[input].length();
    // Only a compiled program reuses the memory of a donation.
    const bool is_free = opened.shares_host_memory && std::ranges::count(donated_, input) == 0;
    transferred += is_free ? 0 : length;
  }
  if (transferred > large_length) {
    return false;
  }
  // A compiled program would be no faster at one pass that only moves or makes elements.
  int large_passes = 0;
  for (const Operation& operation : graph.body.operations) {
    if (graph.types[operation.results[0]].length() >= large_length || !operation.regions.empty() ||
        !(only_moves(operation) || is_elementwise(graph, operation))) {
      large_passes += only_moves(operation) ? 1 : 2;
    }
  }
  return cost <= most_evaluated || (large_passes == 1 && graph.body.operations.size() <= 32);
}

Status Computation::compile(Graph graph) {
  const KernelTarget* const target = declared_target(device_->opened().home);
  adapt_to_compiler(graph, target == nullptr || target->backend != "llvm-cpu");
  // The check runs on seeded inputs, for which a loop that has no counter may never end.
  const bool is_checked = !has_loop(graph, /*unless_counted=*/true);
  if (!is_checked && (target == nullptr || target->backend == "vulkan-spirv") &&
      has_long_scatter(graph)) {
    return {Code::unsupported, "its long scatter cannot be checked beside a loop with no counter"};
  }
  const auto load = [&](bool is_dynamic) {
    return device_->load(name_, print_stablehlo(graph, is_dynamic), is_checked);
  };
  const bool is_shared = suits_any_shape(graph);
  Result<Function> function = load(is_shared);
  if (is_shared && is_beyond_compiler(function.status())) {
    function = load(false);
  }
  HALYARD_ASSIGN(function_, function);
  detached_ = choose_detached(output_types_);
  return {};
}

void Computation::check(const std::vector<ArrayPtr>& arguments) const {
  if (arguments.size() != argument_types_.size()) {
    fail(Code::invalid_argument, "{} takes {} arrays, and not {}", name_, argument_types_.size(),
         arguments.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i]->type() != argument_types_[i] || arguments[i]->device() != device_) {
      fail(Code::invalid_argument, "argument {} of {} must be {} on {}, but is {} on {}", i, name_,
           argument_types_[i].text(), device_->uri(), arguments[i]->type().text(),
           arguments[i]->device()->uri());
    }
  }
}

Computation::Outcome Computation::run(const std::vector<ArrayPtr>& arguments) const {
  // These come first, so that an argument which is also a result is not donated.
  std::vector<ArrayPtr> results(sources_.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const ArrayType& type = result_types_[i];
    if (type.count() == 0) {
      results[i] = std::make_shared<Array>(device_, type, allocate_bytes(0));
    } else if (sources_[i].is_argument) {
      const ArrayPtr& argument = arguments[sources_[i].index];
      results[i] = argument->type() == type ? argument : argument->reshaped(type);
    }
  }
  Outcome outcome;
  if (function_) {
    outcome = call(arguments);
  } else if (evaluator_) {
    std::vector<ArrayPtr> inputs(inputs_.size());
    std::ranges::transform(inputs_, inputs.begin(), [&](size_t index) { return arguments[index]; });
    outcome = evaluate(std::move(inputs));
  }
  if (held_length_ >= large_length && !outcome.done.empty()) {
    device_->pace(outcome.done, held_length_);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i]) {
      outcome.done.extend(results[i]->ready());
    } else {
      results[i] = outcome.results[sources_[i].index];
    }
  }
  return {std::move(results), std::move(outcome.done)};
}

Computation::Outcome Computation::evaluate(std::vector<ArrayPtr> inputs) const {
  const bool runs_now = is_brief_ && std::ranges::all_of(inputs, &Array::is_at_hand);
  std::vector<Bytes> outputs =
      runs_now ? (*evaluator_)(bytes_of(inputs)) : std::vector<Bytes>(output_types_.size());
  Outcome outcome{{}, runs_now ? Fence() : Semaphore::create().at(1)};
  for (size_t i = 0; i < outputs.size(); ++i) {
    outcome.results.push_back(
        std::make_shared<Array>(device_, output_types_[i], std::move(outputs[i]), outcome.done));
  }
  if (!runs_now) {
    Fence wait;
    for (const ArrayPtr& input : inputs) {
      wait.extend(input->ready());
    }
    device_->run_on_host(
        wait, outcome.done,
        [evaluator = evaluator_, inputs = std::move(inputs), results = outcome.results] {
          std::vector<Bytes> bytes = (*evaluator)(bytes_of(inputs));
          for (size_t i = 0; i < bytes.size(); ++i) {
            results[i]->fulfil(std::move(bytes[i]));
          }
        });
  }
  return outcome;
}

Computation::Outcome Computation::call(const std::vector<ArrayPtr>& arguments) const {
  std::vector<Value> values;
  values.reserve(inputs_.size());
  for (const size_t index : inputs_) {
    const ArrayPtr& argument = arguments[index];
    // A buffer that was not donated still refers to its array.
    values.push_back(argument.use_count() == 1 ? argument->donate() : argument->tensor());
  }
  const Call started = *function_.call_async(values);
  std::vector<Tensor> tensors = *started.tensors();
  for (const size_t index : detached_) {
    tensors[index] = *tensors[index].copy_to(device_->opened().home);
  }
  Outcome outcome{{}, started.done()};
  for (size_t i = 0; i < tensors.size(); ++i) {
    outcome.results.push_back(
        std::make_shared<Array>(device_, output_types_[i], std::move(tensors[i])));
  }
  return outcome;
}

}  // namespace halyard::pjrt
