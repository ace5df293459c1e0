#include "graph/types.hpp"

#include <algorithm>
#include <numeric>

namespace halyard::pjrt {
namespace {

constexpr uint32_t no_code = UINT32_MAX;

constexpr Scalar scalars[] = {
    {"i1", Category::boolean, 8, 1, 0, Element::i1},
    {"i2", Category::signed_integer, 2, 24, 31, {}},
    {"i4", Category::signed_integer, 4, 21, 10, {}},
    {"i8", Category::signed_integer, 8, 2, 11, Element::i8},
    {"i16", Category::signed_integer, 16, 3, 12, Element::i16},
    {"i32", Category::signed_integer, 32, 4, 13, Element::i32},
    {"i64", Category::signed_integer, 64, 5, 14, Element::i64},
    {"ui2", Category::unsigned_integer, 2, 25, 32, {}},
    {"ui4", Category::unsigned_integer, 4, 22, 15, {}},
    {"ui8", Category::unsigned_integer, 8, 6, 16, Element::ui8},
    {"ui16", Category::unsigned_integer, 16, 7, 17, Element::ui16},
    {"ui32", Category::unsigned_integer, 32, 8, 18, Element::ui32},
    {"ui64", Category::unsigned_integer, 64, 9, 19, Element::ui64},
    {"f8E5M2", Category::real, 8, 16, 7, Element::f8e5m2},
    {"f8E4M3FN", Category::real, 8, 17, 6, Element::f8e4m3fn},
    {"f8E5M2FNUZ", Category::real, 8, 19, 28, Element::f8e5m2fnuz},
    {"f8E4M3FNUZ", Category::real, 8, 20, 27, Element::f8e4m3fnuz},
    {"f8E8M0FNU", Category::real, 8, 28, 40, Element::f8e8m0fnu},
    {"bf16", Category::real, 16, 13, 2, Element::bf16},
    {"f16", Category::real, 16, 10, 3, Element::f16},
    {"f32", Category::real, 32, 11, 4, Element::f32},
    {"f64", Category::real, 64, 12, 5, Element::f64},
    {"complex<f32>", Category::complex, 64, 14, no_code, Element::cf64},
    {"complex<f64>", Category::complex, 128, 15, no_code, Element::cf128},
};

struct MissingScalar {
  std::string_view name;  // JAX's
  uint32_t pjrt_code;
  uint32_t vhlo_code;
};

constexpr MissingScalar missing_scalars[] = {
    {"float8_e4m3b11fnuz", 18, 29}, {"float8_e4m3", 26, 35},  {"float8_e3m4", 27, 36},
    {"float4_e2m1fn", 29, 37},      {"int1", 30, no_code},    {"uint1", 31, no_code},
    {"float6_e2m3fn", 32, 38},      {"float6_e3m2fn", 33, 39}};

const Scalar* find_scalar(uint64_t code, uint32_t Scalar::* field, uint32_t MissingScalar::* same) {
  if (const auto* found = std::ranges::find(scalars, code, field); found != std::end(scalars)) {
    return found;
  }
  const auto* missing = std::ranges::find(missing_scalars, code, same);
  fail(Code::unsupported, "Halyard does not support the type {}",
       missing != std::end(missing_scalars) ? missing->name : fmt::format("number {}", code));
}

}  // namespace

const Scalar* scalar_named(std::string_view name) {
  return std::ranges::find(scalars, name, &Scalar::name);
}

const Scalar* scalar_of_pjrt(uint32_t code) {
  return find_scalar(code, &Scalar::pjrt_code, &MissingScalar::pjrt_code);
}

const Scalar* scalar_of_vhlo(uint64_t code) {
  return find_scalar(code, &Scalar::vhlo_code, &MissingScalar::vhlo_code);
}

int64_t product(std::span<const int64_t> extents) {
  return std::accumulate(extents.begin(), extents.end(), int64_t{1}, std::multiplies());
}

Integers pick(const Integers& values, const Integers& positions) {
  Integers picked;
  for (const int64_t position : positions) {
    picked.push_back(values.at(position));
  }
  return picked;
}

Integers other_axes(size_t rank, const Integers& some, const Integers& more) {
  Integers others;
  for (int64_t axis = 0; std::cmp_less(axis, rank); ++axis) {
    if (std::ranges::count(some, axis) + std::ranges::count(more, axis) == 0) {
      others.push_back(axis);
    }
  }
  return others;
}

Integers concatenated(Integers first, const Integers& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string ArrayType::text(bool is_dynamic) const {
  std::string text = "tensor<";
  for (const int64_t extent : shape) {
    text += is_dynamic && extent > 1 ? "?x" : fmt::format("{}x", extent);
  }
  return fmt::format("{}{}>", text, scalar->name);
}

ArrayType checked_type(const Scalar* scalar, Integers shape) {
  int64_t length = 256;  // with room for the widest element, and for sums of lengths
  for (const int64_t extent : shape) {
    if (extent < 0) {
      fail(Code::unsupported, "Halyard needs the shape of every array to be known");
    }
    if (__builtin_mul_overflow(length, std::max<int64_t>(extent, 1), &length)) {
      fail(Code::out_of_memory, "an array of shape {} is too large", fmt::join(shape, "x"));
    }
  }
  return {scalar, std::move(shape)};
}

Bytes allocate_bytes(size_t length) {
  if (length >= large_length) {
    static constexpr std::align_val_t alignment{64};
    return {static_cast<std::byte*>(::operator new(length, alignment)),
            [](std::byte* bytes) { ::operator delete(bytes, alignment); }};
  }
  // One allocation holds the count of references too.
  struct alignas(16) Line {
    std::byte bytes[16];
  };
  auto lines = std::make_shared_for_overwrite<Line[]>(length / sizeof(Line) + 1);
  auto* const first = reinterpret_cast<std::byte*>(lines.get());
  return {std::move(lines), first};
}

void extend_small_integers(const Scalar& scalar, std::byte* elements, size_t count) {
  if (scalar.bits >= 8) {
    return;
  }
  const int mask = (1 << scalar.bits) - 1;
  const int sign = scalar.category == Category::signed_integer ? 1 << (scalar.bits - 1) : 0;
  for (std::byte& element : std::span(elements, count)) {
    element = static_cast<std::byte>(((std::to_integer<int>(element) & mask) ^ sign) - sign);
  }
}

}  // namespace halyard::pjrt
