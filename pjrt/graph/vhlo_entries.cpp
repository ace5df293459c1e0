#include "graph/vhlo_entries.hpp"

#include <cstring>

namespace halyard::pjrt {
namespace {

enum VhloTypeCode { vhlo_complex = 1, vhlo_ranked_tensor = 20, vhlo_token = 22 };
enum VhloAttributeCode { vhlo_dictionary = 6, vhlo_integer = 9, vhlo_tensor = 15 };

Cursor open_entry(const EncodedEntry& entry) {
  if (entry.dialect != "vhlo") {
    fail(Code::unsupported, "the program uses a type or an attribute from outside StableHLO");
  }
  return entry.bytes;
}

}  // namespace

const Scalar* VhloEntries::scalar(size_t type) const {
  Cursor cursor = open_entry(code_.types.at(type));
  const uint64_t code = cursor.number();
  if (code != vhlo_complex) {
    return scalar_of_vhlo(code);
  }
  const Scalar* part = scalar_of_vhlo(open_entry(code_.types.at(cursor.number())).number());
  return scalar_named(part->bits == 64 ? "complex<f64>" : "complex<f32>");
}

ArrayType VhloEntries::array_type(size_t type) const {
  Cursor cursor = open_entry(code_.types.at(type));
  const uint64_t code = cursor.number();
  if (code == vhlo_token) {
    return {scalar_named("i1"), {0}};
  }
  if (code != vhlo_ranked_tensor) {
    fail(Code::unsupported, "Halyard takes only arrays of fixed shape, and no tuples or buffers");
  }
  Integers shape(cursor.count());
  for (int64_t& extent : shape) {
    extent = cursor.signed_number();
  }
  return checked_type(scalar(cursor.number()), std::move(shape));
}

// The builtin dialect's strings have the same form.
std::string_view VhloEntries::text(size_t attribute) const {
  Cursor cursor = code_.attributes.at(attribute).bytes;
  cursor.number();
  return code_.strings.at(cursor.number());
}

DenseElements VhloEntries::elements(size_t attribute) const {
  Cursor cursor = open_entry(code_.attributes.at(attribute));
  cursor.number();
  DenseElements dense{array_type(cursor.number())};
  const std::span stored = cursor.blob();
  const Scalar& element = *dense.type.scalar;
  const size_t count = dense.type.count();
  // Booleans are stored as bits, and a splat of them as a byte of equal bits.
  const bool is_packed = element.category == Category::boolean && stored.size() == (count + 7) / 8;
  dense.is_splat = !is_packed && stored.size() == element.size();
  const size_t length = dense.is_splat ? element.size() : dense.type.length();
  if (!is_packed && stored.size() != length) {
    fail(Code::invalid_argument, "a constant of {} has {} bytes", dense.type.text(), stored.size());
  }
  dense.bytes = allocate_bytes(length);
  std::byte* const bytes = dense.bytes.get();
  if (element.category == Category::boolean) {
    for (size_t i = 0; i < length; ++i) {
      bytes[i] = (is_packed ? stored[i / 8] >> (i % 8) : stored[i]) & std::byte{1};
    }
  } else {
    std::memcpy(bytes, stored.data(), length);
    extend_small_integers(element, bytes, length);
  }
  return dense;
}

Integers VhloEntries::integers(size_t attribute) const {
  Cursor cursor = open_entry(code_.attributes.at(attribute));
  const uint64_t code = cursor.number();
  if (code == vhlo_integer) {
    cursor.number();  // its type, which is wider than a byte
    return {cursor.signed_number()};
  }
  if (code != vhlo_tensor) {
    return {static_cast<int64_t>(cursor.number())};
  }
  const DenseElements dense = elements(attribute);
  const size_t size = std::min(dense.type.scalar->size(), sizeof(int64_t));
  Integers values(dense.type.count());
  for (size_t i = 0; i < values.size(); ++i) {
    std::memcpy(&values[i], dense.bytes.get() + (dense.is_splat ? 0 : i * size), size);
  }
  return values;
}

std::vector<size_t> VhloEntries::items(size_t attribute) const {
  Cursor cursor = open_entry(code_.attributes.at(attribute));
  const size_t per_item = cursor.number() == vhlo_dictionary ? 2 : 1;
  std::vector<size_t> items(cursor.count() * per_item);
  for (size_t& item : items) {
    item = cursor.number();
  }
  return items;
}

}  // namespace halyard::pjrt
