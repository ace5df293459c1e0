// The container and the verifier, on sound files and damaged ones.
#include <gmock/gmock.h>

#include <random>

#include "exercise.hpp"
#include "support/expect.hpp"
#include "vm/bytecode.hpp"
#include "vm/verifier.hpp"

namespace halyard::vm::testing {
namespace {

using namespace std::string_view_literals;

TEST(Loading, ListsExportsWithTheirSignaturesAndAttributes) {
  for (const char* name : {"library", "stripped"}) {
    const ModulePtr module = compiled(name);
    EXPECT_EQ(module->name, "library");
    const auto next = std::ranges::find(module->exports, "next", &Export::name);
    ASSERT_NE(next, module->exports.end());
    EXPECT_EQ(next->signature, "0v_i");
    EXPECT_EQ(next->attributes, Attributes({{"purpose", "counting"}}));
  }
  EXPECT_TRUE(program_file("library.vmfb").starts_with("PK"));
  EXPECT_FALSE(program_file("stripped.vmfb").starts_with("PK"));
}

TEST(Loading, UsesConstantsInPlaceAndKeepsTheFileForThem) {
  const std::string file = program_file("program.vmfb");
  Ref<Buffer> aligned = *Buffer::allocate(std::ssize(file));
  std::ranges::copy(std::as_bytes(std::span(file)),
                    aligned->writable_range(0, std::ssize(file))->begin());
  const std::byte* start = aligned->bytes().data();
  const std::weak_ptr<const void> owner = aligned->owner();
  auto context = *Context::create(
      {host_module(), compiled("library"), *load_module(aligned->bytes(), aligned->owner())});
  Value constant = context->call(*context->find("program", "constants"))->at(1);
  context.reset();
  aligned = nullptr;
  EXPECT_EQ(cast<Buffer>(constant)->bytes().data(), start + file.find("outside the tables"));
  EXPECT_FALSE(owner.expired());
  constant = 0;
  EXPECT_TRUE(owner.expired());
}

TEST(Loading, SaysWhatIsNoProgram) {
  EXPECT_ERROR(load(""), Code::invalid_argument, "the file is empty");
  EXPECT_ERROR(load("vm.module @source {}"), Code::invalid_argument, "with `halyard compile`");
  EXPECT_ERROR(load("PK\3\4"), Code::invalid_argument, "not a compiled program");
}

TEST(Loading, RefusesEveryFileThatIsCutShort) {
  const std::string file = program_file("program.vmfb");
  const std::string_view last = "outside the tables";
  const size_t needed = file.find(last) + last.size();
  for (size_t size = 0; size < needed; size += size < 200 || size > needed - 200 ? 1 : 61) {
    EXPECT_EQ(load(file.substr(0, size)).status().code(), Code::invalid_argument) << size;
  }
  EXPECT_ERROR(load(file.substr(0, 1000)), Code::invalid_argument, "cut short: it has 1000 bytes");
  EXPECT_OK(load(file.substr(0, needed)));
}

TEST(Loading, NamesBothVersionsOfTheBytecode) {
  std::string file = program_file("stripped.vmfb");
  const size_t version = file.find("\0\0\x11\0"sv);
  file[version + 2] = 15;
  EXPECT_ERROR(load(file), Code::unsupported, "version 15.0, and Halyard runs version 17.0");
  file.replace(version, 3, "\1\0\x11"sv);
  EXPECT_ERROR(load(file), Code::unsupported, "version 17.1, and Halyard runs version 17.0");
}

// A module whose one function has four value registers and one for references. The code is in
// hexadecimal.
ModulePtr assemble(std::string_view hexadecimal, uint16_t value_count = 4) {
  const auto code = std::make_shared<std::vector<std::byte>>();
  std::string digits(hexadecimal);
  std::erase(digits, ' ');
  for (size_t index = 0; index < digits.size(); index += 2) {
    code->push_back(static_cast<std::byte>(std::stoi(digits.substr(index, 2), nullptr, 16)));
  }
  const auto bytecode =
      std::make_shared<Bytecode>(Bytecode{.owner = code,
                                          .type_names = {"!vm.buffer"},
                                          .global_bytes = 8,
                                          .functions = {{"f", "0v_v", *code, value_count, 1}}});
  const auto module = std::make_shared<Module>(Module{.name = "m",
                                                      .imports = {{"n.g", "0CiiD_v", true}},
                                                      .exports = {{"f", "0v_v"}},
                                                      .bytecode = bytecode});
  bytecode->routines = *verify_and_translate(*module, false);
  return module;
}

Status run(std::string_view code, uint16_t value_count = 4) try {
  const auto context = *Context::create({assemble(code, value_count)});
  return context->call(*context->find("m", "f")).status();
} catch (const Exception& refusal) {
  return refusal.status();
}

TEST(Verifier, NamesThePlaceAndTheFlaw) {
  EXPECT_OK(run("79 0c0300 5a000000"));
  const std::pair<const char*, const char*> flawed[] = {
      {"", "ends in the middle of a block"},
      {"79 0c0000", "ends in the middle of a block"},
      {"0c0000", "outside any block"},
      {"79 0c0000 79", "a block starts before the last has ended"},
      {"79 0c0000 89", "damaged at m.f+0x4: opcode 0x89 is unknown"},
      {"79 e03e", "opcode 0x3e is unknown"},
      {"79 0d0000", "cut short"},
      {"79 5b0000 0900 41", "cut short"},
      {"79 0c0400", "no register i4"},
      {"79 100180", "no register r1"},
      {"79 0e0100", "odd register i1"},
      {"79 0c0080", "cannot hold the i32"},
      {"79 100000", "cannot hold the ref"},
      {"79 04 04000000 0000", "no global at byte 4"},
      {"79 00 fdffffff 0000", "no global at byte 4294967293"},
      {"79 08 00000000 00000000 0080", "no global 0"},
      {"79 11 00000000 0080", "no constant 0"},
      {"79 12 01000000 0000 0080", "no type 1"},
      {"79 56 01000000 0000", "no block starts at 0x1"},
      {"79 56 00000000 0100 0080 0000", "cannot hold the ref"},
      {"79 58 01000000 0000 0000", "no function 1"},
      {"79 58 01000080 0000 0000", "no import 1"},
      {"79 5c 00000000 0000", "no import"},
      {"79 58 00000000 0100 0000 0000", "1 arguments where the signature has 0"},
      {"79 58 00000000 0000 0100 0000", "1 results where the signature has 0"},
      {"79 58 00000080 0000 0000", "lacks the sizes of its groups"},
      {"79 59 00000080 0100 0100 0100 0000 0000", "groups do not fit"},
      {"79 59 00000080 0000 0000 0000", "groups do not fit"},
      {"79 5a 0100 0000", "1 results where the signature has 0"},
  };
  for (const auto& [code, flaw] : flawed) {
    EXPECT_ERROR(run(code), Code::invalid_argument, flaw) << code;
  }
}

TEST(Verifier, LeavesToTheInterpreterWhatDependsOnValues) {
  EXPECT_ERROR(run("79 5b 0000 0000"), Code::internal, "ended without returning");
  EXPECT_ERROR(run("79 0d05000000 0000 02 0000 0100 5a 0000"), Code::out_of_range,
               "no global at byte 5");
  EXPECT_ERROR(run("79 0a 0000 00000000 0080 5a 00 0000"), Code::out_of_range,
               "no global reference 0");
  EXPECT_ERROR(run("79 58 00000000 0000 0000 5a 00 0000", 30'000), Code::out_of_range,
               "more than 64 MiB of registers");
}

TEST(Verifier, KeepsALongBlockFromOverflowingTheStack) {
  std::string code = "79";
  for (int count = 0; count < 300'000; ++count) {
    code += "0c0000";
  }
  EXPECT_OK(run(code + "5a0000"));
}

// Under the sanitizers, this also shows that no damage leads to a stray access or a leak.
TEST(Loading, GivesAnErrorOrARunnableModuleWhateverTheDamage) {
  const std::string file = program_file("program.vmfb");
  ASSERT_OK(exercise(file));
  const auto [code, code_size] = find_code(file);
  std::mt19937 random(1);
  int refused = 0;
  constexpr int trials = 1500;
  for (int trial = 0; trial < trials; ++trial) {
    std::string damaged = file;
    for (auto changes = 1 + random() % 3; changes > 0; --changes) {
      char& byte = damaged[trial % 2 == 0 ? random() % file.size() : code + random() % code_size];
      byte = static_cast<char>(random() % 2 == 0 ? random() : byte ^ 1 << random() % 8);
    }
    refused += exercise(damaged).ok() ? 0 : 1;
  }
  EXPECT_GT(refused, trials / 10);
  EXPECT_LT(refused, trials - trials / 10);
}

}  // namespace
}  // namespace halyard::vm::testing
