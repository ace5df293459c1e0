// Libraries stay apart from each other, whatever they name their symbols, and hold no descriptor.
#include "support/shared_object.hpp"

#include <dlfcn.h>

#include <set>

#include "core/fixtures.hpp"
#include "support/descriptors.hpp"
#include "support/elf_image.hpp"

namespace halyard::detail {
namespace {

using testing::contents_of;
using testing::kernel_file;
using Values = std::vector<uint32_t>;

std::span<const std::byte> bytes_of(const std::string& text) {
  return std::as_bytes(std::span(text));
}

Values values_in(const Result<std::unique_ptr<SharedObject>>& library) {
  Values values;
  for (uint32_t index = 0; index < 5; ++index) {
    values.push_back(library.value()->find<uint32_t(uint32_t)>("table_value")(index));
  }
  return values;
}

const Values from_ten = {10, 11, 12, 13, 14};
const Values from_twenty = {20, 21, 22, 23, 24};

TEST(SharedObjects, TheTestLibrariesHaveUniqueSymbols) {
#ifdef __clang__
  GTEST_SKIP() << "only GCC makes unique symbols";
#endif
  for (const char* name : {"table_ten", "table_twenty"}) {
    const std::string image = contents_of(kernel_file(name));
    EXPECT_TRUE(defines_unique_symbols(bytes_of(image))) << name;
    EXPECT_FALSE(defines_unique_symbols(without_unique_symbols(bytes_of(image), {}))) << name;
  }
  EXPECT_FALSE(defines_unique_symbols(bytes_of(contents_of(kernel_file("store_two")))));
}

TEST(SharedObjects, FromBytesEachKeepsItsOwnStatics) {
  const auto ten = SharedObject::open(bytes_of(contents_of(kernel_file("table_ten"))));
  const auto twenty = SharedObject::open(bytes_of(contents_of(kernel_file("table_twenty"))));
  EXPECT_EQ(values_in(ten), from_ten);
  EXPECT_EQ(values_in(twenty), from_twenty);
}

TEST(SharedObjects, FromPathsEachKeepsItsOwnStaticsAndIsLoadedOnce) {
  EXPECT_EQ(values_in(SharedObject::open(kernel_file("table_ten"))), from_ten);
  EXPECT_EQ(values_in(SharedObject::open(kernel_file("table_twenty"))), from_twenty);
  const auto address = [] {
    return SharedObject::open(kernel_file("table_ten")).value()->find<void()>("table_value");
  };
  const auto first = address();
  EXPECT_EQ(address(), first);
}

TEST(SharedObjects, OneThatTheApplicationLoadedLendsNoStatics) {
  const testing::ScratchFolder folder;
  folder.write("own.so", contents_of(kernel_file("table_ten")));
  ASSERT_NE(dlopen((folder.path() / "own.so").c_str(), RTLD_NOW), nullptr);
  EXPECT_EQ(values_in(SharedObject::open(bytes_of(contents_of(kernel_file("table_twenty"))))),
            from_twenty);
}

TEST(SharedObjects, AnIsolatedLibraryStillFindsWhatLiesBesideIt) {
  const testing::ScratchFolder folder;
  folder.write("table.so", contents_of(HALYARD_TABLE_WITH_NEIGHBOUR));
  folder.write("beside/libtable_neighbour.so", contents_of(HALYARD_TABLE_NEIGHBOUR));
  const auto library = SharedObject::open(folder.path() / "table.so");
  ASSERT_OK(library);
  EXPECT_EQ(values_in(library), (Values{30, 31, 32, 33, 34}));
  EXPECT_EQ((*library)->find<uint32_t()>("ask_neighbour")(), 77U);
}

TEST(SharedObjects, AFileThatWasRebuiltIsLoadedAnew) {
  const testing::ScratchFolder folder;
  const auto install = [&](const char* name) {
    folder.write("new.so", contents_of(kernel_file(name)));
    std::filesystem::rename(folder.path() / "new.so", folder.path() / "library.so");
    return SharedObject::open(folder.path() / "library.so");
  };
  EXPECT_EQ(values_in(install("table_ten")), from_ten);
  EXPECT_EQ(values_in(install("table_twenty")), from_twenty);
  const auto one = install("store_one").value()->find<void()>("halyard_kernel_library");
  EXPECT_NE(install("store_two").value()->find<void()>("halyard_kernel_library"), one);
}

TEST(SharedObjects, ManyHoldNoDescriptorAndStayDistinct) {
  const std::string image = contents_of(kernel_file("store_two"));
  const ptrdiff_t before = testing::open_descriptor_count();
  std::vector<std::unique_ptr<SharedObject>> libraries;
  std::set<void (*)()> entries;
  for (int i = 0; i < 40; ++i) {
    libraries.push_back(SharedObject::open(bytes_of(image)).value());
    entries.insert(libraries.back()->find<void()>("halyard_kernel_library"));
  }
  EXPECT_EQ(entries.size(), libraries.size());
  EXPECT_EQ(testing::open_descriptor_count(), before);
}

TEST(SharedObjects, DamagedTablesAreReadWithinTheImage) {
  const std::string whole = contents_of(kernel_file("table_ten"));
  for (size_t at = 0; at < 2048; at += 3) {
    std::string image = whole;
    image[at] = '\xff';
    if (check_elf(bytes_of(image)).ok()) {
      EXPECT_FALSE(defines_unique_symbols(without_unique_symbols(bytes_of(image), {}))) << at;
    }
  }
}

}  // namespace
}  // namespace halyard::detail
