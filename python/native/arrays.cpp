// Tensors, and the buffer protocol. _tensor.py adds what makes them behave as arrays.
#include "host_array.hpp"

namespace halyard::python {
namespace {

DeviceRef device_of(const TensorObject& tensor) {
  if (tensor.open) {
    return tensor.open;
  }
  // The device is known at once unless the program has several, or may return one of its inputs.
  const Device device = unlocked([handle = tensor.handle] { return handle.device(); });
  return keep_open(device ? device : tensor.placed().device());
}

// Part of the tensor, in place if the host can read it there, and otherwise as a read-only copy.
MappingObject host_bytes(const TensorObject& tensor, uint64_t offset = 0,
                         std::optional<uint64_t> length = {}) {
  // A copy, since another thread may make the tensor writable while this one reads.
  const Range range = tensor.ready().range();
  const uint64_t size = length.value_or(range.length - offset);
  MappingObject bytes{tensor.open};
  if (range.buffer.fast_to_read() && size > 0) {
    const MapAccess access = tensor.writable ? MapAccess::read_write : MapAccess::read;
    bytes.handle = range.buffer.map(access, range.offset + offset, size).value();
    bytes.writable = tensor.writable;
    bytes.viewer = tensor.outside_uses().viewers;
  } else {
    // Some consumers take a null pointer for an error, even with nothing to read.
    bytes.copy.reserve(std::max<uint64_t>(size, 1));
    bytes.copy.resize(size);
    unlocked([&] { return range.buffer.read(bytes.copy, range.offset + offset); }).check();
  }
  return bytes;
}

TensorObject copy_tensor(const TensorObject& tensor) {
  const Tensor source = tensor.handle;
  MappingObject held = host_bytes(tensor);
  const std::span<std::byte> bytes = held.handle ? held.handle.bytes() : held.copy;
  const Device device = source.range().buffer.device();
  const auto upload = [&] {
    return Tensor::upload(device, source.element(), source.shape(), bytes);
  };
  return TensorObject(unlocked(upload).value(), /*writable=*/true);
}

// A result may be a constant or a global of its program, so it moves to memory of its own first.
void make_writable(TensorObject& tensor) {
  if (!tensor.writable) {
    const TensorObject copy = copy_tensor(tensor);
    // Another thread may have done so meanwhile, and written to it.
    if (!std::exchange(tensor.writable, true)) {
      tensor.handle = copy.handle;
      tensor.uses = nullptr;
    }
  }
}

// What an exported Py_buffer points into.
struct Export {
  MappingObject bytes;
  std::vector<Py_ssize_t> shape;
  std::vector<Py_ssize_t> strides;
};

bool asks_for(int flags, int request) { return (flags & request) == request; }

void export_tensor(nb::handle object, Py_buffer& view, int flags) {
  const auto& tensor = nb::cast<const TensorObject&>(object);
  const Tensor handle = tensor.placed();
  const char* const format = format_of(handle.element());
  const std::span<const uint64_t> shape = handle.shape();
  if (format == nullptr) {
    throw nb::buffer_error("the buffer protocol has no format for the tensor's elements");
  }
  if (asks_for(flags, PyBUF_F_CONTIGUOUS) && shape.size() > 1) {
    throw nb::buffer_error("a tensor is row-major");
  }
  // NumPy tries this request before __array__, and would take a copy for the tensor's own memory.
  if (asks_for(flags, PyBUF_FORMAT) && !handle.range().buffer.fast_to_read()) {
    throw nb::buffer_error(
        "the host cannot read this tensor in place; numpy.asarray or bytes makes a copy");
  }
  auto held = std::make_unique<Export>(Export{host_bytes(tensor), {shape.begin(), shape.end()}});
  if (asks_for(flags, PyBUF_WRITABLE) && !held->bytes.writable) {
    throw nb::buffer_error("the tensor is read-only");
  }
  view = {};
  view.itemsize = (static_cast<uint32_t>(handle.element()) & 0xff) / 8;
  held->strides.resize(shape.size());
  view.len = view.itemsize;
  for (size_t axis = shape.size(); axis-- > 0;) {
    held->strides[axis] = view.len;
    // Only an empty tensor can overflow, and then the product is 0 in the end.
    (void)__builtin_mul_overflow(view.len, held->shape[axis], &view.len);
  }
  view.buf = held->bytes.handle ? held->bytes.handle.bytes().data() : held->bytes.copy.data();
  view.readonly = held->bytes.writable ? 0 : 1;
  view.format = asks_for(flags, PyBUF_FORMAT) ? const_cast<char*>(format) : nullptr;
  view.ndim = asks_for(flags, PyBUF_ND) ? static_cast<int>(shape.size()) : 1;
  view.shape = asks_for(flags, PyBUF_ND) ? held->shape.data() : nullptr;
  view.strides = asks_for(flags, PyBUF_STRIDES) ? held->strides.data() : nullptr;
  view.obj = object.inc_ref().ptr();
  view.internal = held.release();
}

int get_tensor_view(PyObject* object, Py_buffer* view, int flags) {
  try {
    export_tensor(object, *view, flags);
    return 0;
  } catch (nb::python_error& error) {
    // NumPy drops any error from here and calls __array__, so Ctrl-C is pressed again for that.
    if (error.matches(PyExc_KeyboardInterrupt)) {
      PyErr_SetInterrupt();
    }
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& exception) {
    PyErr_SetObject(PyExc_BufferError, to_text(exception.what()).ptr());
  }
  view->obj = nullptr;
  return -1;
}

void release_tensor_view(PyObject* /*object*/, Py_buffer* view) {
  delete static_cast<Export*>(view->internal);
}

void bind_tensor(nb::module_& module) {
  using DTypeLike = Typed<"numpy.typing.DTypeLike">;
  using Pair = Typed<"tuple[int, int]">;
  static const PyType_Slot slots[] = {
      {Py_bf_getbuffer, reinterpret_cast<void*>(get_tensor_view)},
      {Py_bf_releasebuffer, reinterpret_cast<void*>(release_tensor_view)},
      {}};
  const nb::class_<DonationObject> donation(module, "Donation", "What Tensor.donate gives.");
  nb::class_<TensorObject>(
      module, "Tensor", nb::type_slots(slots),
      nb::sig("class Tensor(halyard._tensor.ArrayMethods)"),
      "A dense array in a device's memory, with the operators and methods of a NumPy array. Those\n"
      "run on the host and give NumPy's arrays. numpy.asarray and from_dlpack read it, with no "
      "copy\n"
      "where the memory allows.")
      .def(
          "__init__",
          [](TensorObject* self, const RangeLike& memory, const DTypeLike& dtype,
             const std::vector<uint64_t>& shape) {
            Fence ready;
            const Range range = to_range(memory, ready);
            const auto* outer = nb::isinstance<TensorObject>(memory.object)
                                    ? &nb::cast<const TensorObject&>(memory.object)
                                    : nullptr;
            const Element element{nb::cast<uint32_t>(
                call_package("_arrays", "element_of", nb::make_tuple(dtype.object)))};
            TensorObject tensor(Tensor::wrap(range, element, shape, ready).value(),
                                /*writable=*/outer == nullptr || outer->writable);
            if (outer != nullptr) {
              tensor.possible_devices = outer->possible_devices;
              tensor.outside_uses().has_unknown_end = true;
            }
            new (self) TensorObject(std::move(tensor));
          },
          "memory"_a, "dtype"_a, "shape"_a,
          "A tensor over the start of the memory, whose offset is a multiple of 64.")
      .def_prop_ro(
          "shape", [](const TensorObject& self) -> Typed<"tuple[int, ...]"> {
            return {to_shape(self.typed().shape())};
          },
          "Its extents, outermost first.")
      .def_prop_ro(
          "dtype", [](nb::handle self) -> Typed<"numpy.dtype[typing.Any]"> {
            return {call_package("_arrays", "dtype_of", nb::make_tuple(self.attr("_element")))};
          },
          "NumPy's type for its elements. An integer with no sign of its own is signed.")
      .def_prop_ro(
          "device", [](const TensorObject& self) { return DeviceObject{device_of(self)}; },
          "The device whose memory holds it.")
      .def_prop_ro(
          "range", [](const TensorObject& self) { return RangeObject(self.lend_range()); },
          "Exactly its bytes. Work that you queue on them must wait for `fence`.")
      .def_prop_ro(
          "fence", [](const TensorObject& self) { return self.handle.ready(); },
          "Reached once its bytes are complete. Calls, reads and `to` wait for that themselves.")
      .def(
          "to",
          [](const TensorObject& self, const DeviceObject& device) {
            const auto copy = [&, source = self.handle] { return source.copy_to(device.device()); };
            return TensorObject(unlocked(copy).value(),
                                std::make_shared<std::vector<DeviceRef>>(1, device.open));
          },
          "device"_a, "Starts a copy to any device, and gives the copy without waiting for it.")
      .def(
          "donate",
          [](nb::pointer_and_handle<TensorObject> self) {
            return DonationObject{nb::borrow(self.h)};
          },
          "An input whose memory the call may reuse. Do not use the tensor after that call.")
      // For the package's own brief uses, which need not prevent a donation.
      .def_prop_ro("_range",
                   [](const TensorObject& self) { return RangeObject(self.placed().range()); })
      .def_prop_ro("_has_shape", [](const TensorObject& self) { return self.handle.has_shape(); })
      .def_prop_ro(
          "_element",
          [](const TensorObject& self) { return static_cast<uint32_t>(self.typed().element()); })
      .def_prop_ro("_gpu", [](const TensorObject& self) { return device_of(self)->cuda_ordinal; })
      .def_ro("_writable", &TensorObject::writable)
      .def("_host_bytes", host_bytes, "offset"_a = 0, "length"_a = nb::none())
      .def("_wait_until_ready",
           [](const TensorObject& self) {
             if (!self.ready().range().buffer.fast_to_read()) {
               self.outside_uses().has_unknown_end = true;
             }
           })
      .def("_copy", copy_tensor)
      .def("_make_writable", make_writable)
      .def(
          "__array__",
          [](nb::handle self, const DTypeLike& dtype,
             std::optional<bool> copy) -> Typed<"numpy.typing.NDArray[typing.Any]"> {
            return {call_package("_arrays", "to_numpy", nb::make_tuple(self, dtype.object, copy))};
          },
          "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack_device__",
           [](nb::handle self) -> Pair {
             return {call_package("_dlpack", "device_of", nb::make_tuple(self))};
           })
      .def(
          "__dlpack__",
          [](nb::handle self, nb::handle stream, const Pair& max_version, const Pair& device,
             std::optional<bool> copy) -> nb::any {
            return nb::borrow<nb::any>(call_package(
                "_dlpack", "to_capsule",
                nb::make_tuple(self, stream, max_version.object, device.object, copy)));
          },
          nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
          "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def(
          "__repr__", [](nb::handle self) -> Typed<"str"> {
            return {call_package("_arrays", "describe", nb::make_tuple(self))};
          });
}

}  // namespace

const Tensor& TensorObject::typed() const {
  if (!handle.has_shape()) {
    wait_for(handle.placed());
  }
  return handle;
}

const Tensor& TensorObject::placed() const {
  if (!open) {
    wait_for(handle.placed());
    open = keep_open(handle.device());
  }
  if (!handle.range().buffer) {
    // The tensor was donated, and this says so.
    handle.wait(std::chrono::seconds(0)).check();
  }
  return handle;
}

const Tensor& TensorObject::ready() const {
  if (const Fence complete = placed().ready(); !complete.empty()) {
    wait_for(complete);
  }
  // Another thread may have donated it meanwhile.
  return placed();
}

OutsideUses& TensorObject::outside_uses() const {
  if (!uses) {
    uses = std::make_shared<OutsideUses>();
  }
  return *uses;
}

Range TensorObject::lend_range() const {
  Range range = placed().range();
  outside_uses().has_unknown_end = true;
  return range;
}

void bind_arrays(nb::module_& module) { bind_tensor(module); }

}  // namespace halyard::python
