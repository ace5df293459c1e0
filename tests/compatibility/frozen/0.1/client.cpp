// An application that was written for 0.1. It runs in a folder that holds the frozen plugins and
// programs, compiled.
#include <halyard/async.hpp>
#include <halyard/extend.hpp>
#include <halyard/halyard.hpp>
#include <halyard/program.hpp>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>

#define REQUIRE(...) require(static_cast<bool>(__VA_ARGS__), __LINE__, #__VA_ARGS__)

namespace {

using namespace halyard;
using namespace std::chrono_literals;
using Floats = std::vector<float>;

constexpr auto patience = 120s;

void require(bool holds, int line, const char* claim) {
  if (!holds) {
    std::fprintf(stderr, "client.cpp:%d: not true: %s\n", line, claim);
    std::_Exit(1);
  }
}

Buffer upload(const Device& device, const Floats& numbers) {
  return device.upload(std::as_bytes(std::span(numbers)), Memory::mappable).value();
}

Floats floats_of(const Buffer& buffer) {
  Floats numbers(buffer.size() / sizeof(float));
  buffer.read(std::as_writable_bytes(std::span(numbers))).check();
  return numbers;
}

Floats floats_of(const Result<std::vector<Value>>& results) {
  return results->at(0).tensor()->read<float>().value();
}

void descriptions(const Device& device) {
  const DeviceInfo info = device.info();
  REQUIRE(info.driver == "local-task" && info.kind == DeviceKind::cpu);
  REQUIRE(info.queues.at(0).dispatch && info.heaps.at(0).mappable);
  REQUIRE(info.limits.max_bindings >= 3 && !info.formats.empty());
  const std::vector<DriverInfo> drivers = list_drivers();
  const auto driver = std::ranges::find(drivers, "local-task", &DriverInfo::name);
  REQUIRE(driver != drivers.end() && driver->status.ok());
  REQUIRE(driver->devices.at(0).uuid == info.uuid);
  REQUIRE(std::ranges::any_of(list_numa_nodes(), [](auto& node) { return !node.cpus.empty(); }));
  REQUIRE(DeviceGroup::open({"local-task", "local-sync"})->devices().size() == 2);
}

void errors(const Device& device) {
  const Status status = Status(Code::aborted, "cause").with_context("context");
  REQUIRE(status.code() == Code::aborted && status.cause() == "cause");
  REQUIRE(open_device("no-such-driver").status().code() == Code::not_found);
  REQUIRE(Semaphore::create().wait(1, 0s).code() == Code::deadline_exceeded);
  Code thrown = Code::ok;
  try {
    status.check();
  } catch (const Exception& exception) {
    thrown = exception.status().code();
  }
  REQUIRE(thrown == Code::aborted);

  const Semaphore done = Semaphore::create();
  device.queue().host_call({}, done.at(1), [&] { return status; }).check();
  REQUIRE(done.wait(1, patience).cause() == "cause");

  std::string logged;
  set_log_sink([&](LogLevel, std::string_view, std::string_view message) { logged = message; });
  log_message(LogLevel::error, "client", "heard");
  set_log_sink({});
  REQUIRE(logged == "heard");
}

void fences(const Device& /*device*/) {
  const Semaphore first = Semaphore::create(1);
  const Semaphore second = Semaphore::create();
  const Fence both = Fence::join({first.at(1), Fence{first.at(2), second.at(5)}});
  REQUIRE(both.size() == 2 && both.timepoints()[0].value == 2 && !*both.query());
  REQUIRE(!explain(both).empty() && both.export_descriptor()->fd() >= 0);
  const Token called = Token::create();
  both.on_done(
      [called](const Status& status) { REQUIRE(status.ok() && called.set_available().ok()); });
  second.signal(5).check();
  REQUIRE(*both.wait_any(patience) == 1);
  first.signal(2).check();
  REQUIRE(called.wait(patience).ok() && *first.query() == 2);
}

void queues(const Device& device) {
  const Scope scope("queues");
  const Queue queue = device.queue();
  const Kernel saxpy = device.load_executable_file("saxpy.so")->kernel("main").value();
  REQUIRE(saxpy.binding_count() == 3u && saxpy.constant_count() == 2u);
  const Buffer x = upload(device, {1, 2, 3, 4});
  const Buffer out = device.allocate(16, Memory::mappable).value();

  const Semaphore step = Semaphore::create();
  const Buffer y = queue.allocate(step.at(1), step.at(2), 16).value();
  queue.fill(step.at(2), step.at(3), y, 10.0f).check();
  queue.dispatch(step.at(3), step.at(4), saxpy, {1}, {x, y, out}, {2.0f, 4}).check();
  queue.copy(step.at(4), step.at(5), x.range(12), out.range(0, 4)).check();
  queue.free(step.at(5), step.at(6), y).check();
  step.signal(1).check();
  step.wait(6, patience).check();
  REQUIRE(floats_of(out) == Floats{4, 14, 16, 18});
  REQUIRE(out.map(MapAccess::read)->as<float>()[3] == 18);
  REQUIRE(device.memory_statistics().used >= 32 && !device.queue_statistics().empty());

  CommandRecorder recorder(device);
  const Range slot = Range::of_slot(0, 0, 16);
  recorder.fill(slot, 1.0f).barrier().dispatch(saxpy, {1, 1, 1}, {x, slot, out}, {3.0f, 4u});
  const CommandBuffer commands = recorder.finish().value();
  REQUIRE(commands.slot_count() == 1);
  queue.execute({}, step.at(7), commands, {*device.allocate(16)}).check();
  step.wait(7, patience).check();
  REQUIRE(floats_of(out) == Floats{4, 7, 10, 13});
}

void files(const Device& device) {
  const File file = File::open("client.bin", FileMode::create).value();
  const Semaphore step = Semaphore::create();
  device.queue().write({}, step.at(1), upload(device, {5, 6, 7}), file, 0).check();
  step.wait(1, patience).check();
  Floats read(2);
  const auto bytes = std::as_writable_bytes(std::span(read));
  Proactor::of_device(device).read(file, 4, bytes).wait(patience).check();
  REQUIRE(*file.size() == 12 && read == Floats{6, 7});

  const Buffer target = upload(device, {0, 0});
  device.queue().read({}, step.at(2), File::from_memory(bytes), 0, target).check();
  REQUIRE(step.wait(2, patience).ok() && floats_of(target) == read);
}

AsyncValue<int> add_one_after(Fence fence, AsyncValue<int> number) {
  const Status reached = co_await fence;
  reached.check();
  const Result<int> value = co_await number;
  co_return *value + 1;
}

void async_values(const Device& /*device*/) {
  const Semaphore gate = Semaphore::create();
  const auto doubled = execute([] { return 10; }).then([](Result<int> n) { return *n * 2; });
  const AsyncValue<int> sum = add_one_after(gate.at(1), doubled);
  const Group group = Group::create(2);
  REQUIRE(*group.add(sum) == 0 && *group.add(gate.at(1)) == 1 && !*group.query());
  gate.signal(1).check();
  REQUIRE(Fence(group).wait(patience).ok() && *sum.get(patience) == 21);

  const Token thrown = execute([] { throw Exception({Code::io_error, "thrown"}); });
  REQUIRE(thrown.wait(patience).code() == Code::io_error);

  std::vector<Task> tasks;
  const Runner own = Runner::create([&](Task task) { tasks.push_back(std::move(task)); });
  const auto text = execute([] { return std::string("ran"); }, own);
  tasks.at(0).run();
  REQUIRE(*text.get(patience) == "ran");
}

void channels(const Device& device) {
  REQUIRE(job_place().count == 1);
  const Channel channel = open_channel(device, "client", patience).value();
  REQUIRE(channel.rank() == 0 && channel.count() == 1 && !*channel.split(Channel::no_color));
  const Buffer from = upload(device, {1, 2});
  const Buffer to = upload(device, {9, 9});
  const Semaphore step = Semaphore::create();
  const auto run = [&](uint64_t value, const Collective& collective) {
    device.queue().collective({}, step.at(value), channel, collective).check();
    step.wait(value, patience).check();
    return floats_of(to);
  };
  REQUIRE(run(1, Collective::all_reduce(Reduction::sum, NumberType::f32, from, to)) ==
          Floats{1, 2});
  REQUIRE(run(2, Collective::send_receive(no_rank, from, no_rank, to)) == Floats{0, 0});
}

void layers(const Device& device) {
  std::atomic<int> seen = 0;
  hy_layer table{sizeof(hy_layer), HY_LAYER_VERSION, &seen};
  table.submit = [](void* self, const hy_layer_operation*) -> hy_status {
    ++*static_cast<std::atomic<int>*>(self);
    return HY_OK;
  };
  const Layer layer = attach_layer(table).value();
  const Semaphore done = Semaphore::create();
  device.queue().barrier({}, done.at(1)).check();
  REQUIRE(done.wait(1, patience).ok() && layer.detach().ok() && seen == 1);
}

void programs(const Device& device) {
  const Function scale = load_program("scale.vmfb", {.devices = {device}})->function().value();
  REQUIRE(scale.name() == "scale" && scale.inputs()[0] == ValueKind::reference);
  const Tensor rows = Tensor::upload<float>(device, {1, 3}, {1, 2, 3}).value();
  REQUIRE(rows.element() == Element::f32 && rows.shape()[1] == 3);
  REQUIRE(floats_of(scale.call({rows})) == Floats{1, 20, 300});

  const Semaphore gate = Semaphore::create();
  const Call call = scale.call_async({rows}, gate.at(1)).value();
  REQUIRE(!*call.done().query());
  gate.signal(1).check();
  REQUIRE(floats_of(call.wait(patience)) == Floats{1, 20, 300});

  const std::vector<Value> items = Value::list({7, 2.5})->items().value();
  REQUIRE(*items.at(0).integer() == 7 && *items.at(1).real() == 2.5);

  const std::array<std::byte, 2> bytes{std::byte{3}, std::byte{4}};
  const auto weights = Parameters::from_memory({{"first", bytes}, {"second", bytes}}).value();
  std::byte last{};
  weights.find("second")->read({&last, 1}, 1).check();
  REQUIRE(weights.entries().size() == 2 && last == std::byte{4});
}

void extensions(const Device& device) {
  const Module native = Module::open_native("./sample_module.so", {}, {{"first", "7"}}).value();
  const Program program = load_program(*Module::open("uses_module.vmfb", ModuleMode::mmap),
                                       {.devices = {device}, .dependencies = {native}})
                              .value();
  REQUIRE(*program.function("tickets")->call()->at(1).integer() == 8);
  const Tensor numbers = Tensor::upload<float>(device, {3}, {-4, 1, -2}).value();
  REQUIRE(floats_of(program.function("sorted_distances")->call({numbers})) == Floats{1, 2, 4});

  const Program importer =
      load_program("uses_imports.vmfb",
                   {.executable_plugins = {"./sample_imports.so"}, .device_uris = {"local-sync"}})
          .value();
  const Tensor word = Tensor::upload<int32_t>(importer.lead_device(), {1}, {2}).value();
  const Tensor reversed = importer.function()->call({word})->at(0).tensor().value();
  REQUIRE(*reversed.read<int32_t>() == std::vector<int32_t>{1 << 30});
}

}  // namespace

int main() {
  const Device device = open_device("local-task").value();
  for (const auto part : {descriptions, errors, fences, queues, files, async_values, channels,
                          layers, programs, extensions}) {
    part(device);
  }
  device.close().check();
  std::puts("all results are right");
}
