#include "numbers.hpp"

#include <fmt/format.h>

#include <algorithm>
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

namespace {

bool is_wide_letter(char type) { return type == 'F' || type == 'I'; }

// Refuses what is no number, and a float if the letter `type` stands for an integer.
nb::object plain_number_for(nb::handle number, char type) {
  nb::object plain = to_plain_number(number);
  if (plain.is_none()) {
    wrong_type(number, "an int or a float");
  }
  if (PyFloat_Check(plain.ptr()) && (type == 'i' || type == 'I')) {
    refuse(
        fmt::format("it is an integer, but got the float {0}; give an int, or for a float's bits "
                    "numpy.float{1}(x).view(numpy.uint{1})",
                    nb::str(plain).c_str(), type == 'I' ? 64 : 32));
  }
  return plain;
}

Constant to_wide_constant(nb::handle number, char type) {
  const nb::object plain = plain_number_for(number, type);
  if (type == 'F') {
    if (double real = 0; nb::try_cast(plain, real)) {
      return real;
    }
  } else if (int64_t integer = 0; nb::try_cast(plain, integer)) {
    return integer;
  } else if (uint64_t large = 0; nb::try_cast(plain, large)) {
    return large;
  }
  refuse(fmt::format("{} does not fit in 64 bits", nb::str(plain).c_str()));
}

Constant constant_of_bytes(const nb::bytes& bytes, char type) {
  const bool fits = bytes.size() == 8 ? type == '?' || is_wide_letter(type)
                                      : bytes.size() == 4 && !is_wide_letter(type);
  if (!fits) {
    const char* const known = is_wide_letter(type) ? "8" : "4";
    refuse(fmt::format("it takes {} bytes, not {}", type == '?' ? "4 or 8" : known, bytes.size()));
  }
  uint64_t bits = 0;
  std::memcpy(&bits, bytes.c_str(), bytes.size());
  return bytes.size() == 8 ? Constant(bits) : Constant(static_cast<uint32_t>(bits));
}

// The letter for a constant that is given as one word of 32 bits, whatever its type.
char letter_of_word(std::string_view types, size_t word) {
  const bool is_half = is_wide_letter(types[word]) || (word > 0 && is_wide_letter(types[word - 1]));
  return is_half ? 'i' : types[word];
}

}  // namespace

uint32_t to_word(nb::handle number, char type) {
  const nb::object plain = plain_number_for(number, type);
  const bool is_float = PyFloat_Check(plain.ptr());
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

Constant to_constant(nb::handle given, char type) {
  if (PyBytes_Check(given.ptr())) {
    return constant_of_bytes(nb::borrow<nb::bytes>(given), type);
  }
  if (type == 'h') {
    const nb::object plain = plain_number_for(given, type);
    return to_word(call_package("_numbers", "half_bits", nb::make_tuple(plain)), 'i');
  }
  return is_wide_letter(type) ? to_wide_constant(given, type) : Constant(to_word(given, type));
}

std::vector<Constant> to_constants(const Kernel& kernel, const Numbers& given) {
  const std::string_view types = kernel.constant_types();
  // With one number for every word, two integers are the halves of each 64-bit constant.
  const bool has_wide = types.find('-') != std::string_view::npos;
  const nb::object numbers = has_wide ? nb::object(nb::tuple(given.object)) : given.object;
  const bool as_words = has_wide && nb::len(numbers) == kernel.constant_count();
  std::vector<Constant> constants;
  size_t word = 0;
  for (const nb::handle each : numbers) {
    char type = '?';
    if (word < types.size()) {
      word += !as_words && types[word] == '-' ? 1 : 0;
      type = as_words ? letter_of_word(types, word) : types[std::min(word, types.size() - 1)];
    }
    try {
      constants.push_back(to_constant(each, type));
    } catch (const Exception& exception) {
      throw Exception(exception.status().with_context(
          fmt::format("constant {} of the kernel '{}'", constants.size(), kernel.name())));
    }
    word += constants.back().size == 8 ? word % 2 + 2 : 1;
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
  if (size != 1 && size != 2 && size != 4 && size != 8) {
    refuse("a pattern has 1, 2, 4 or 8 bytes, not " + std::to_string(size));
  }
  Pattern pattern = 0U;
  pattern.size = static_cast<uint32_t>(size);
  std::memcpy(pattern.bytes.data(), array.bytes().data(), size);
  return pattern;
}

}  // namespace halyard::python
