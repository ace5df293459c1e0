#include "host_array.hpp"

#include <array>

namespace halyard::python {
namespace {

struct Format {
  std::string_view letters;
  Element element;
};

// The first entry for an element is the one that is exported.
constexpr std::array<Format, 20> formats{{
    {"f", Element::f32},  {"d", Element::f64},  {"e", Element::f16},   {"b", Element::si8},
    {"h", Element::si16}, {"i", Element::si32}, {"l", Element::si64},  {"q", Element::si64},
    {"B", Element::ui8},  {"H", Element::ui16}, {"I", Element::ui32},  {"L", Element::ui64},
    {"Q", Element::ui64}, {"?", Element::i1},   {"Zf", Element::cf64}, {"Zd", Element::cf128},
    {"b", Element::i8},   {"h", Element::i16},  {"i", Element::i32},   {"l", Element::i64},
}};
static_assert(sizeof(long) == 8);

// Why a tensor should not lie in the array's memory, or null.
const char* obstacle_to_sharing(const HostArray& array) {
  if (!array.writable()) {
    return "it is read-only";
  }
  if (reinterpret_cast<uintptr_t>(array.bytes().data()) % 64 != 0) {
    return "its address is not a multiple of 64, as that of halyard.aligned_empty() is";
  }
  // Kernels for a GPU touch whole words.
  return array.bytes().size() % 4 != 0 ? "its size is not a multiple of 4 bytes" : nullptr;
}

}  // namespace

const char* format_of(Element element) {
  const auto* const found = std::ranges::find(formats, element, &Format::element);
  return found == formats.end() ? nullptr : found->letters.data();
}

HostArray::HostArray(nb::handle array, Use use) {
  if (!view_directly(array)) {
    const nb::object dense =
        call_package("_arrays", "densify", nb::make_tuple(array, use != Use::read));
    if (PyObject_GetBuffer(nb::object(dense[0]).ptr(), &view_.buffer, PyBUF_ND) != 0) {
      throw nb::python_error();
    }
    if (!dense[1].is_none()) {
      element_ = Element{nb::cast<uint32_t>(dense[1])};
    }
  }
  if (use == Use::write_in_place && !writable()) {
    refuse("the array is read-only");
  }
}

bool HostArray::view_directly(nb::handle array) {
  if (PyObject_GetBuffer(array.ptr(), &view_.buffer, PyBUF_ND | PyBUF_FORMAT) != 0) {
    PyErr_Clear();
    return false;
  }
  const std::string_view letters = view_.buffer.format != nullptr ? view_.buffer.format : "B";
  const auto* const found = std::ranges::find(formats, letters, &Format::letters);
  if (found == formats.end() || PyBuffer_IsContiguous(&view_.buffer, 'C') == 0) {
    PyBuffer_Release(&view_.buffer);
    return false;
  }
  element_ = found->element;
  return true;
}

Result<Tensor> to_tensor(const Device& device, std::unique_ptr<HostArray>& array, Sharing sharing) {
  if (!array->element()) {
    return Status(Code::invalid_argument, "no tensor has the array's dtype");
  }
  const Element element = *array->element();
  const std::vector<uint64_t> shape = array->shape();
  const std::span<std::byte> bytes = array->bytes();
  const char* const obstacle = obstacle_to_sharing(*array);
  if (sharing == Sharing::always && obstacle != nullptr) {
    return Status(Code::invalid_argument, obstacle).with_context("sharing the array's memory");
  }
  // A discrete device would fetch shared memory over its bus for every kernel.
  const bool worthwhile = obstacle == nullptr && device.info().kind != DeviceKind::discrete;
  std::shared_ptr<Held> owner;
  if (sharing == Sharing::always || (sharing == Sharing::if_possible && worthwhile)) {
    owner = share(std::move(array));
    const Result<Buffer> imported = device.import_host_memory(bytes, owner);
    if (imported.ok()) {
      return Tensor::wrap(*imported, element, shape);
    }
    if (sharing == Sharing::always) {
      return imported.status().with_context("sharing the array's memory");
    }
  }
  return Tensor::upload(device, element, shape, bytes);
}

nb::object adopt_gpu_array(const DeviceObject& device, nb::handle array, Sharing sharing) {
  // The buffer protocol is no sign of host memory: CuPy's and JAX's arrays have it, and refuse it.
  if (!device.open->cuda_ordinal) {
    return nb::none();
  }
  return call_package(
      "_dlpack", "adopt_gpu_array",
      nb::make_tuple(device, array, sharing == Sharing::never, sharing == Sharing::always));
}

}  // namespace halyard::python
