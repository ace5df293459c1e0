// A Python array as dense bytes in the host's order.
#pragma once

#include "objects.hpp"

namespace halyard::python {

// The letters of the buffer protocol for an element, or null if it has none.
const char* format_of(Element element);

// It needs the GIL to be made and destroyed, but not to be read.
class HostArray final : public Held {
 public:
  enum class Use { read, read_in_place, write_in_place };

  explicit HostArray(nb::handle array, Use use = Use::read);

  std::span<std::byte> bytes() const {
    return {static_cast<std::byte*>(view_.buffer.buf), static_cast<size_t>(view_.buffer.len)};
  }
  std::vector<uint64_t> shape() const {
    return {view_.buffer.shape, view_.buffer.shape + view_.buffer.ndim};
  }
  // Empty for a type that only makes sense as bytes, such as a record.
  std::optional<Element> element() const { return element_; }
  bool writable() const { return view_.buffer.readonly == 0; }

 private:
  struct View {
    ~View() { PyBuffer_Release(&buffer); }

    Py_buffer buffer{};
  };

  bool view_directly(nb::handle array);

  View view_;
  std::optional<Element> element_;
};

enum class Sharing { never, if_possible, always };

// It needs no GIL. A tensor that shares the array's memory takes the array.
Result<Tensor> to_tensor(const Device& device, std::unique_ptr<HostArray>& array, Sharing sharing);

// The tensor over an array that is in this device's own memory, or else None.
nb::object adopt_gpu_array(const DeviceObject& device, nb::handle array, Sharing sharing);

}  // namespace halyard::python
