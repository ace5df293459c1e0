// Loaded programs and their calls. _program.py makes the public classes of these.
#include <nanobind/stl/unique_ptr.h>

#include <array>
#include <deque>

#include "call_inputs.hpp"
#include "parameters.hpp"

namespace halyard::python {
namespace {

struct CallObject : OnDevices<Call> {
  ResultUses uses;
};

bool has_ended(const Fence& call) {
  const Result<bool> reached = call.query();
  return !reached.ok() || *reached;
}

// Each entry is a tuple of the fields of _signature.py's ValueInfo.
nb::list describe_values(std::span<const ValueInfo> values) {
  constexpr std::array kinds{"null",   "i32",    "i64",  "f32",    "f64",
                             "tensor", "buffer", "list", "object", "reference"};
  nb::list described;
  for (const ValueInfo& value : values) {
    const auto element =
        value.element ? std::optional(static_cast<uint32_t>(*value.element)) : std::nullopt;
    const auto written =
        value.written != Writes::maybe ? std::optional(value.written == Writes::yes) : std::nullopt;
    described.append(nb::make_tuple(to_text(value.name), kinds.at(static_cast<size_t>(value.kind)),
                                    to_text(value.type), element, value.shape, written,
                                    value.is_copied, value.storage_for));
  }
  return described;
}

// The GIL guards it. Python knows a function by its index.
class LoadedProgram {
 public:
  LoadedProgram(DeviceRefs open, DeviceObject lead, Program program)
      : open_(std::move(open)), lead_(std::move(lead)) {
    state_->program = std::move(program);
  }
  LoadedProgram(const LoadedProgram&) = delete;
  LoadedProgram& operator=(const LoadedProgram&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): a result is read only once it is known to be ok
  ~LoadedProgram() {
    if (is_exiting()) {
      // The last call to start need not be the last to end.
      std::erase_if(started_, has_ended);
      linger_at_exit(Fence::join(std::vector(started_.begin(), started_.end())));
    }
    drop(std::move(state_));
  }

  Typed<"list[str]"> names() const {
    nb::list names;
    for (const Function& function : state_->program.functions()) {
      names.append(to_text(function.name()));
    }
    return {names};
  }

  bool is_stateless() const { return state_->program.is_stateless(); }

  // The copy waits for the program's calls, and Ctrl-C leaves it to finish by itself.
  std::unique_ptr<LoadedProgram> fork() const {
    auto forked =
        make_interruptibly<Program>([program = state_->program] { return program.fork(); });
    return std::make_unique<LoadedProgram>(open_, lead_, std::move(forked));
  }

  Typed<"tuple[list[typing.Any], list[typing.Any]]"> describe(size_t index) const {
    const Signature& signature = state_->entries.at(index).function.describe();
    return {nb::make_tuple(describe_values(signature.inputs), describe_values(signature.results))};
  }

  Typed<"tuple[int, str, str, bool]"> find(const std::string& name) {
    const Function function = state_->program.function(name).value();
    state_->entries.push_back({function});
    return {nb::make_tuple(state_->entries.size() - 1, to_text(function.name()),
                           to_text(function.signature()), function.is_stateless())};
  }

  Typed<"typing.Any"> call(size_t index, const nb::tuple& arguments) {
    Entry& entry = state_->entries.at(index);
    // In a global that kept a borrowed input, the array's later changes would show.
    Inputs inputs(lead_, entry.function, arguments, !state_->program.may_keep_inputs());
    const bool here = !on_main_thread() || (entry.predictor.expects_quick(inputs.workload()) &&
                                            is_free_for(entry.function));
    const auto start = Deadline::Clock::now();
    std::vector<Value> results =
        here ? call_here(entry.function, inputs) : call_elsewhere(entry.function, inputs);
    entry.predictor.record(inputs.workload(), Deadline::Clock::now() - start);
    inputs.detach(results);
    return from_results(open_, results);
  }

  CallObject call_async(size_t index, const nb::tuple& arguments, const FenceLike& wait) {
    const Function& function = state_->entries.at(index).function;
    Inputs inputs(lead_, function, arguments, false);
    ResultUses uses(function.results().size());
    std::ranges::generate(uses, [] { return std::make_shared<OutsideUses>(); });
    return {{open_, start(function, inputs, to_fence(wait))}, std::move(uses)};
  }

 private:
  struct Entry {
    Function function;
    QuickCallPredictor predictor{};
  };
  struct State {
    Program program;
    std::deque<Entry> entries;  // stay in place while other threads add more
  };

  std::vector<Value> call_here(const Function& function, Inputs& inputs) {
    ++running_;
    Result<std::vector<Value>> results = unlocked([&]() -> Result<std::vector<Value>> {
      HALYARD_ASSIGN(const auto values, inputs.upload());
      return function.call(values);
    });
    --running_;
    if (!results.ok() && PyErr_Occurred() != nullptr) {
      throw nb::python_error();
    }
    return std::move(results).value();
  }

  std::vector<Value> call_elsewhere(const Function& function, Inputs& inputs) {
    const Call call = start(function, inputs, {});
    wait_for(call.done());
    return call.wait().value();
  }

  Call start(const Function& function, Inputs& inputs, const Fence& wait) {
    Call call = unlocked([&]() -> Result<Call> {
                  HALYARD_ASSIGN(const auto values, inputs.upload());
                  return function.call_async(values, wait);
                }).value();
    forget_ended();
    started_.push_back(call.done());
    return call;
  }

  void forget_ended() {
    while (!started_.empty() && has_ended(started_.front())) {
      started_.pop_front();
    }
    // Any number of calls can overtake one that waits. Sweeping only after the list has doubled
    // keeps the time for each call constant.
    size_after_sweep_ = std::min(size_after_sweep_, started_.size());
    if (started_.size() > 2 * size_after_sweep_) {
      std::erase_if(started_, has_ended);
      size_after_sweep_ = started_.size();
    }
  }

