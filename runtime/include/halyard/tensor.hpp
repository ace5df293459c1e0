// The arrays that compiled programs take and give. Link Halyard::runtime.
#pragma once

#include <complex>

#include "halyard/device.hpp"

namespace halyard {

namespace detail {

struct RuntimeAccess;
struct TensorState;

}  // namespace detail

// The type of a tensor's elements. Each number is the compiler's, with a kind in the top byte and a
// count of bits in the lowest. A type with no name here passes through as its number. Elements of 2
// or 4 bits are packed, and other odd widths round up to a power of two bytes: an i3 takes 1, and
// an i48 takes 8.
enum class Element : uint32_t {
  i4 = 0x10000004,  // i4 to i64 have no sign of their own
  i8 = 0x10000008,
  i16 = 0x10000010,
  i32 = 0x10000020,
  i64 = 0x10000040,
  si4 = 0x11000004,
  si8 = 0x11000008,
  si16 = 0x11000010,
  si32 = 0x11000020,
  si64 = 0x11000040,
  ui4 = 0x12000004,
  ui8 = 0x12000008,
  ui16 = 0x12000010,
  ui32 = 0x12000020,
  ui64 = 0x12000040,
  i1 = 0x13000008,  // a byte each
  f16 = 0x21000010,
  f32 = 0x21000020,
  f64 = 0x21000040,
  bf16 = 0x22000010,
  cf64 = 0x23000040,
  cf128 = 0x23000080,
  f8e5m2 = 0x24000008,
  f8e4m3fn = 0x25000008,
  f8e5m2fnuz = 0x26000008,
  f8e4m3fnuz = 0x27000008,
  f8e8m0fnu = 0x28000008,
};

template <class T>
consteval Element element_of() {
  constexpr uint32_t bits = 8 * sizeof(T);
  if constexpr (std::is_same_v<T, bool>) {
    return Element::i1;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<Element>((std::is_signed_v<T> ? 0x11000000 : 0x12000000) | bits);
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return bits == 32 ? Element::f32 : Element::f64;
  } else {
    static_assert(std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>,
                  "no element type stands for T: pass an Element and bytes");
    return bits == 64 ? Element::cf64 : Element::cf128;
  }
}

// A dense, row-major array in a device's buffer. Its type and its place never change.
//
// A tensor may carry a fence, `ready`, before which its bytes are not complete. Calls, `read` and
// `copy_to` wait for that fence, and fail if it fails. Work that you queue on `range` yourself must
// wait for it too.
//
// A tensor from Call::tensor can exist before its function has run. Such a tensor has no buffer
// until the function returns, and is "placed" from then on.
class HALYARD_API Tensor : public detail::Handle<const detail::TensorState> {
 public:
  // Makes a tensor in a new buffer that holds a copy of the elements.
  static Result<Tensor> upload(const Device& device, Element element, List<uint64_t> shape,
                               std::span<const std::byte> bytes);
  template <class T>
  static Result<Tensor> upload(const Device& device, List<uint64_t> shape, List<T> elements) {
    return upload(device, element_of<T>(), shape, std::as_bytes(std::span<const T>(elements)));
  }
  // Makes a tensor over the start of the range, with no copy. The range's offset, and the address
  // of any imported memory, must be multiples of 64, as compiled kernels need. The bytes count as
  // complete once `ready` is reached.
  static Result<Tensor> wrap(const Range& range, Element element, List<uint64_t> shape,
                             const Fence& ready = {});

  // These three wait until the tensor is placed, unless the compiled code settles the answer, as it
  // does for a static shape. If the tensor's call fails first, an unsettled answer is empty.
  Element element() const;
  std::span<const uint64_t> shape() const;
  Device device() const;
  // Exactly the tensor's bytes. This waits until the tensor is placed, but not until it is ready.
  // The range has no buffer if the tensor was donated, or if its call failed before placing it.
  const Range& range() const;

  // Reached once the bytes are complete. The fence is empty for a tensor that was never pending.
  Fence ready() const;
  // Reached once the tensor is placed, so that none of the accessors above can block.
  Fence placed() const;
  // Whether the shape and the element are known yet.
  bool has_shape() const;
  // Waits until the bytes are complete. It fails if `ready` does, or if the tensor was donated.
  Status wait(Deadline deadline = {}) const;
  // Whether the tensor was given to a call with Value::donate. Using it again is an error.
  bool is_donated() const;

  // Starts a copy into a new buffer of any device, and does not wait. The copy carries a fence.
  Result<Tensor> copy_to(const Device& device) const;

  // Waits until the tensor is ready, and copies all of it to the host. `wanted` must be the
  // tensor's own element type, though an integer's sign may differ.
  Status read(Element wanted, std::span<std::byte> target) const;
  template <class T>
    requires(!std::is_same_v<T, bool>)
  Result<std::vector<T>> read() const try {
    std::vector<T> elements(range().length / sizeof(T));
    HALYARD_TRY(read(element_of<T>(), std::as_writable_bytes(std::span(elements))));
    return elements;
  } catch (const std::bad_alloc&) {
    return Status::out_of_host_memory();
  }
};

}  // namespace halyard
