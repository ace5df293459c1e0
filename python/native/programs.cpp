// Modules, programs and calls. _program.py makes the public classes of these.
#include <cstdlib>
#include <deque>

#include "halyard/program.hpp"
#include "host_array.hpp"
#include "numbers.hpp"
#include "parameters.hpp"

namespace halyard::python {
namespace {

using DeviceRefs = std::shared_ptr<const std::vector<DeviceRef>>;

// For a handle that may refer to several devices, or to their memory.
template <class T>
struct OnDevices {
  DeviceRefs open;  // first, so that it is destroyed last
  T handle;
};

using OpaqueObject = OnDevices<Value>;
using CallObject = OnDevices<Call>;
struct ListObject : OnDevices<Value> {};

// Below this, a copy costs less than an import.
constexpr size_t least_shared_bytes = 32 << 10;

nb::object from_value(const DeviceRefs& open, const Value& value) {
  switch (value.kind()) {
    case ValueKind::null:
      return nb::none();
    case ValueKind::i32:
    case ValueKind::i64:
      return nb::int_(*value.integer());
    case ValueKind::f32:
    case ValueKind::f64:
      return nb::float_(*value.real());
    case ValueKind::tensor:
      return nb::cast(TensorObject(*value.tensor()));
    case ValueKind::buffer:
      return nb::cast(RangeObject(*value.buffer()));
    case ValueKind::list:
      return nb::cast(ListObject{{open, value}});
    default:
      return nb::cast(OpaqueObject{open, value});
  }
}

// Empty for what is neither None nor one of our objects.
std::optional<Value> to_reference(nb::handle given) {
  if (nb::isinstance<TensorObject>(given)) {
    return nb::cast<const TensorObject&>(given).handle;
  }
  if (nb::isinstance<BufferObject>(given) || nb::isinstance<RangeObject>(given)) {
    return to_range({nb::borrow(given)});
  }
  if (nb::isinstance<ListObject>(given)) {
    return nb::cast<const ListObject&>(given).handle;
  }
  if (nb::isinstance<OpaqueObject>(given)) {
    return nb::cast<const OpaqueObject&>(given).handle;
  }
  return given.is_none() ? std::optional(Value()) : std::nullopt;
}

// The devices that have to stay open for an object that to_reference takes.
std::vector<DeviceRef> devices_of(nb::handle given) {
  if (nb::isinstance<ListObject>(given)) {
    return *nb::cast<const ListObject&>(given).open;
  }
  if (nb::isinstance<OpaqueObject>(given)) {
    return *nb::cast<const OpaqueObject&>(given).open;
  }
  if (given.is_none()) {
    return {};
  }
  return {keep_open(to_range({nb::borrow(given)}).buffer.device())};
}

void make_list(ListObject* self, const Typed<"collections.abc.Iterable[object]">& items) {
  std::vector<Value> values;
  std::vector<DeviceRef> devices;
  for (const nb::handle item : items.object) {
    int64_t integer = 0;
    double real = 0;
    if (const std::optional<Value> reference = to_reference(item)) {
      values.push_back(*reference);
      std::ranges::copy_if(
          devices_of(item), std::back_inserter(devices),
          [&](const DeviceRef& each) { return std::ranges::count(devices, each) == 0; });
    } else if (const nb::object number = to_plain_number(item); nb::try_cast(number, integer)) {
      values.emplace_back(integer);
    } else if (nb::try_cast(number, real)) {
      values.emplace_back(real);
    } else {
      wrong_type(item, "a number, a Tensor, a Buffer, a List or None");
    }
  }
  Value list = Value::list(values).value();
  new (self)
      ListObject{{std::make_shared<std::vector<DeviceRef>>(std::move(devices)), std::move(list)}};
}

Typed<"list[typing.Any]"> list_items(const ListObject& self) {
  const std::vector<Value> values = self.handle.items().value();
  nb::list items;
  for (const Value& value : values) {
    items.append(from_value(self.open, value));
  }
  return {items};
}

Typed<"typing.Any"> from_results(const DeviceRefs& open, const std::vector<Value>& results) {
  if (results.size() <= 1) {
    return {results.empty() ? nb::object(nb::none()) : from_value(open, results.front())};
  }
  nb::list values;
  for (const Value& result : results) {
    values.append(from_value(open, result));
  }
  return {nb::tuple(values)};
}

Result<Tensor> copy_of(const Device& device, const Tensor& tensor) {
  std::vector<std::byte> bytes(tensor.range().length);
  HALYARD_TRY(tensor.read(tensor.element(), bytes));
  return Tensor::upload(device, tensor.element(), tensor.shape(), bytes);
}

Result<Range> copy_of(const Device& device, const Range& range) {
  std::vector<std::byte> bytes(range.length);
  HALYARD_TRY(range.buffer.read(bytes, range.offset));
  HALYARD_ASSIGN(const Buffer copy, device.upload(std::span<const std::byte>(bytes)));
  return copy.range(0, range.length);
}

// What the time of a call mostly depends on.
struct Workload {
  uint64_t bytes = 0;
  double largest_integer = 0;
};

// The arguments of one call. They are read with the GIL, and reach the device without it.
class Inputs {
 public:
  Inputs(const DeviceObject& lead, const Function& function, const nb::tuple& given, bool borrow)
      : lead_(lead), borrow_(borrow), values_(given.size()) {
    const std::span<const ValueKind> kinds = function.inputs();
    // The function itself reports a wrong count.
    for (size_t i = 0; i < given.size() && kinds.size() == given.size(); ++i) {
      const bool integral = kinds[i] == ValueKind::i32 || kinds[i] == ValueKind::i64;
      if (integral || kinds[i] == ValueKind::f32 || kinds[i] == ValueKind::f64) {
        read_number(i, given[i], integral);
      } else {
        read_reference(i, given[i]);
      }
    }
  }