  // Whether a call of the function would have no other call to wait for.
  bool is_free_for(const Function& function) {
    const auto is_written = [](const ValueInfo& input) { return input.written != Writes::no; };
    return is_idle() || (started_.empty() && function.is_stateless() &&
                         std::ranges::none_of(function.describe().inputs, is_written));
  }

  bool is_idle() {
    forget_ended();
    return started_.empty() && running_ == 0;
  }

  DeviceRefs open_;
  DeviceObject lead_;
  std::shared_ptr<State> state_ = std::make_shared<State>();
  std::deque<Fence> started_;
  size_t size_after_sweep_ = 0;
  int running_ = 0;
};

TraceSink to_trace_sink(nb::handle sink, const DeviceObject& lead) {
  if (sink.is_none()) {
    return [](std::string_view, std::span<const Tensor>) { return Status(); };
  }
  // A DeviceRef may be destroyed only with the GIL, so the sink holds a plain handle.
  return [callback = Callback(sink), device = lead.device()](
             std::string_view key, std::span<const Tensor> tensors) -> Status {
    // The program may reuse the bytes of a tensor once its trace is over.
    std::vector<Tensor> copies;
    for (const Tensor& tensor : tensors) {
      HALYARD_ASSIGN(copies.emplace_back(), copy_of(device, tensor));
    }
    return callback([&] {
      nb::list objects;
      for (const Tensor& copy : copies) {
        objects.append(TensorObject(copy, /*writable=*/true));
      }
      return nb::make_tuple(to_text(key), objects);
    });
  };
}

InstructionSink to_instruction_sink(nb::handle sink) {
  if (sink.is_none()) {
    return {};
  }
  return [callback = Callback(sink)](std::string_view line) {
    return callback([&] { return nb::make_tuple(to_text(line)); });
  };
}

void load(LoadedProgram* self, const Module& module, const std::vector<DeviceObject>& devices,
          std::optional<uint32_t> lead_index, const std::vector<Module>& dependencies,
          const std::vector<std::filesystem::path>& plugins, const std::vector<std::string>& scopes,
          const std::vector<Parameters>& parameters, nb::handle trace, nb::handle instruction,
          const Progress& progress) {
  const DeviceObject& lead = devices.at(lead_index.value_or(0));
  ProgramOptions options;
  for (const DeviceObject& device : devices) {
    options.devices.push_back(device.device());
  }
  for (size_t i = 0; i < scopes.size(); ++i) {
    options.parameters.push_back({scopes[i], parameters.at(i)});
  }
  options.lead_device = lead_index;
  options.dependencies = dependencies;
  options.executable_plugins = plugins;
  options.trace_sink = to_trace_sink(trace, lead);
  options.instruction_sink = to_instruction_sink(instruction);
  options.progress_sink = to_progress_sink(progress);
  options.interrupt_check = check_signals;
  auto program = make_interruptibly<Program>(
      [module, options = std::move(options)] { return load_program(module, options); });
  // A program in an inline execution model has a device of its own.
  const auto open = std::make_shared<std::vector<DeviceRef>>();
  std::ranges::transform(devices, std::back_inserter(*open), &DeviceObject::open);
  std::ranges::transform(program.devices(), std::back_inserter(*open), keep_open);
  // The CPU leads in the place of a device that has only operations.
  const DeviceObject holder =
      program.lead_device() ? DeviceObject{keep_open(program.lead_device())} : lead;
  new (self) LoadedProgram(open, holder, std::move(program));
}

}  // namespace

void bind_programs(nb::module_& module) {
  bind_program_modules(module);
  bind_program_values(module);

  nb::class_<CallObject>(module, "StartedCall")
      .def_prop_ro("fence", [](const CallObject& self) { return self.handle.done(); })
      .def("tensors",
           [](const CallObject& self) {
             return from_promised(self.open, self.handle.tensors().value(), self.uses);
           })
      .def(
          "results",
          [](const CallObject& self, std::optional<double> timeout) {
            wait_for(self.handle.done(), after(timeout));
            return from_results(self.open, self.handle.wait().value(), self.uses);
          },
          "timeout"_a.none())
      .def(
          "pending_results",
          [](const CallObject& self, std::optional<double> timeout) {
            std::vector<Value> results;
            wait_in_slices(self.handle.done(), after(timeout), [&](Deadline until) -> Status {
              HALYARD_ASSIGN(results, self.handle.pending_results(until));
              return {};
            });
            return from_results(self.open, results, self.uses);
          },
          "timeout"_a.none());

  nb::class_<LoadedProgram>(module, "LoadedProgram")
      .def("__init__", load, "module"_a, "devices"_a, "lead"_a.none(), "dependencies"_a,
           "plugins"_a, "scopes"_a, "parameters"_a, "trace"_a.none(), "instruction"_a.none(),
           "progress"_a.none())
      .def("names", &LoadedProgram::names)
      .def("is_stateless", &LoadedProgram::is_stateless)
      .def("fork", &LoadedProgram::fork)
      .def("describe", &LoadedProgram::describe, "index"_a)
      .def("find", &LoadedProgram::find, "name"_a)
      .def("call", &LoadedProgram::call,
           nb::sig("def call(self, index: int, inputs: tuple[object, ...], /) -> typing.Any"))
      .def("call_async", &LoadedProgram::call_async, "index"_a, "inputs"_a, "wait"_a.none(),
           nb::sig("def call_async(self, index: int, inputs: tuple[object, ...], wait: "
                   "halyard._types.FenceLike | None) -> StartedCall"));
}

}  // namespace halyard::python
