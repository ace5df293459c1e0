#include "soak/plan.hpp"

#include <system_error>

namespace halyard::soak {
namespace {

using Kind = Command::Kind;

constexpr size_t steps_in_a_plan = 48;
constexpr uint64_t alignment = 256;  // of bindings, on any device
constexpr uint64_t window = 1024;    // the most that a dispatch or a command buffer touches
constexpr uint64_t least_size = window + alignment;

std::span<std::byte> model_at(Variable& variable, uint64_t offset) {
  return std::span(variable.model).subspan(offset);
}

Range range_at(const Variable& variable, uint64_t offset, uint64_t length) {
  return variable.range.buffer.range(variable.range.offset + offset, length);
}

class Planner {
 public:
  Planner(uint64_t seed, std::span<const std::shared_ptr<Station>> stations, Plan& plan)
      : dice_(seed), stations_(stations), plan_(plan) {}

  void make() {
    for (const std::shared_ptr<Station>& station : stations_) {
      add_buffer(*station, Memory::device);
      add_buffer(*station, Memory::mappable);
      recordings_.push_back(record(*station));
    }
    add_file();
    static constexpr std::array choices{
        &Planner::fill,      &Planner::update,     &Planner::copy,       &Planner::copy,
        &Planner::dispatch,  &Planner::indirect,   &Planner::execute,    &Planner::execute,
        &Planner::read_file, &Planner::write_file, &Planner::host_write, &Planner::host_read,
        &Planner::allocate,  &Planner::free};
    while (plan_.steps.size() < steps_in_a_plan) {
      (this->*choices.at(dice_.below(choices.size())))();
    }
    for (Variable& variable : plan_.variables) {
      check_and_free(variable);
    }
  }

 private:
  // It runs on any two windows of one device.
  struct Recording {
    const Station* station;
    std::vector<Command> commands;
    CommandBuffer buffer;
  };

  // A few are large enough to be divided among workers and staged in chunks.
  uint64_t any_size() {
    return least_size + dice_.below(dice_.one_in(200) ? 6 << 20 : 64U << dice_.below(12));
  }

  // Its two variables meet inside a word, and their steps run at once.
  void add_buffer(const Station& station, Memory memory) {
    const uint64_t first = any_size();
    const Bytes bytes = conformance::noise(first + least_size + dice_.below(4096), dice_.next());
    const Buffer buffer = station.device.upload(bytes, memory).value();
    const auto middle = bytes.begin() + static_cast<ptrdiff_t>(first);
    plan_.variables.push_back(
        {.station = &station, .range = buffer.range(0, first), .model = {bytes.begin(), middle}});
    plan_.variables.push_back({.station = &station,
                               .range = buffer.range(first, bytes.size() - first),
                               .model = {middle, bytes.end()}});
  }

  void add_file() {
    const uint64_t size = any_size();
    const Bytes bytes = conformance::noise(size, dice_.next());
    const std::shared_ptr<FILE> stream = std::unique_ptr<FILE, int (*)(FILE*)>(tmpfile(), fclose);
    if (!stream || write(fileno(stream.get()), bytes.data(), size) != std::ssize(bytes)) {
      throw std::system_error(errno, std::generic_category(), "writing a temporary file");
    }
    file_ = &plan_.variables.emplace_back(
        Variable{.file = File::from_descriptor(fileno(stream.get())).value(),
                 .stream = stream,
                 .model = bytes});
  }

  Recording record(const Station& station) {
    Recording recording{&station};
    CommandRecorder recorder(station.device);
    for (uint64_t left = 1 + dice_.below(6); left > 0; --left) {
      const auto kind = static_cast<Kind>(dice_.below(4));
      recording.commands.push_back(kind == Kind::dispatch ? any_dispatch(0)
                                                          : any_transfer(kind, window, window));
      recording.commands.back().record(recorder, station.affine, Range::of_slot(0),
                                       Range::of_slot(1));
      recorder.barrier();
    }
    recording.buffer = recorder.finish().value();
    return recording;
  }

  Command any_transfer(Kind kind, uint64_t source_size, uint64_t target_size) {
    // Half are aligned, so that hardware with limits gets some to do by itself.
    const uint64_t unit = dice_.one_in(2) ? 64 : 1;
    const auto up_to = [&](uint64_t most) { return dice_.below(most / unit + 1) * unit; };
    const uint64_t length = up_to(std::min(source_size, target_size));
    return {kind, up_to(source_size - length), up_to(target_size - length), length, any_value()};
  }