  const Workload& workload() const { return workload_; }

  Result<std::span<const Value>> upload() {
    for (auto& [index, array] : arrays_) {
      const bool shares = borrow_ && array->bytes().size() >= least_shared_bytes;
      const Result<Tensor> tensor =
          to_tensor(lead_.device(), array, shares ? Sharing::if_possible : Sharing::never);
      if (!tensor.ok()) {
        return tensor.status().with_context("input" + std::to_string(index));
      }
      values_[index] = Value::host_array(*tensor, /*is_copy=*/array != nullptr);
      if (!array) {
        borrowed_.push_back(tensor->range().buffer);
      }
    }
    return std::span<const Value>(values_);
  }

  // Copies each result that lies in a borrowed array, which the caller is now free to change.
  void detach(std::vector<Value>& results) const {
    for (size_t i = 0; i < results.size() && !borrowed_.empty(); ++i) {
      const Result<Tensor> tensor = results[i].tensor();
      if (tensor.ok() && std::ranges::count(borrowed_, tensor->range().buffer) > 0) {
        results[i] = unlocked([&] { return copy_of(lead_.device(), *tensor); }).value();
      } else if (results[i].kind() == ValueKind::buffer) {
        const Range range = *results[i].buffer();
        if (std::ranges::count(borrowed_, range.buffer) > 0) {
          results[i] = unlocked([&] { return copy_of(lead_.device(), range); }).value();
        }
      }
    }
  }

 private:
  void read_number(size_t index, nb::handle given, bool integral) {
    int64_t integer = 0;
    double real = 0;
    const nb::object number = to_plain_number(given);
    if (integral && nb::try_cast(number, integer)) {
      values_[index] = integer;
      workload_.largest_integer =
          std::max(workload_.largest_integer, std::abs(static_cast<double>(integer)));
    } else if (!integral && nb::try_cast(number, real)) {
      values_[index] = real;
    } else {
      refuse("input" + std::to_string(index) + " must be " +
             (integral ? "an integer of at most 64 bits" : "a real number") + ", but is " +
             nb::cast<std::string>(call_package("_arrays", "mention", nb::make_tuple(given))));
    }
  }

  void read_reference(size_t index, nb::handle given) {
    std::optional<Value> reference = to_reference(given);
    if (!reference) {
      const nb::object adopted =
          adopt_gpu_array(lead_, given, borrow_ ? Sharing::if_possible : Sharing::never);
      if (adopted.is_none()) {
        arrays_.emplace_back(index, std::make_unique<HostArray>(given));
        workload_.bytes += arrays_.back().second->bytes().size();
        return;
      }
      const Tensor& tensor = nb::cast<const TensorObject&>(adopted).handle;
      reference = Value::host_array(tensor, /*is_copy=*/!borrow_);
      if (borrow_) {
        borrowed_.push_back(tensor.range().buffer);
      }
    }
    values_[index] = reference.value();
    if (values_[index].kind() == ValueKind::tensor) {
      workload_.bytes += values_[index].tensor()->range().length;
    }
  }

  const DeviceObject& lead_;
  bool borrow_;
  std::vector<Value> values_;
  std::vector<std::pair<size_t, std::unique_ptr<HostArray>>> arrays_;
  std::vector<Buffer> borrowed_;
  Workload workload_;
};

// Ctrl-C cannot interrupt a kernel that the main thread runs, and handing a call to another thread
// takes longer than a small one does. So the main thread runs only calls like those that were
// quick.
class Pace {
 public:
  bool expects_quick(const Workload& next) const {
    return quick_ && next.bytes <= 2 * quick_->bytes &&
           next.largest_integer <= 2 * quick_->largest_integer;
  }

  void record(const Workload& done, Deadline::Clock::duration time) {
    if (time > std::chrono::milliseconds(5)) {
      quick_.reset();
      return;
    }
    const Workload known = quick_.value_or(Workload());
    quick_ = {std::max(known.bytes, done.bytes),
              std::max(known.largest_integer, done.largest_integer)};
  }

