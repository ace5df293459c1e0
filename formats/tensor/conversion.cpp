#include "formats/tensor/conversion.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "support/text.hpp"

namespace halyard::formats {
namespace {

struct KindNumber {
  ElementKind kind;
  uint32_t number;
};

constexpr std::array<KindNumber, 13> kind_numbers{{
    {ElementKind::opaque, 0x00},
    {ElementKind::integer, 0x10},
    {ElementKind::signed_integer, 0x11},
    {ElementKind::unsigned_integer, 0x12},
    {ElementKind::boolean, 0x13},
    {ElementKind::ieee_float, 0x21},
    {ElementKind::brain_float, 0x22},
    {ElementKind::complex, 0x23},
    {ElementKind::f8e5m2, 0x24},
    {ElementKind::f8e4m3fn, 0x25},
    {ElementKind::f8e5m2fnuz, 0x26},
    {ElementKind::f8e4m3fnuz, 0x27},
    {ElementKind::f8e8m0fnu, 0x28},
}};

std::optional<ElementType> stored_type(Element element) {
  const auto* const entry =
      std::ranges::find(kind_numbers, kind_number_of(element), &KindNumber::number);
  if (entry == kind_numbers.end()) {
    return std::nullopt;
  }
  const auto type = ElementType::of_width(entry->kind, bits_of(element));
  return type.exists() ? std::optional(type) : std::nullopt;
}

}  // namespace

std::string element_name(Element element) {
  if (const auto type = stored_type(element)) {
    return type->name();
  }
  return is_integer(element) ? fmt::format("i{}", bits_of(element))
                             : fmt::format("<{:#010x}>", static_cast<uint32_t>(element));
}

std::string type_name(Element element, std::span<const uint64_t> shape) {
  std::string text;
  for (const uint64_t extent : shape) {
    text += fmt::format("{}x", extent);
  }
  return text + element_name(element);
}

Result<Tensor> to_stored(const halyard::Tensor& tensor) {
  const auto element = stored_type(tensor.element());
  if (!element) {
    return Status(Code::unsupported,
                  fmt::format("{} has elements that cannot be printed, saved or compared",
                              type_name(tensor.element(), tensor.shape())));
  }
  HALYARD_ASSIGN(auto type,
                 TensorType::create(*element, {tensor.shape().begin(), tensor.shape().end()}));
  return Tensor{std::move(type), tensor.range().buffer, tensor.range().offset};
}

Result<Tensor> to_stored_bytes(const Range& range) {
  HALYARD_ASSIGN(auto type, TensorType::create(i8, {range.length}));
  return Tensor{std::move(type), range.buffer, range.offset};
}

Result<halyard::Tensor> from_stored(const Tensor& tensor) {
  const ElementType type = tensor.type.element();
  if (type.bits() > 0xff) {
    return invalid("no program takes elements of {}", type.name());
  }
  const uint32_t kind = std::ranges::find(kind_numbers, type.kind, &KindNumber::kind)->number;
  return halyard::Tensor::wrap({tensor.buffer, tensor.offset},
                               static_cast<Element>(kind << 24 | type.bits()), tensor.type.shape());
}

}  // namespace halyard::formats