  Command any_dispatch(uint64_t offset) {
    return {Kind::dispatch, 0, offset, 4 + 4 * dice_.below(window / 4), any_value()};
  }

  uint32_t any_value() { return static_cast<uint32_t>(dice_.next()); }

  uint64_t any_window(const Variable& variable) {
    const uint64_t first = -variable.range.offset % alignment;
    return first +
           alignment * dice_.below((variable.model.size() - first - window) / alignment + 1);
  }

  const Station& any_station() { return *stations_[dice_.below(stations_.size())]; }

  // On `station`, if that is given.
  Variable& any_variable(const Station* station = nullptr, const Variable* except = nullptr) {
    for (;;) {
      Variable& variable = plan_.variables[dice_.below(plan_.variables.size())];
      if (variable.station && !variable.freed && &variable != except &&
          (!station || variable.station == station)) {
        return variable;
      }
    }
  }

  Queue any_queue(const Station& station, bool to_dispatch = false) {
    const std::vector<QueueInfo>& queues = station.device.info().queues;
    for (;;) {
      const auto index = static_cast<uint32_t>(dice_.below(queues.size()));
      if (queues[index].dispatch || !to_dispatch) {
        return station.device.queue(index);
      }
    }
  }

  // It follows the last writers of both variables, and the readers of the target.
  Step& add_step(std::string kind, const Station& station, Variable* source, Variable* target,
                 uint64_t offset = 0, uint64_t length = 0) {
    const Timepoint end = Semaphore::create().at(1);
    Step& step = plan_.steps.emplace_back(Step{.kind = std::move(kind),
                                               .station = &station,
                                               .wait = dice_.one_in(24) ? plan_.gate : Fence(),
                                               .signal = end,
                                               .end = end,
                                               .model = [] {},
                                               .target = target,
                                               .offset = offset,
                                               .length = length});
    if (source) {
      step.wait.insert(source->versions.at(source->version));
      source->readers.insert(end);
    }
    if (target) {
      step.wait.insert(target->versions.at(target->version));
      step.wait.extend(std::exchange(target->readers, {}));
      step.signal.insert(target->versions.at(++target->version));
    }
    return step;
  }

  Step& add_command(std::string kind, const Station& station, Variable* source, Variable& target,
                    const Command& command) {
    Step& step =
        add_step(std::move(kind), station, source, &target, command.offset, command.length);
    const Variable& from = source ? *source : target;
    step.submit = [command, &station, &from, &target,
                   queue = any_queue(station, command.kind == Kind::dispatch)](
                      const Fence& wait, const Fence& signal) {
      return command.submit(queue, wait, signal, station.affine, from.range, target.range);
    };
    step.model = [command, &from, &target] { command.model(from.model, target.model); };
    return step;
  }

  Step& transfer(std::string name, Kind kind, Variable& target) {
    const uint64_t size = target.model.size();
    return add_command(std::move(name), *target.station, nullptr, target,
                       any_transfer(kind, size, size));
  }

  void fill() { transfer("fill", Kind::fill, any_variable()); }
  void update() { transfer("update", Kind::update, any_variable()); }

  void copy() {
    Variable& source = any_variable();
    Variable& target = any_variable(nullptr, &source);
    const Station& station = any_station();
    add_command(source.station == target.station ? "copy" : "copy across devices", station, &source,
                target, any_transfer(Kind::copy, source.model.size(), target.model.size()));
  }

  void dispatch() {
    Variable& target = any_variable();
    add_command("dispatch", *target.station, nullptr, target, any_dispatch(any_window(target)));
  }

  // The three that follow submit a command in some other way, and keep its model.

  void indirect() {
    Variable& target = any_variable();
    const Station& station = *target.station;
    const Command command = any_dispatch(any_window(target));
    Step& step = add_command("indirect dispatch", station, nullptr, target, command);
    step.submit = [command, &station, queue = any_queue(station, true),
                   range = range_at(target, command.offset, command.length)](const Fence& wait,
                                                                             const Fence& signal) {
      const Grid counts = command.grid();
      HALYARD_ASSIGN(const Buffer grid,
                     station.device.upload(std::as_bytes(std::span(&counts, 1))));
      return queue.dispatch_indirect(wait, signal, station.affine, grid, {range},
                                     command.constants());
    };
  }

  void host_write() {
    Variable& target = any_variable();
    const Station& station = any_station();
    const Command command = any_transfer(Kind::update, target.model.size(), target.model.size());
    Step& step = add_command("host call that writes", station, nullptr, target, command);
    step.submit = [command, &target, queue = any_queue(station)](const Fence& wait,
                                                                 const Fence& signal) {
      return queue.host_call(wait, signal, [command, range = target.range] {
        return range.buffer.write(conformance::noise(command.length, command.value),
                                  range.offset + command.offset);
      });
    };
  }

