// The C++ API for parameters. The formats and the command are tested from Python.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "halyard/program.hpp"
#include "support/expect.hpp"
#include "support/scratch.hpp"

namespace halyard {
namespace {

// The size of `p` in slices.mlir.
constexpr size_t size_of_p = 20000;

struct alignas(64) Weights {
  Weights() { std::iota(numbers.begin(), numbers.end(), 0); }
  std::span<const std::byte> bytes(size_t skipped = 0) const {
    return std::as_bytes(std::span(numbers)).subspan(skipped, size_of_p);
  }

  std::array<int8_t, size_of_p + 64> numbers{};
};

// A .safetensors file with `p`, whose bytes start at offset 128.
std::filesystem::path save_p(const testing::ScratchFolder& folder) {
  std::string header = R"({"p":{"dtype":"I16","shape":[100,100],"data_offsets":[0,20000]}})";
  header.resize(120, ' ');
  folder.write("p", std::string("\170\0\0\0\0\0\0\0", 8) + header + std::string(size_of_p, 7));
  return folder.path() / "p";
}

class Slices : public ::testing::Test {
 protected:
  Function function(const Parameters& parameters, std::string_view name) {
    const ProgressSink sink = [this](uint64_t done, uint64_t total) {
      reports.emplace_back(done, total);
      return verdict;
    };
    const auto program = load_program(
        HALYARD_PROGRAM_DIR "/slices_cpu.vmfb",
        {.devices = {device}, .parameters = {{"", parameters}}, .progress_sink = sink});
    return *program->function(name);
  }

  static std::vector<int8_t> first_result(const Function& function) {
    return *function.call()->front().tensor()->read<int8_t>();
  }

  using Reports = std::vector<std::pair<uint64_t, uint64_t>>;
  Device device = *open_device();
  Weights weights;
  testing::ScratchFolder folder;
  Reports reports;
  Status verdict;
};

TEST_F(Slices, AlignedMemoryIsUsedInPlace) {
  EXPECT_EQ(first_result(function(*Parameters::from_memory({{"p", weights.bytes()}}), "whole"))[9],
            9);
  EXPECT_EQ(reports, Reports());
}

TEST_F(Slices, OtherMemoryIsCopied) {
  const Function whole = function(*Parameters::from_memory({{"p", weights.bytes(16)}}), "whole");
  EXPECT_EQ(first_result(whole)[9], 25);
  EXPECT_EQ(reports, (Reports{{0, size_of_p}, {size_of_p, size_of_p}}));
}

TEST_F(Slices, MappedAndPreloadedFilesAreUsedInPlace) {
  for (const ParameterMode mode : {ParameterMode::mmap, ParameterMode::preload}) {
    EXPECT_EQ(first_result(function(*Parameters::open(save_p(folder), mode), "whole")),
              std::vector<int8_t>(size_of_p, 7));
  }
  EXPECT_EQ(reports, Reports());
}

TEST_F(Slices, OnlyWritableMemoryIsWritten) {
  const Tensor input = *Tensor::upload<int8_t>(device, {5}, {9, 9, 9, 9, 9});
  EXPECT_ERROR(function(*Parameters::from_memory({{"p", weights.bytes()}}), "write").call({input}),
               Code::failed_precondition, "writable memory");
  EXPECT_EQ(std::ranges::count(weights.bytes().first(9), std::byte{9}), 0);
  const Parameters writable = *Parameters::from_memory({{"p", weights.bytes(), {}, true}});
  ASSERT_OK(function(writable, "write").call({input}));
  EXPECT_TRUE(std::ranges::equal(std::span(weights.numbers).first(9),
                                 std::array{0, 1, 2, 9, 9, 9, 9, 9, 8}));
}

TEST_F(Slices, AFileThatShrinksIsAnErrorUnlessItWasPreloaded) {
  const std::filesystem::path path = save_p(folder);
  const Parameters preloaded = *Parameters::open(path, ParameterMode::preload);
  const std::array others = {*Parameters::open(path), *Parameters::open(path, ParameterMode::mmap)};
  std::filesystem::resize_file(path, 200);
  for (const Parameters& parameters : others) {
    EXPECT_ERROR(function(parameters, "whole").call(), Code::failed_precondition,
                 "and now has 200 bytes");
  }
  EXPECT_EQ(first_result(function(preloaded, "whole")).back(), 7);
}

TEST_F(Slices, TheSinkCanEndALoad) {
  const std::filesystem::path path = save_p(folder);
  verdict = Status(Code::cancelled, "enough");
  EXPECT_ERROR(function(*Parameters::open(path), "whole").call(), Code::cancelled, "enough");
  const ProgressSink throwing = [](uint64_t done, uint64_t) {
    return done == 0 ? Status() : throw std::runtime_error("no more");
  };
  EXPECT_ERROR(Parameters::open(path, ParameterMode::preload, throwing), Code::aborted,
               "the progress sink threw: no more");
}

TEST(Parameters, AnEntryDescribesItselfAndOutlivesItsFile) {
  const Parameter entry = *Parameters::open(save_p(testing::ScratchFolder()))->find("p");
  EXPECT_EQ(entry.type(), "I16");
  EXPECT_EQ(entry.element(), Element::si16);
  EXPECT_TRUE(entry.splat().empty());
  std::array<std::byte, 2> bytes{};
  EXPECT_OK(entry.read(bytes, size_of_p - 2));
  EXPECT_EQ(bytes[1], std::byte{7});
  EXPECT_ERROR(entry.read(bytes, UINT64_MAX), Code::out_of_range, "it has 20000 bytes");
}

TEST(Parameters, MemoryIsKeptThroughItsOwner) {
  auto weights = std::make_shared<Weights>();
  const Parameters parameters = *Parameters::from_memory({{"a", weights->bytes(3), weights}});
  const std::weak_ptr<Weights> kept = std::exchange(weights, nullptr);
  EXPECT_FALSE(kept.expired());
  EXPECT_EQ(parameters.format(), "memory");
  std::array<std::byte, 1> first{};
  EXPECT_OK(parameters.entries().at(0).read(first));
  EXPECT_EQ(first[0], std::byte{3});
}

TEST(Parameters, MemoryMayHaveAType) {
  const std::array<std::byte, 8> bytes{};
  MemoryParameter given{.name = "a", .bytes = bytes, .element = Element::i16, .shape = {2, 2}};
  const Parameters parameters = *Parameters::from_memory({given});
  EXPECT_EQ(parameters.find("a")->type(), "I16");
  EXPECT_TRUE(parameters.contains("a") && !parameters.contains("b"));
  given.element = Element::f32;
  given.shape = {3};
  EXPECT_ERROR(Parameters::from_memory({given}), Code::invalid_argument, "shape take 12");
}

TEST(Parameters, MistakesAreErrors) {
  EXPECT_ERROR(Parameters::from_memory({{"a", {}}, {"a", {}}}), Code::invalid_argument, "twice");
  EXPECT_ERROR(Parameters::from_memory({{"bias", {}}})->find("bais"), Code::not_found,
               R"(no parameter "bais"; the nearest is "bias")");
  EXPECT_ERROR(Parameters().find("a"), Code::invalid_argument, "handle is empty");
  EXPECT_ERROR(Parameter().read({}), Code::invalid_argument, "handle is empty");
  EXPECT_TRUE(Parameters().entries().empty());
  EXPECT_ERROR(load_program(HALYARD_PROGRAM_DIR "/slices_cpu.vmfb", {.parameters = {{"a", {}}}}),
               Code::invalid_argument, "handle is empty");
}

}  // namespace
}  // namespace halyard
