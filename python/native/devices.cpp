// Opening devices, and what is made from one.
#include <cstdlib>

#include "descriptions.hpp"
#include "halyard/interop.hpp"
#include "host_array.hpp"
#include "numbers.hpp"
#include "process_end.hpp"
#include "write_log.hpp"

namespace halyard::python {
namespace {

using DeviceSelf = const DeviceObject&;
using Source = Typed<"str | os.PathLike[str] | bytes | bytearray | memoryview">;
using Specializations = Typed<"collections.abc.Mapping[int, typing.SupportsFloat]">;
using Launches = Typed<"collections.abc.Iterable[halyard._info.Launch]">;

DeviceObject to_device_object(const Device& device) {
  if (std::getenv("HALYARD_LAYERS") != nullptr) {
    watch_for_worker_end();
  }
  return {keep_open(device)};
}

Memory memory_kind(bool mappable) { return mappable ? Memory::mappable : Memory::device; }

template <class Make>
BufferObject make_buffer(const Make& make) {
  return BufferObject(unlocked(make).value());
}

TensorObject make_tensor(DeviceSelf self, const ArrayLike& given, std::optional<bool> copy) {
  const Sharing sharing = !copy ? Sharing::if_possible : *copy ? Sharing::never : Sharing::always;
  if (const nb::object adopted = adopt_gpu_array(self, given.object, sharing); !adopted.is_none()) {
    return nb::cast<TensorObject>(adopted);
  }
  auto array = std::make_unique<HostArray>(given.object, sharing == Sharing::always
                                                             ? HostArray::Use::read_in_place
                                                             : HostArray::Use::read);
  return TensorObject(unlocked([&] { return to_tensor(self.device(), array, sharing); }).value(),
                      /*writable=*/true);
}

std::vector<Specialization> to_specializations(const Source& source, const Specializations& given) {
  std::vector<Specialization> specializations;
  if (given.object.is_none()) {
    return specializations;
  }
  const nb::object types =
      call_package("_numbers", "specialization_types", nb::make_tuple(source.object));
  for (const nb::handle item : given.object.attr("items")()) {
    const uint32_t id = to_word(item[0], 'i');
    try {
      const Constant value = to_constant(item[1], nb::cast<char>(types.attr("get")(id, "?")));
      specializations.push_back({id, uint64_t{value.high_bits} << 32 | value.bits, value.size});
    } catch (const Exception& exception) {
      throw Exception(
          exception.status().with_context("the specialisation constant " + std::to_string(id)));
    }
  }
  return specializations;
}

Executable load_executable(DeviceSelf self, const Source& source, const std::string& format,
                           const Specializations& specializations, const Launches& launches) {
  ExecutableOptions options{.format = format,
                            .specializations = to_specializations(source, specializations)};
  for (const nb::handle launch : launches.object) {
    const nb::object size = launch.attr("workgroup_size");
    options.launches.push_back(
        {{to_word(size[0], 'i'), to_word(size[1], 'i'), to_word(size[2], 'i')},
         to_word(launch.attr("shared_memory"), 'i'),
         nb::str(nb::object(launch.attr("kernel"))).c_str(),
         to_word(launch.attr("subgroup_size"), 'i')});
  }
  if (PyObject_CheckBuffer(source.object.ptr()) != 0) {
    const HostArray array(source.object);
    return unlocked([&] { return self.device().load_executable(array.bytes(), options); }).value();
  }
  std::filesystem::path path;
  if (!nb::try_cast(source.object, path)) {
    wrong_type(source.object, "a path or bytes");
  }
  return make_interruptibly<Executable>([device = self.device(), path, options] {
    return device.load_executable_file(path, options);
  });
}

void close_device(DeviceSelf self, std::optional<double> timeout) {
  run_interruptibly(
      [device = self.device(), deadline = after(timeout)] { return device.close(deadline); });
}

void close_and_check_writes(DeviceSelf self, std::optional<double> timeout) {
  close_device(self, timeout);
  first_failed_write(self.open).check();
}

void bind_interop(nb::class_<DeviceObject>& type) {
  type.def(
          "native_handle",
          [](DeviceSelf self, const std::string& name, uint32_t queue) {
            return native_handle(self.device(), name, queue).value();
          },
          "type"_a, "queue"_a = 0, "The backend's own object, such as a 'CUstream'.")
      .def(
          "allocate_shared",
          [](DeviceSelf self, const std::string& name, uint64_t size) {
            return make_buffer([&] { return allocate_shared(self.device(), name, size); });
          },
          "type"_a, "size"_a, "A buffer that can be exported as one of info.shared_types.")
      .def(
          "import_memory",
          [](DeviceSelf self, const std::string& name, uint64_t handle, uint64_t size,
             nb::handle owner) {
            const std::shared_ptr<Held> held = share(owner);
            return make_buffer(
                [&] { return import_memory(self.device(), name, handle, size, held); });
          },
          "type"_a, "handle"_a, "size"_a, "owner"_a = nb::none(),
          "A buffer over another library's memory. `owner` is kept while the bytes are needed.")
      .def(
          "import_sync",
          [](DeviceSelf self, const std::string& name, uint64_t handle, uint32_t queue) {
            return unlocked([&] { return import_sync(self.device(), name, handle, queue); })
                .value();
          },
          "type"_a, "handle"_a, "queue"_a = 0,
          "A fence for the work that the handle stands for now.")
      .def(
          "export_sync",
          [](DeviceSelf self, const Fence& fence, const std::string& name, uint64_t handle,
             std::optional<double> timeout) {
            uint64_t exported = 0;
            wait_in_slices(fence, after(timeout), [&](Deadline until) -> Status {
              HALYARD_ASSIGN(exported, export_sync(self.device(), fence, name, handle, until));
              return {};
            });
            return exported;
          },
          "fence"_a, "type"_a, "handle"_a = 0, "timeout"_a = nb::none(),
          "Orders the handle's later work after the fence, or gives a descriptor for the fence.");
}

// Reading pip's entry points takes longer than opening most devices, so they are tried last.
template <class Open>
auto open_with_any_driver(const DriverPath& driver_path, const Open& open) {
  auto opened = unlocked([&] { return open(driver_path); });
  if (opened.status().code() == Code::not_found) {
    const DriverPath places = with_installed_drivers(driver_path);
    opened = unlocked([&] { return open(places); });
  }
  return std::move(opened).value();
}

}  // namespace

void bind_devices(nb::module_& module) {
  constexpr double close_seconds = default_close_time.count();
  nb::class_<DeviceObject> type(module, "Device",
                                "An open device. It closes with close(), at the end of a `with` "
                                "block, or once neither it nor\n"
                                "its queues, buffers, tensors and programs are in use.");
  type.def(
      "set_name",
      [](const DeviceObject& self, const std::string& name) { self.device().set_name(name); },
      "name"_a, set_name_doc);
  type.def_prop_ro(
          "info", [](DeviceSelf self) { return describe(self.device().info()); },
          "What it is and can do.")
      .def_prop_ro("_gpu", [](DeviceSelf self) { return self.open->cuda_ordinal; })
      .def(
          "queue",
          [](DeviceSelf self, uint32_t index) { return QueueObject(self.device().queue(index)); },
          "index"_a = 0, "One of info.queues.")
      .def(
          "create_semaphore",
          [](DeviceSelf /*self*/, uint64_t initial) { return Semaphore::create(initial); },
          "initial"_a = 0, "A new semaphore, which works with other devices too.")
      .def(
          "record",
          [](DeviceSelf self) {
            return OnDevice<CommandRecorder>{self.open, CommandRecorder(self.device())};
          },
          "Starts a command buffer.")
      .def(
          "allocate",
          [](DeviceSelf self, uint64_t size, bool mappable) {
            return make_buffer([&] { return self.device().allocate(size, memory_kind(mappable)); });
          },
          "size"_a, "mappable"_a = false,
          "A buffer that is not cleared. Unless it is `mappable`, the host may be unable to map "
          "it.")
      .def(
          "upload",
          [](DeviceSelf self, const ArrayLike& given, bool mappable) {
            const HostArray array(given.object);
            return make_buffer(
                [&] { return self.device().upload(array.bytes(), memory_kind(mappable)); });
          },
          "array"_a, "mappable"_a = false,
          "A buffer with a copy of the elements, in row-major order.")
      .def(
          "import_host_memory",
          [](DeviceSelf self, const ArrayLike& given) {
            auto array = std::make_unique<HostArray>(given.object, HostArray::Use::write_in_place);
            const std::span<std::byte> bytes = array->bytes();
            return make_buffer(
                [&] { return self.device().import_host_memory(bytes, share(std::move(array))); });
          },
          "array"_a, "A buffer over a dense, writable and aligned array, with no copy.")
      .def(
          "can_bind",
          [](DeviceSelf self, const RangeLike& memory) {
            return self.device().can_bind(to_range(memory).buffer);
          },
          "memory"_a,
          "Whether this device's commands can use a buffer, range or tensor where it is. If not,\n"
          "Queue.copy brings the bytes here.")
      .def("tensor", make_tensor, "array"_a, nb::kw_only(), "copy"_a.none() = true,
           "The array as a tensor. As for numpy.array, copy=None shares its memory where it can,\n"
           "and copy=False raises where it cannot.")
      .def("load_executable", load_executable, "source"_a, nb::kw_only(), "format"_a = "",
           "specializations"_a = nb::none(), "launches"_a = nb::tuple(),
           "Loads kernels from a file or from bytes. The default format is the first of "
           "info.formats.")
      .def(
          "memory_statistics",
          [](DeviceSelf self) { return describe(self.device().memory_statistics()); },
          "The state of its pool.")
      .def(
          "queue_statistics", [](DeviceSelf self) -> Typed<"list[halyard._info.QueueStatistics]"> {
            nb::list queues;
            for (const QueueStatistics& queue : self.device().queue_statistics()) {
              queues.append(describe(queue).object);
            }
            return {queues};
          },
          "The counters of each queue.")
      .def(
          "counters", [](DeviceSelf self) -> Typed<"list[halyard._info.Counter]"> {
            const auto read = unlocked([&] { return self.device().counters(); }).value();
            nb::list counters;
            for (const Counter& counter : read) {
              counters.append(describe(counter).object);
            }
            return {counters};
          },
          "What the device measures now, such as its temperature.")
      .def(
          "trim", [](DeviceSelf self) { unlocked([&] { self.device().trim(); }); },
          "Gives unused memory back to the driver.")
      .def("close", close_and_check_writes, "timeout"_a.none() = close_seconds,
           "Cancels work whose wait nothing submitted will signal, and waits for the rest. It\n"
           "raises the failure of a file write, unless that has been raised before.")
      .def(
          "__enter__", [](const DeviceObject* self) { return self; }, nb::rv_policy::none)
      .def("__exit__",
           [](DeviceSelf self, const nb::args& exception) {
             // The block's own exception matters more, and the exit still reports a lost write.
             const bool raising = exception.size() > 0 && !exception[0].is_none();
             (raising ? close_device : close_and_check_writes)(self, double{close_seconds});
           })
      .def(
          "__eq__",
          [](DeviceSelf self, DeviceSelf other) { return self.device() == other.device(); },
          nb::is_operator(), nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__",
           [](DeviceSelf self) { return std::hash<std::string>()(self.device().info().uri); })
      .def("__repr__", [](DeviceSelf self) {
        return to_text("<halyard.Device " + self.device().info().uri + ": " +
                       self.device().info().name + ">");
      });
  bind_interop(type);

  module.def(
      "open_device",
      [](const std::string& uri, const DriverPath& driver_path) {
        return to_device_object(open_with_any_driver(
            driver_path, [&](const DriverPath& places) { return open_device(uri, places); }));
      },
      "uri"_a = "local-task", nb::kw_only(), "driver_path"_a = nb::tuple(),
      "Opens driver[://index-or-uuid][?key=value&...]. Drivers are sought in `driver_path`, then "
      "in\n"
      "HALYARD_DRIVER_PATH, in the package, and then among those that pip has installed.");
  module.def(
      "open_devices",
      [](const std::vector<std::string>& uris, const DriverPath& driver_path) {
        const DeviceGroup group = open_with_any_driver(
            driver_path, [&](const DriverPath& places) { return DeviceGroup::open(uris, places); });
        std::vector<DeviceObject> devices;
        for (const Device& device : group.devices()) {
          devices.push_back(to_device_object(device));
        }
        return devices;
      },
      "uris"_a, nb::kw_only(), "driver_path"_a = nb::tuple(),
      "Opens devices as one group, which tracks the order of their work together.");
}

}  // namespace halyard::python
