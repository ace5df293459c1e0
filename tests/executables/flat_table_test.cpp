#include "flat_table.hpp"

#include <gmock/gmock.h>

namespace halyard::runtime {
namespace {

// A table with one field of each kind.
std::vector<std::byte> sample() {
  flatbuffers::FlatBufferBuilder builder;
  const auto field = flatbuffers::FieldIndexToOffset;
  const auto text = builder.CreateString("text");
  const auto numbers = builder.CreateVector(std::vector<uint64_t>{5, 6});
  const auto names = builder.CreateVectorOfStrings(std::vector<std::string>{"a", "bc"});
  const auto inner_start = builder.StartTable();
  builder.AddElement<int32_t>(field(0), -3, 0);
  const flatbuffers::Offset<void> inner(builder.EndTable(inner_start));
  const auto inners = builder.CreateVector(std::vector{inner, inner});

  const auto start = builder.StartTable();
  builder.AddElement<uint64_t>(field(0), 42, 0);
  builder.AddOffset(field(1), text);
  builder.AddOffset(field(2), numbers);
  builder.AddOffset(field(3), names);
  builder.AddOffset(field(4), inners);
  builder.AddElement<uint8_t>(field(5), 2, 0);
  builder.AddOffset(field(6), inner);
  builder.Finish(flatbuffers::Offset<void>(builder.EndTable(start)), "TEST");
  const auto bytes = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
  return {bytes.begin(), bytes.end()};
}

// Touches every byte that the buffer hands out.
std::string read_all(FlatBuffer& buffer) {
  const FlatTable root = buffer.root();
  std::ostringstream all;
  all << root.scalar<uint64_t>(0) << ' ' << root.string(1);
  for (const uint64_t number : root.vector<uint64_t>(2)) {
    all << ' ' << number;
  }
  for (const FlatTable& inner : root.tables(4)) {
    all << ' ' << inner.scalar<int32_t>(0);
  }
  const auto [type, chosen] = root.choice(5);
  all << ' ' << int{type} << ' ' << chosen.scalar<int32_t>(0);
  return all.str();
}

constexpr char everything[] = "42 text 5 6 -3 -3 2 -3";

TEST(FlatTables, ReadWhatTheLibraryWrote) {
  const std::vector<std::byte> bytes = sample();
  FlatBuffer buffer(bytes);
  EXPECT_EQ(read_all(buffer), everything);
  EXPECT_FALSE(buffer.root().has(9));
  EXPECT_EQ(buffer.root().table(9).scalar<int32_t>(0, 8), 8);
  EXPECT_TRUE(buffer.root().tables(9).empty());
  EXPECT_FALSE(buffer.damaged());
}

// Each prefix is a block of its own, so that AddressSanitizer sees any read past its end.
TEST(FlatTables, NeverMisreadATruncatedBuffer) {
  const std::vector<std::byte> bytes = sample();
  for (auto end = bytes.begin(); end != bytes.end(); ++end) {
    const std::vector prefix(bytes.begin(), end);
    FlatBuffer buffer(prefix);
    const bool intact = read_all(buffer) == everything;
    EXPECT_NE(intact, buffer.damaged()) << prefix.size();
  }
}

}  // namespace
}  // namespace halyard::runtime
