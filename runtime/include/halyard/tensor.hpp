// The arrays that compiled programs take and give. Link Halyard::runtime.
#pragma once

#include <complex>

#include "halyard/device.hpp"

namespace halyard {

namespace detail {

struct RuntimeAccess;
struct TensorState;

}  // namespace detail

// The numbers are the compiler's: a kind in the top byte, and a count of bits in the lowest. A
// type with no name here passes through as its number. Elements of 2 or 4 bits are packed, and
// other odd widths round up to a power of two bytes: an i3 takes 1, and an i48 takes 8.
enum class Element : uint32_t {
  i8 = 0x10000008,  // i8 to i64 have no sign of their own
  i16 = 0x10000010,
  i32 = 0x10000020,
  i64 = 0x10000040,
  si8 = 0x11000008,
  si16 = 0x11000010,
  si32 = 0x11000020,
  si64 = 0x11000040,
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

// A dense, row-major array in a device's buffer. Its type and place never change.
class HALYARD_API Tensor : public detail::Handle<const detail::TensorState> {
 public:
  // A new buffer that holds a copy of the elements.
  static Result<Tensor> upload(const Device& device, Element element, List<uint64_t> shape,
                               std::span<const std::byte> bytes);
  template <class T>
  static Result<Tensor> upload(const Device& device, List<uint64_t> shape, List<T> elements) {
    return upload(device, element_of<T>(), shape, std::as_bytes(std::span<const T>(elements)));
  }
  // The start of the range, with no copy. It is refused unless its offset, and the address of
  // any imported memory, are multiples of 64, as compiled kernels need.
  static Result<Tensor> wrap(const Range& range, Element element, List<uint64_t> shape);

  Element element() const;
  std::span<const uint64_t> shape() const;
  // Exactly its bytes.
  const Range& range() const;

  // Copies all of it to the host. The element must be its own, but for an integer's sign.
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
