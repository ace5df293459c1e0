// Command buffers, and the queues that run them.
#include "host_array.hpp"
#include "numbers.hpp"
#include "process_end.hpp"
#include "write_log.hpp"

namespace halyard::python {
namespace {

using GridLike = Typed<"int | collections.abc.Sequence[int]">;
using Ranges = Typed<"collections.abc.Iterable[halyard._types.RangeLike]">;
using RecorderObject = OnDevice<CommandRecorder>;

Grid to_grid(const GridLike& grid) {
  std::vector<uint32_t> counts(1);
  if ((!nb::try_cast(grid.object, counts[0]) && !nb::try_cast(grid.object, counts)) ||
      counts.empty() || counts.size() > 3) {
    refuse("a grid is one to three counts of workgroups, each from 0 to 2**32 - 1");
  }
  counts.resize(3, 1);
  return {counts[0], counts[1], counts[2]};
}

// `ready` is one fence or none, as for to_range.
std::vector<Range> to_ranges(const Ranges& given, auto&... ready) {
  std::vector<Range> ranges;
  for (const nb::handle each : given.object) {
    ranges.push_back(to_range({nb::borrow(each)}, ready...));
  }
  return ranges;
}

// Recording holds the GIL, which keeps a recorder to one thread at a time.
void bind_recorder(nb::module_& module) {
  constexpr auto chained = nb::rv_policy::none;
  using Self = RecorderObject;
  nb::class_<CommandBuffer>(module, "CommandBuffer",
                            "Finished commands, which may be in flight many times at once.")
      .def(
          "set_name",
          [](const CommandBuffer& self, const std::string& name) { self.set_name(name); }, "name"_a,
          set_name_doc)
      .def_prop_ro("slot_count", &CommandBuffer::slot_count,
                   "How many entries its binding table needs.");

  nb::class_<Self>(
      module, "CommandRecorder",
      "Records commands in chained calls. They run in any order, except across a barrier. The\n"
      "arguments are those of Queue, and finish() raises the first mistake.")
      .def(
          "fill",
          [](Self& self, const RangeLike& target, const PatternLike& pattern) -> Self& {
            self.handle.fill(to_range(target), to_pattern(target, pattern));
            return self;
          },
          chained, "target"_a, "pattern"_a, "Repeats a pattern.")
      .def(
          "update",
          [](Self& self, const RangeLike& target, const ArrayLike& data) -> Self& {
            self.handle.update(to_range(target), HostArray(data.object).bytes());
            return self;
          },
          chained, "target"_a, "data"_a, "Stores what the array holds now.")
      .def(
          "copy",
          [](Self& self, const RangeLike& source, const RangeLike& target) -> Self& {
            self.handle.copy(to_range(source), to_range(target));
            return self;
          },
          chained, "source"_a, "target"_a, "Copies all of the source.")
      .def(
          "dispatch",
          [](Self& self, const Kernel& kernel, const GridLike& grid, const Ranges& bindings,
             const Numbers& constants) -> Self& {
            self.handle.dispatch(kernel, to_grid(grid), to_ranges(bindings),
                                 to_constants(kernel, constants));
            return self;
          },
          chained, "kernel"_a, "grid"_a, "bindings"_a, "constants"_a = nb::tuple(),
          "Runs a kernel.")
      .def(
          "dispatch_indirect",
          [](Self& self, const Kernel& kernel, const RangeLike& grid, const Ranges& bindings,
             const Numbers& constants) -> Self& {
            self.handle.dispatch_indirect(kernel, to_range(grid), to_ranges(bindings),
                                          to_constants(kernel, constants));
            return self;
          },
          chained, "kernel"_a, "grid"_a, "bindings"_a, "constants"_a = nb::tuple(),
          "Runs a kernel on a grid that is in memory.")
      .def(
          "timestamp",
          [](Self& self, const RangeLike& target) -> Self& {
            self.handle.timestamp(to_range(target));
            return self;
          },
          chained, "target"_a, "Stores the device's time, as a uint64 of nanoseconds.")
      .def(
          "collective",
          [](Self& self, const ChannelObject& channel, const Collective& collective) -> Self& {
            self.handle.collective(channel.handle, collective);
            return self;
          },
          chained, "channel"_a, "collective"_a, "Takes this rank's part in a collective.")
      .def(
          "barrier",
          [](Self& self) -> Self& {
            self.handle.barrier();
            return self;
          },
          chained, "Orders what follows after what came before.")
      .def(
          "finish", [](Self& self) { return self.handle.finish().value(); },
          "Ends the recording, for good.");
}

using Operation = std::function<Status(const Queue&, const Fence& wait, const Fence& signal)>;

// `before` has the caller's wait, and gains the fence of each tensor as `operation` is made.
Fence submit(const QueueObject& self, const Fence& before, const FenceLike& signal,
             const Operation& operation) {
  Fence done = signal.object.is_none() ? Fence(Semaphore::create().at(1)) : to_fence(signal);
  unlocked([&] { return operation(self.handle, before, done); }).check();
  return done;
}

template <class... Parameters, class... Arguments>
Operation operation_of(Status (Queue::*method)(const Fence&, const Fence&, Parameters...) const,
                       Arguments... arguments) {
  return [method, ... arguments = std::move(arguments)](const Queue& queue, const Fence& wait,
                                                        const Fence& signal) {
    return (queue.*method)(wait, signal, arguments...);
  };
}

Fence submit_write(const QueueObject& self, const RangeLike& source, const File& target,
                   uint64_t offset, const FenceLike& wait, const FenceLike& signal) {
  Fence before = to_fence(wait);
  const Range range = to_range(source, before);
  Fence followed;
  Fence done = submit(self, before, signal,
                      [&](const Queue& queue, const Fence& waits, const Fence& signals) {
                        // Even a write that is to signal nothing has to be followed.
                        followed = signals.empty() ? Fence(Semaphore::create().at(1)) : signals;
                        return queue.write(waits, followed, range, target, offset);
                      });
  if (log_write(self.open, followed, std::string(target.name()), offset)) {
    watch_for_worker_end();
  }
  return done;
}

}  // namespace

void bind_queues(nb::module_& module) {
  bind_recorder(module);

  using Self = const QueueObject&;
  using Order = const FenceLike&;
  nb::class_<QueueObject> type(
      module, "Queue",
      "Each operation starts once `wait` is reached, and then signals `signal`, which it returns.\n"
      "With no `signal` it makes a new fence. Nothing else orders operations. A call pauses only\n"
      "while thousands of earlier ones are unfinished and the device is working through them.");
  type.def_prop_ro(
      "device", [](Self self) { return DeviceObject{self.open}; },
      "The device that it belongs to.");
  type.def_prop_ro(
      "index", [](Self self) { return self.handle.index(); }, "Its place in device.info.queues.");
  const auto define = [&](const char* name, const char* doc, auto function, const auto&... names) {
    type.def(name, function, names..., nb::kw_only(), "wait"_a = nb::none(),
             "signal"_a = nb::none(), doc);
  };

  define(
      "execute", "Runs a command buffer. The table's entries stand for its slots.",
      [](Self self, const CommandBuffer& commands, const Ranges& table, Order wait, Order signal) {
        Fence before = to_fence(wait);
        return submit(self, before, signal,
                      operation_of(&Queue::execute, commands, to_ranges(table, before)));
      },
      "commands"_a, "binding_table"_a = nb::tuple());
  define(
      "dispatch",
      "Runs a kernel on a grid of workgroups. Each constant is an int or a float, and takes the\n"
      "type that Kernel.constant_types gives, or else 32 bits. A bytes object gives its own bits.",
      [](Self self, const Kernel& kernel, const GridLike& grid, const Ranges& bindings,
         const Numbers& constants, Order wait, Order signal) {
        Fence before = to_fence(wait);
        return submit(self, before, signal,
                      operation_of(&Queue::dispatch, kernel, to_grid(grid),
                                   to_ranges(bindings, before), to_constants(kernel, constants)));
      },
      "kernel"_a, "grid"_a, "bindings"_a, "constants"_a = nb::tuple());
  define(
      "dispatch_indirect", "As dispatch, with the grid as three uint32 that are read when it runs.",
      [](Self self, const Kernel& kernel, const RangeLike& grid, const Ranges& bindings,
         const Numbers& constants, Order wait, Order signal) {
        Fence before = to_fence(wait);
        return submit(self, before, signal,
                      operation_of(&Queue::dispatch_indirect, kernel, to_range(grid, before),
                                   to_ranges(bindings, before), to_constants(kernel, constants)));
      },
      "kernel"_a, "grid"_a, "bindings"_a, "constants"_a = nb::tuple());
  define(
      "fill",
      "Sets each element of a tensor to a number. In other memory it repeats an int or a float as\n"
      "32 bits, a narrower NumPy number, or 1, 2, 4 or 8 bytes.",
      [](Self self, const RangeLike& target, const PatternLike& pattern, Order wait, Order signal) {
        Fence before = to_fence(wait);
        return submit(
            self, before, signal,
            operation_of(&Queue::fill, to_range(target, before), to_pattern(target, pattern)));
      },
      "target"_a, "pattern"_a);
  define(
      "update", "Stores what the array holds now.",
      [](Self self, const RangeLike& target, const ArrayLike& data, Order wait, Order signal) {
        const HostArray array(data.object);
        Fence before = to_fence(wait);
        return submit(self, before, signal,
                      operation_of(&Queue::update, to_range(target, before), array.bytes()));
      },
      "target"_a, "data"_a);
  define(
      "copy", "Copies all of the source. The buffers may belong to any devices.",
      [](Self self, const RangeLike& source, const RangeLike& target, Order wait, Order signal) {
        Fence before = to_fence(wait);
        return submit(
            self, before, signal,
            operation_of(&Queue::copy, to_range(source, before), to_range(target, before)));
      },
      "source"_a, "target"_a);
  define(
      "collective", "Takes this rank's part, once the channel's earlier collectives have started.",
      [](Self self, const ChannelObject& channel, const Collective& collective, Order wait,
         Order signal) {
        return submit(self, to_fence(wait), signal,
                      operation_of(&Queue::collective, channel.handle, collective));
      },
      "channel"_a, "collective"_a);
  define("barrier", "Only waits and signals.", [](Self self, Order wait, Order signal) {
    return submit(self, to_fence(wait), signal, operation_of(&Queue::barrier));
  });
  define(
      "read", "Fills the target from the file, at the offset.",
      [](Self self, const File& source, uint64_t offset, const RangeLike& target, Order wait,
         Order signal) {
        Fence before = to_fence(wait);
        return submit(self, before, signal,
                      operation_of(&Queue::read, source, offset, to_range(target, before)));
      },
      "source"_a, "offset"_a, "target"_a);
  define("write", "Writes the source to the file, at the offset. Python's exit waits for it.",
         submit_write, "source"_a, "target"_a, "offset"_a);
  define(
      "host_call", "Calls the function on one of Halyard's threads. An exception fails the signal.",
      [](Self self, const nb::typed<nb::callable, nb::object()>& function, Order wait,
         Order signal) {
        const std::function<Status()> call = [callback = Callback(function)]() mutable {
          return callback.call_and_release({Code::cancelled, "Python is exiting"});
        };
        return submit(self, to_fence(wait), signal, operation_of(&Queue::host_call, call));
      },
      "function"_a);
  define(
      "free", "Returns the buffer's storage to the pool. Later uses of the buffer fail.",
      [](Self self, const BufferObject& buffer, Order wait, Order signal) {
        return submit(self, to_fence(wait), signal, operation_of(&Queue::free, buffer.handle));
      },
      "buffer"_a);
  define(
      "allocate",
      "A buffer and a fence. The buffer can be used at once, in work that waits for the fence.",
      [](Self self, uint64_t size, bool mappable, Order wait,
         Order signal) -> Typed<"tuple[halyard._native.Buffer, halyard._native.Fence]"> {
        Buffer buffer;
        const Fence ready = submit(
            self, to_fence(wait), signal,
            [&](const Queue& queue, const Fence& before, const Fence& done) -> Status {
              HALYARD_ASSIGN(buffer, queue.allocate(before, done, size,
                                                    mappable ? Memory::mappable : Memory::device));
              return {};
            });
        return {nb::make_tuple(BufferObject(buffer), ready)};
      },
      "size"_a, "mappable"_a = false);
}

}  // namespace halyard::python