 private:
  std::optional<Workload> quick_;
};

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
    if (!is_idle() && !started_.empty()) {
      linger_at_exit(started_.back());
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

  Typed<"tuple[int, str, str]"> find(const std::string& name) {
    const Function function = state_->program.function(name).value();
    state_->entries.push_back({function});
    return {nb::make_tuple(state_->entries.size() - 1, to_text(function.name()),
                           to_text(function.signature()))};
  }

  Typed<"typing.Any"> call(size_t index, const nb::tuple& arguments) {
    Entry& entry = state_->entries.at(index);
    // In a global that kept a borrowed input, the array's later changes would show.
    Inputs inputs(lead_, entry.function, arguments, !state_->program.may_keep_inputs());
    const bool here =
        !on_main_thread() || (entry.pace.expects_quick(inputs.workload()) && is_idle());
    const auto start = Deadline::Clock::now();
    std::vector<Value> results =
        here ? call_here(entry.function, inputs) : call_elsewhere(entry.function, inputs);
    entry.pace.record(inputs.workload(), Deadline::Clock::now() - start);
    inputs.detach(results);
    return from_results(open_, results);
  }

  CallObject call_async(size_t index, const nb::tuple& arguments, const FenceLike& wait) {
    const Function& function = state_->entries.at(index).function;
    Inputs inputs(lead_, function, arguments, false);
    return {open_, start(function, inputs, to_fence(wait))};
  }

 private:
  struct Entry {
    Function function;
    Pace pace{};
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
    for (; !started_.empty(); started_.pop_front()) {
      if (const Result<bool> reached = started_.front().query(); reached.ok() && !*reached) {
        return;
      }
    }
  }

  // Whether a new call would have none to wait for.
  bool is_idle() {
    forget_ended();
    return started_.empty() && running_ == 0;
  }

  DeviceRefs open_;
  DeviceObject lead_;
  std::shared_ptr<State> state_ = std::make_shared<State>();
  std::deque<Fence> started_;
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
  new (self) LoadedProgram(open, lead, std::move(program));
}

void bind_module(nb::module_& module) {
  nb::class_<Module>(
      module, "Module",
      "A compiled file that has been read and verified. Any number of programs can share it.")
      .def_static(
          "open",
          [](const std::filesystem::path& path, const std::string& mode) {
            const ModuleMode chosen{choose(mode, {"preload", "mmap"})};
            return make_interruptibly<Module>([=] { return Module::open(path, chosen); });
          },
          "path"_a, "mode"_a = "preload",
          "The mode 'preload' reads the file. With 'mmap', it must not change while it is in use.")
      .def_static(
          "from_bytes",
          [](const ArrayLike& given) {
            const HostArray array(given.object);
            return unlocked([&] { return Module::from_bytes(array.bytes()); }).value();
          },
          "data"_a, "The bytes are copied.")
      .def_static(
          "open_native",
          [](const std::filesystem::path& path, const std::string& entry,
             const Typed<"collections.abc.Mapping[str, str]">& given) {
            std::map<std::string, std::string> options;
            if (!given.object.is_none()) {
              for (const nb::handle item : given.object.attr("items")()) {
                options[nb::str(nb::object(item[0])).c_str()] =
                    nb::str(nb::object(item[1])).c_str();
              }
            }
            return unlocked([&] { return Module::open_native(path, entry, options); }).value();
          },
          "path"_a, "entry"_a = "", "options"_a = nb::none(),
          "A library that was written against halyard/module.h, for the dependencies of load().");
}

}  // namespace

void bind_programs(nb::module_& module) {
  bind_module(module);
  const nb::class_<OpaqueObject> opaque(module, "Opaque", "A result that can only be passed back.");

  nb::class_<ListObject>(module, "List", "A program's own kind of list, as an input or a result.")
      .def("__init__", make_list, "items"_a)
      .def("items", list_items, "What it holds now. No call that has the list may be running.");

  nb::class_<CallObject>(module, "StartedCall")
      .def_prop_ro("fence", [](const CallObject& self) { return self.handle.done(); })
      .def(
          "results",
          [](const CallObject& self, std::optional<double> timeout) {
            wait_for(self.handle.done(), after(timeout));
            return from_results(self.open, self.handle.wait().value());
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
            auto pending = from_results(self.open, results);
            mark_pending(pending.object, self.handle.done());
            return pending;
          },
          "timeout"_a.none());

  nb::class_<LoadedProgram>(module, "LoadedProgram")
      .def("__init__", load, "module"_a, "devices"_a, "lead"_a.none(), "dependencies"_a,
           "plugins"_a, "scopes"_a, "parameters"_a, "trace"_a.none(), "instruction"_a.none(),
           "progress"_a.none())
      .def("names", &LoadedProgram::names)
      .def("find", &LoadedProgram::find, "name"_a)
      .def("call", &LoadedProgram::call,
           nb::sig("def call(self, index: int, inputs: tuple[object, ...], /) -> typing.Any"))
      .def("call_async", &LoadedProgram::call_async, "index"_a, "inputs"_a, "wait"_a.none(),
           nb::sig("def call_async(self, index: int, inputs: tuple[object, ...], wait: "
                   "halyard._types.FenceLike | None) -> StartedCall"));
}

}  // namespace halyard::python
