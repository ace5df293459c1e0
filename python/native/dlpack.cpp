// DLPack's capsules in both directions. _dlpack.py decides what goes into them.
#include <nanobind/ndarray.h>

#include "halyard/interop.hpp"
#include "objects.hpp"

namespace halyard::python {
namespace {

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

// The start of DLManagedTensorVersioned. nanobind sets no flag but the one for read-only memory.
struct VersionedHeader {
  static constexpr uint64_t is_copied = 2;

  std::array<uint32_t, 2> version;
  void* manager;
  void (*deleter)(VersionedHeader*);
  uint64_t flags;
};

void mark_copied(nb::handle capsule) {
  const char* const name = "dltensor_versioned";
  if (PyCapsule_IsValid(capsule.ptr(), name) != 0) {
    static_cast<VersionedHeader*>(PyCapsule_GetPointer(capsule.ptr(), name))->flags |=
        VersionedHeader::is_copied;
  }
}

// Owns a buffer that a consumer uses on a CUDA stream. The consumer lets go when its array dies,
// whether or not its kernels have run, so the buffer is kept until the stream has passed that
// point.
class StreamExport {
 public:
  StreamExport(BufferObject buffer, uint64_t stream)
      : buffer_(std::move(buffer)), stream_(stream) {}
  StreamExport(const StreamExport&) = delete;
  StreamExport& operator=(const StreamExport&) = delete;
  ~StreamExport() {
    if (!unlocked([this] { return release_after_stream(); })) {
      buffer_.open->exported_buffers.push_back(buffer_.handle);
    }
  }

 private:
  // False if the stream cannot be followed, as while it is captured into a graph that may run
  // later.
  bool release_after_stream() const {
    try {
      const Result<Fence> passed = import_sync(buffer_.open->device, "CUstream", stream_);
      if (passed.ok()) {
        passed->on_done([buffer = buffer_.handle](const Status& /*outcome*/) {});
      }
      return passed.ok();
    } catch (const std::exception&) {
      return false;
    }
  }

  BufferObject buffer_;
  uint64_t stream_;
};

}  // namespace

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
  module.def("mark_copied", mark_copied, "capsule"_a,
             "Sets DLPack's flag for a copy, if the capsule is of a version that has flags.");
  nb::class_<StreamExport>(module, "StreamExport",
                           "Keeps a buffer until a CUDA stream has passed this object's death.")
      .def(nb::init<BufferObject, uint64_t>(), "buffer"_a, "stream"_a);
}

}  // namespace halyard::python