  void move_bytes(std::string kind, Variable& source, Variable& target) {
    const Station& station = any_station();
    const Command command = any_transfer(Kind::copy, source.model.size(), target.model.size());
    Step& step = add_command(std::move(kind), station, &source, target, command);
    step.submit = [command, &source, &target, queue = any_queue(station)](const Fence& wait,
                                                                          const Fence& signal) {
      return source.file ? queue.read(wait, signal, source.file, command.source_offset,
                                      range_at(target, command.offset, command.length))
                         : queue.write(wait, signal,
                                       range_at(source, command.source_offset, command.length),
                                       target.file, command.offset);
    };
  }

  void read_file() { move_bytes("file read", *file_, any_variable()); }
  void write_file() { move_bytes("file write", any_variable(), *file_); }

  void execute() {
    const Recording& recording = recordings_[dice_.below(recordings_.size())];
    Variable& source = any_variable(recording.station);
    Variable& target = any_variable(recording.station, &source);
    const uint64_t from = any_window(source);
    const uint64_t to = any_window(target);
    Step& step = add_step("command buffer", *recording.station, &source, &target, to, window);
    step.submit = [commands = recording.buffer, queue = any_queue(*recording.station, true),
                   table =
                       std::array{range_at(source, from, window), range_at(target, to, window)}](
                      const Fence& wait, const Fence& signal) {
      return queue.execute(wait, signal, commands, table);
    };
    step.model = [commands = recording.commands, source_bytes = model_at(source, from),
                  target_bytes = model_at(target, to)] {
      for (const Command& command : commands) {
        command.model(source_bytes, target_bytes);
      }
    };
  }

  void host_read() { check_in_a_host_call(any_variable()); }

  void check_in_a_host_call(Variable& source) {
    const Station& station = any_station();
    const auto seen = std::make_shared<Bytes>(source.model.size());
    Step& step = add_step("host call that reads", station, &source, nullptr);
    step.submit = [seen, &source, queue = any_queue(station)](const Fence& wait,
                                                              const Fence& signal) {
      return queue.host_call(wait, signal, [seen, range = source.range] {
        return range.buffer.read(*seen, range.offset);
      });
    };
    step.model = [seen, &source] { require_model(source, *seen); };
  }

  void allocate() {
    const Station& station = any_station();
    const uint64_t size = any_size();
    const Memory memory = dice_.one_in(2) ? Memory::device : Memory::mappable;
    Variable& target = plan_.variables.emplace_back(
        Variable{.station = &station, .model = Bytes(size), .queue_ordered = true});
    Step& step = add_step("allocation", station, nullptr, &target);
    // Some follow a free, whose storage they may take.
    step.wait.extend(dice_.one_in(2) ? last_free_ : Fence());
    const Result<Buffer> buffer = any_queue(station).allocate(step.wait, step.signal, size, memory);
    if (!buffer.ok()) {
      step.refuse(buffer.status());
      target.freed = true;
      return;
    }
    target.range = *buffer;
    add_command("fill", station, nullptr, target, {Kind::fill, 0, 0, size, any_value()});
  }

  void free() { check_and_free(any_variable()); }

  void check_and_free(Variable& variable) {
    if (!variable.queue_ordered || variable.freed) {
      return;
    }
    check_in_a_host_call(variable);
    Step& step = add_step("free", *variable.station, nullptr, &variable);
    step.submit = [buffer = variable.range.buffer, queue = any_queue(*variable.station)](
                      const Fence& wait, const Fence& signal) {
      return queue.free(wait, signal, buffer);
    };
    variable.freed = true;
    last_free_ = step.end;
  }

  Dice dice_;
  std::span<const std::shared_ptr<Station>> stations_;
  Plan& plan_;
  std::vector<Recording> recordings_;
  Variable* file_ = nullptr;
  Fence last_free_;
};

}  // namespace

void require_model(const Variable& variable, std::span<const std::byte> seen) {
  if (const conformance::Check same = conformance::same_bytes(seen, variable.model); !same) {
    throw std::runtime_error(
        "a wrong byte in " +
        (variable.station ? "a buffer of " + variable.station->uri : "a file") + '\n' +
        same.message());
  }
}

void make_plan(uint64_t seed, std::span<const std::shared_ptr<Station>> stations, Plan& plan) {
  Planner(seed, stations, plan).make();
}

}  // namespace halyard::soak
