// Properties over random tensors. CTest fixes the seed through RC_PARAMS.
#include <fmt/ranges.h>
#include <rapidcheck.h>

#include <random>

#include "formats/tensor/compare.hpp"
#include "formats/tensor/writer.hpp"
#include "tensor_test.hpp"

namespace halyard::formats {
namespace {

class RoundTrip : public TensorTest {
 protected:
  static TensorType any_type(const std::vector<std::string>& elements, uint64_t extent_limit) {
    const auto shape = *rc::gen::container<std::vector<uint64_t>>(
        *rc::gen::inRange<size_t>(0, 5), rc::gen::inRange<uint64_t>(0, extent_limit));
    return *TensorType::create(*parse_element_type(*rc::gen::elementOf(elements)), shape);
  }

  static std::string any_bytes(const TensorType& type) {
    std::mt19937 random(*rc::gen::arbitrary<uint32_t>());
    std::string bytes(type.byte_size(), '\0');
    std::ranges::generate(bytes, [&] { return static_cast<char>(random()); });
    return bytes;
  }

  Tensor any_tensor() const {
    const TensorType type =
        any_type({"i8", "si16", "ui32", "i64", "f16", "bf16", "f32", "f64", "cf64", "cf128"}, 5);
    return tensor(type.name() + "=@" + save("raw.bin", any_bytes(type)));
  }
};

TEST_F(RoundTrip, PrintedTensorsMatchWhenReadBack) {
  EXPECT_TRUE(rc::check([&] {
    const Tensor original = any_tensor();
    RC_ASSERT(find_difference(original, tensor(printed(original)))->value_or("").empty());
  }));
}

TEST_F(RoundTrip, SavedTensorsKeepTheirBytes) {
  EXPECT_TRUE(rc::check([&] {
    const Tensor original = any_tensor();
    std::filesystem::remove(path("out.npy"));
    const OutputSpec output{OutputSpec::Action::write, path("out.npy")};
    ResultWriter writer = *ResultWriter::open({&output, 1});
    writer.write({&original, 1}, {}).check();
    writer.commit({&original, 1}).check();
    const Tensor copy = read({at(path("out.npy"))}, {.allow_opaque = true})->at(0);
    RC_ASSERT(copy.type.fits(original.type));
    RC_ASSERT(bytes_of(copy) == bytes_of(original));
  }));
}

TEST_F(RoundTrip, ColumnMajorBigEndianFilesAreReordered) {
  EXPECT_TRUE(rc::check([&] {
    const TensorType type = any_type({"ui8", "ui16", "ui32", "ui64"}, 20);
    const size_t size = type.element().size;
    const std::string row_major = any_bytes(type);
    std::string stored;
    for (uint64_t position = 0; position < type.element_count(); ++position) {
      uint64_t rest = position;
      uint64_t index = 0;
      for (const uint64_t extent : type.shape()) {
        index = index * extent + rest % extent;
        rest /= extent;
      }
      const std::string_view element = std::string_view(row_major).substr(index * size, size);
      stored.append(element.rbegin(), element.rend());
    }
    const std::string shape = fmt::format("({})", fmt::join(type.shape(), ","));
    const std::string file = npy(header(fmt::format(">u{}", size), shape, "True"), stored);
    RC_ASSERT(bytes_of(tensor(at(save("a.npy", file)))) == row_major);
  }));
}

TEST_F(RoundTrip, ADamagedFileIsRefusedOrReadWithinItsBytes) {
  EXPECT_TRUE(rc::check([&] {
    std::string file = npy(header(">f4", "(2, 3)", "True"), std::string(24, 'x'));
    const auto anywhere = rc::gen::resize(100, rc::gen::inRange<size_t>(0, file.size()));
    file[*anywhere] = *rc::gen::elementOf(std::string("\xff'\"(),:{}[ 09-LV") + '\0');
    const Result<std::vector<Tensor>> tensors = read({at(save("a.npy", file))});
    RC_ASSERT((tensors.ok() ? tensors->at(0).type.byte_size() : 0) <= 24U);
  }));
}

}  // namespace
}  // namespace halyard::formats
