// Tensors, and the two protocols through which other libraries see them.
#include <nanobind/ndarray.h>

#include "host_array.hpp"

namespace halyard::python {
namespace {

MappingObject host_bytes(const TensorObject& tensor) {
  const Range& range = tensor.handle.range();
  MappingObject bytes{tensor.keeper};
  if (range.buffer.fast_to_read() && range.length > 0) {
    const MapAccess access = tensor.writable ? MapAccess::read_write : MapAccess::read;
    bytes.handle = range.buffer.map(access, range.offset, range.length).value();
    bytes.writable = tensor.writable;
  } else {
    // Some consumers take a null pointer for an error, even with nothing to read.
    bytes.copy.reserve(std::max<uint64_t>(range.length, 1));
    bytes.copy.resize(range.length);
    unlocked([&] { return range.buffer.read(bytes.copy, range.offset); }).check();
  }
  return bytes;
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
  const char* const format = format_of(tensor.handle.element());
  const std::span<const uint64_t> shape = tensor.handle.shape();
  if (format == nullptr) {
    throw nb::buffer_error("the buffer protocol has no format for the tensor's elements");
  }
  if (asks_for(flags, PyBUF_F_CONTIGUOUS) && shape.size() > 1) {
    throw nb::buffer_error("a tensor is row-major");
  }
  auto held = std::make_unique<Export>(Export{host_bytes(tensor), {shape.begin(), shape.end()}});
  if (asks_for(flags, PyBUF_WRITABLE) && !held->bytes.writable) {
    throw nb::buffer_error("the tensor is read-only");
  }
  view = {};
  view.itemsize = (static_cast<uint32_t>(tensor.handle.element()) & 0xff) / 8;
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
  } catch (const std::exception& exception) {
    view->obj = nullptr;
    PyErr_SetObject(PyExc_BufferError, to_text(exception.what()).ptr());
    return -1;
  }
}

void release_tensor_view(PyObject* /*object*/, Py_buffer* view) {
  delete static_cast<Export*>(view->internal);
}

// Without these, every tensor would be true, and int() would read its bytes as text.
template <TypeName type>
Typed<type> to_scalar(nb::handle tensor) {
  return {call_package("_arrays", "to_scalar", nb::make_tuple(tensor, nb::str(type.text)))};
}

void bind_tensor(nb::module_& module) {
  using DTypeLike = Typed<"numpy.typing.DTypeLike">;
  using Pair = Typed<"tuple[int, int]">;
  static const PyType_Slot slots[] = {
      {Py_bf_getbuffer, reinterpret_cast<void*>(get_tensor_view)},
      {Py_bf_releasebuffer, reinterpret_cast<void*>(release_tensor_view)},
      {}};
  nb::class_<TensorObject>(
      module, "Tensor", nb::type_slots(slots),
      "A dense array in a device's memory. numpy.asarray and from_dlpack read it, with no copy\n"
      "where the memory allows.")
      .def(
          "__init__",
          [](TensorObject* self, const RangeLike& memory, const DTypeLike& dtype,
             const std::vector<uint64_t>& shape) {
            const Range range = to_range(memory);
            const Element element{nb::cast<uint32_t>(
                call_package("_arrays", "element_of", nb::make_tuple(dtype.object)))};
            const bool writable = !nb::isinstance<TensorObject>(memory.object) ||
                                  nb::cast<const TensorObject&>(memory.object).writable;
            new (self) TensorObject{keeper_of(memory.object),
                                    Tensor::wrap(range, element, shape).value(), writable};
          },
          "memory"_a, "dtype"_a, "shape"_a,
          "A tensor over the start of the memory, whose offset is a multiple of 64.")
      .def_prop_ro(
          "shape", [](const TensorObject& self) -> Typed<"tuple[int, ...]"> {
            return {to_shape(self.handle.shape())};
          },
          "Its extents, outermost first.")
      .def_prop_ro(
          "dtype", [](nb::handle self) -> Typed<"numpy.dtype[typing.Any]"> {
            return {call_package("_arrays", "dtype_of", nb::make_tuple(self.attr("_element")))};
          },
          "NumPy's type for its elements. An integer with no sign of its own is signed.")
      .def_prop_ro(
          "range",
          [](const TensorObject& self) { return RangeObject{self.keeper, self.handle.range()}; },
          "Exactly its bytes.")
      .def_prop_ro(
          "_element",
          [](const TensorObject& self) { return static_cast<uint32_t>(self.handle.element()); })
      .def_prop_ro("_gpu", [](const TensorObject& self) { return self.keeper->gpu; })
      .def_ro("_writable", &TensorObject::writable)
      .def("_host_bytes", host_bytes)
      .def(
          "__array__",
          [](nb::handle self, const DTypeLike& dtype,
             std::optional<bool> copy) -> Typed<"numpy.typing.NDArray[typing.Any]"> {
            return {call_package("_arrays", "to_numpy", nb::make_tuple(self, dtype.object, copy))};
          },
          "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__bool__", to_scalar<"bool">)
      .def("__int__", to_scalar<"int">)
      .def("__float__", to_scalar<"float">)
      .def("__dlpack_device__",
           [](nb::handle self) -> Pair {
             return {call_package("_dlpack", "device_of", nb::make_tuple(self))};
           })
      .def(
          "__dlpack__",
          [](nb::handle self, nb::handle /*stream*/, const Pair& max_version, const Pair& device,
             std::optional<bool> copy) -> nb::any {
            return nb::borrow<nb::any>(
                call_package("_dlpack", "to_capsule",
                             nb::make_tuple(self, max_version.object, device.object, copy)));
          },
          nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
          "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def(
          "__repr__", [](nb::handle self) -> Typed<"str"> {
            return {call_package("_arrays", "describe", nb::make_tuple(self))};
          });
}

// Another library's array. Its deleter runs once, with the last copy of the handle.
struct ForeignArray {
  nb::ndarray<nb::ro> array;
  bool writable = false;
};

ForeignArray take_capsule(nb::handle capsule) {
  if (nb::ndarray<> array; nb::try_cast(capsule, array, false)) {
    return {nb::ndarray<nb::ro>(array), true};
  }
  ForeignArray foreign;
  if (!nb::try_cast(capsule, foreign.array, false)) {
    wrong_type(capsule, "an unused DLPack capsule");
  }
  return foreign;
}

template <class... Traits>
nb::object describe_memory(uintptr_t address, const std::vector<size_t>& shape,
                           nb::dlpack::dtype dtype, std::optional<int> gpu, nb::handle owner) {
  const int device = gpu ? nb::device::cuda::value : nb::device::cpu::value;
  return nb::ndarray<nb::array_api, Traits...>(reinterpret_cast<void*>(address), shape.size(),
                                               shape.data(), owner, nullptr, dtype, device,
                                               gpu.value_or(0))
      .cast(nb::rv_policy::reference);
}

void bind_dlpack(nb::module_& module) {
  using Extents = std::vector<int64_t>;
  nb::class_<ForeignArray>(module, "ForeignArray", "What a DLPack capsule held.")
      .def(
          "__init__",
          [](ForeignArray* self, nb::handle capsule) {
            new (self) ForeignArray(take_capsule(capsule));
          },
          "capsule"_a)
      .def_ro("writable", &ForeignArray::writable)
      .def_prop_ro("device_type", [](const ForeignArray& self) { return self.array.device_type(); })
      .def_prop_ro(
          "address",
          [](const ForeignArray& self) { return reinterpret_cast<uintptr_t>(self.array.data()); })
      .def_prop_ro("shape",
                   [](const ForeignArray& self) {
                     return Extents(self.array.shape_ptr(),
                                    self.array.shape_ptr() + self.array.ndim());
                   })
      .def_prop_ro("strides",
                   [](const ForeignArray& self) {
                     return Extents(self.array.stride_ptr(),
                                    self.array.stride_ptr() + self.array.ndim());
                   })
      .def_prop_ro(
          "dtype", [](const ForeignArray& self) -> Typed<"tuple[int, int, int]"> {
            const nb::dlpack::dtype type = self.array.dtype();
            return {nb::make_tuple(type.code, type.bits, type.lanes)};
          });

  module.def(
      "dlpack_producer",
      [](uintptr_t address, const std::vector<size_t>& shape, uint8_t code, uint8_t bits,
         std::optional<int> gpu, bool writable, nb::handle owner) {
        const auto describe = writable ? describe_memory<> : describe_memory<nb::ro>;
        return nb::borrow<nb::any>(describe(address, shape, {code, bits, 1}, gpu, owner));
      },
      "address"_a, "shape"_a, "code"_a, "bits"_a, "gpu"_a.none(), "writable"_a, "owner"_a,
      "An object whose __dlpack__ gives this memory, and keeps its owner.");
}

}  // namespace

void bind_arrays(nb::module_& module) {
  bind_tensor(module);
  bind_dlpack(module);
}

}  // namespace halyard::python
