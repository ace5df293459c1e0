// Buffers, their ranges and mappings, and files.
#include "halyard/interop.hpp"
#include "host_array.hpp"

namespace halyard::python {
namespace {

using Length = std::optional<uint64_t>;

int get_mapped_bytes(PyObject* object, Py_buffer* view, int flags) {
  if (!nb::inst_ready(object)) {
    PyErr_SetString(PyExc_BufferError, "the mapping was never made");
    return -1;
  }
  MappingObject& self = *nb::inst_ptr<MappingObject>(object);
  const std::span<std::byte> bytes = self.handle ? self.handle.bytes() : self.copy;
  return PyBuffer_FillInfo(view, object, bytes.data(), std::ssize(bytes), self.writable ? 0 : 1,
                           flags);
}

nb::bytes read_bytes(const BufferObject& self, uint64_t offset, Length length) {
  const uint64_t left = self.handle.size() - std::min(offset, self.handle.size());
  if (length > left) {
    throw Exception({Code::out_of_range, "the range reaches outside a buffer of " +
                                             std::to_string(self.handle.size()) + " bytes"});
  }
  nb::bytes bytes(static_cast<const void*>(nullptr), length.value_or(left));
  const std::span target(static_cast<std::byte*>(const_cast<void*>(bytes.data())), bytes.size());
  unlocked([&] { return self.handle.read(target, offset); }).check();
  return bytes;
}

File file_over(const ArrayLike& given) {
  auto array = std::make_unique<HostArray>(given.object, HostArray::Use::read_in_place);
  const std::span<std::byte> bytes = array->bytes();
  const bool writable = array->writable();
  const std::shared_ptr<Held> owner = share(std::move(array));
  return writable ? File::from_memory(bytes, owner) : File::from_constant_memory(bytes, owner);
}

void bind_file(nb::module_& module) {
  nb::class_<File>(module, "File", "What a queue reads or writes. Work in flight keeps it open.")
      .def_static(
          "open",
          [](const std::filesystem::path& path, const std::string& mode, bool direct) {
            const FileMode chosen{choose(mode, {"read", "update", "create", "write"})};
            const FileCaching caching = direct ? FileCaching::direct : FileCaching::buffered;
            return make_interruptibly<File>([=] { return File::open(path, chosen, caching); });
          },
          "path"_a, "mode"_a = "read", nb::kw_only(), "direct"_a = false,
          "The mode is 'read', 'update', 'create' or 'write'. The last two make or empty the "
          "file.\n"
          "`direct` bypasses the page cache where it can.")
      .def_static(
          "from_descriptor", [](int fd) { return File::from_descriptor(fd).value(); }, "fd"_a,
          "It duplicates the descriptor, so yours can be closed at once.")
      .def_static("from_memory", file_over, "array"_a, "A file over a dense array, with no copy.")
      .def_prop_ro(
          "name", [](const File& self) { return to_text(self.name()); }, "As errors call it.")
      .def(
          "size", [](const File& self) { return unlocked([&] { return self.size(); }).value(); },
          "How many bytes it has now.");
}

}  // namespace

void bind_buffers(nb::module_& module) {
  static const PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(get_mapped_bytes)},
                                      {}};
  nb::class_<MappingObject>(
      module, "Mapping", nb::type_slots(slots),
      "A buffer's bytes, for memoryview or numpy.frombuffer. It keeps them alive.")
      .def(
          "flush", [](const MappingObject& self) { self.handle.flush().check(); },
          "Shows the host's writes to the device, as dropping the mapping does.")
      .def(
          "invalidate", [](const MappingObject& self) { self.handle.invalidate().check(); },
          "Shows the device's writes to the host, as making the mapping does.");

  nb::class_<RangeObject>(module, "Range", "Part of a buffer, or of a slot of a binding table.")
      .def_static(
          "of_slot",
          [](uint32_t slot, uint64_t offset, Length length) {
            return RangeObject(Range::of_slot(slot, offset, length.value_or(whole)));
          },
          "slot"_a, "offset"_a = 0, "length"_a = nb::none(),
          "Stands, in a command buffer, for an entry of the table that Queue.execute is given.")
      .def_prop_ro(
          "buffer",
          [](const RangeObject& self) {
            return self.handle.buffer ? std::optional(BufferObject(self.handle.buffer))
                                      : std::nullopt;
          },
          "None for a slot.")
      .def_prop_ro(
          "offset", [](const RangeObject& self) { return self.handle.offset; }, "In bytes.")
      .def_prop_ro(
          "length",
          [](const RangeObject& self) {
            return self.handle.length == whole ? Length() : self.handle.length;
          },
          "In bytes. None means all from the offset on.");

  nb::class_<BufferObject>(
      module, "Buffer",
      "Bytes on a device. The host's reads and writes act at once, so first wait for its work.")
      .def(
          "set_name",
          [](const BufferObject& self, const std::string& name) { self.handle.set_name(name); },
          "name"_a, set_name_doc)
      .def_prop_ro(
          "device", [](const BufferObject& self) { return DeviceObject{self.open}; },
          "The device that allocated or imported it.")
      .def_prop_ro(
          "size", [](const BufferObject& self) { return self.handle.size(); }, "In bytes.")
      .def_prop_ro(
          "mappable", [](const BufferObject& self) { return self.handle.mappable(); },
          "Whether map() works.")
      .def_prop_ro(
          "fast_to_read", [](const BufferObject& self) { return self.handle.fast_to_read(); },
          "Whether it is mappable, and cached by the host. If not, read() is far quicker.")
      .def(
          "range",
          [](const BufferObject& self, uint64_t offset, Length length) {
            return RangeObject(self.handle.range(offset, length.value_or(whole)));
          },
          "offset"_a = 0, "length"_a = nb::none(), "Part of it, in bytes.")
      .def(
          "map",
          [](const BufferObject& self, uint64_t offset, Length length, bool writable) {
            const MapAccess access = writable ? MapAccess::read_write : MapAccess::read;
            return MappingObject{self.open,
                                 self.handle.map(access, offset, length.value_or(whole)).value(),
                                 writable};
          },
          "offset"_a = 0, "length"_a = nb::none(), nb::kw_only(), "writable"_a = true,
          "The host's view of it, with no copy.")
      .def("read", read_bytes, "offset"_a = 0, "length"_a = nb::none(), "A copy of its bytes.")
      .def(
          "read_into",
          [](const BufferObject& self, const ArrayLike& target, uint64_t offset) {
            const HostArray array(target.object, HostArray::Use::write_in_place);
            unlocked([&] { return self.handle.read(array.bytes(), offset); }).check();
          },
          "target"_a, "offset"_a = 0, "Fills a dense array with its bytes from the offset on.")
      .def(
          "write",
          [](const BufferObject& self, const ArrayLike& source, uint64_t offset) {
            const HostArray array(source.object);
            unlocked([&] { return self.handle.write(array.bytes(), offset); }).check();
          },
          "source"_a, "offset"_a = 0, "Stores an array's elements, in row-major order.")
      .def(
          "export_memory",
          [](const BufferObject& self, const std::string& type) -> Typed<"tuple[int, int]"> {
            const ExportedMemory memory = export_memory(self.handle, type).value();
            return {nb::make_tuple(memory.handle, memory.offset)};
          },
          "type"_a, "A handle for another library or process, and the buffer's offset in it.");

  bind_file(module);
}

}  // namespace halyard::python
