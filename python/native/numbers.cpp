#include "numbers.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstring>

#include "host_array.hpp"

namespace halyard::python {

nb::object to_plain_number(nb::handle given) {
  if (PyLong_Check(given.ptr()) || PyFloat_Check(given.ptr())) {
    return nb::borrow(given);
  }
  // Every array has __index__, and most refuse it.
  if (PyIndex_Check(given.ptr()) != 0) {
    if (PyObject* const index = PyNumber_Index(given.ptr())) {
      return nb::steal(index);
    }
    PyErr_Clear();
  }
  return call_package("_numbers", "to_number", nb::make_tuple(given));
}

uint32_t to_word(nb::handle number, char type) {
  const nb::object plain = to_plain_number(number);
  if (plain.is_none()) {
    wrong_type(number, "an int or a float");
  }
  const bool is_float = PyFloat_Check(plain.ptr());
  if (is_float && type == 'i') {
    refuse(
        fmt::format("it is an integer, but got the float {}; give an int, or for a float's bits "
                    "numpy.float32(x).view(numpy.uint32)",
                    nb::str(plain).c_str()));
  }
  if (is_float || type == 'f') {
    double real = 0;
    if (nb::try_cast(plain, real) && std::isinf(static_cast<float>(real)) == std::isinf(real)) {
      return Constant(static_cast<float>(real)).bits;
    }
  } else if (int64_t integer = 0;
             nb::try_cast(plain, integer) && integer >= INT32_MIN && integer <= UINT32_MAX) {
    return static_cast<uint32_t>(integer);
  }
  refuse(fmt::format("{} does not fit in 32 bits", nb::str(plain).c_str()));
}

std::vector<Constant> to_constants(const Kernel& kernel, const Numbers& given) {
  const std::string_view types = kernel.constant_types();
  std::vector<Constant> constants;
  for (const nb::handle each : given.object) {
    const size_t index = constants.size();
    try {
      constants.emplace_back(to_word(each, index < types.size() ? types[index] : '?'));
    } catch (const Exception& exception) {
      throw Exception(exception.status().with_context(
          fmt::format("constant {} of the kernel '{}'", index, kernel.name())));
    }
  }
  return constants;
}

Pattern to_pattern(const RangeLike& target, const PatternLike& given) {
  const nb::object value =
      nb::isinstance<TensorObject>(target.object)
          ? call_package("_numbers", "pattern_for", nb::make_tuple(target.object, given.object))
          : given.object;
  if (PyObject_CheckBuffer(value.ptr()) == 0) {
    return to_word(value, '?');
  }
  const HostArray array(value);
  const size_t size = array.bytes().size();
  // NumPy's default scalars stand for Python's own numbers.
  if (size == 8 && array.shape().empty()) {
    return to_word(value, '?');
  }
  if (size != 1 && size != 2 && size != 4) {
    refuse("a pattern has 1, 2 or 4 bytes, not " + std::to_string(size));
  }
  Pattern pattern = 0U;
  pattern.size = static_cast<uint32_t>(size);
  std::memcpy(pattern.bytes.data(), array.bytes().data(), size);
  return pattern;
}

}  // namespace halyard::python
