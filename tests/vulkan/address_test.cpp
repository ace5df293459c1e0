// Shaders that reach buffers through their device addresses.
#include <algorithm>
#include <numeric>

#include "fixture.hpp"
#include "halyard/interop.hpp"
#include "support/descriptors.hpp"

namespace halyard::testing {
namespace {

class Addresses : public VulkanTest {
 protected:
  static uint64_t address_of(const Buffer& buffer) {
    const ExportedMemory exported = export_memory(buffer, "VkDeviceAddress").value();
    EXPECT_EQ(exported.offset, 0);
    return exported.handle;
  }

  // Both buffers have 64 words or more.
  void expect_to_double(const Buffer& source, const Buffer& target) const {
    std::vector<uint32_t> words(64);
    std::iota(words.begin(), words.end(), 100);
    ASSERT_OK(source.write(std::as_bytes(std::span(words))));
    ASSERT_OK(
        run(device, kernel(device, "by_address"), {}, {address_of(source), address_of(target)}));
    std::vector<uint32_t> doubled = words_of(target);
    doubled.resize(words.size());
    std::ranges::transform(words, words.begin(), [](uint32_t word) { return 2 * word; });
    EXPECT_EQ(doubled, words);
  }

  Device device = open("force_staging=1");
};

TEST_F(Addresses, ReachBuffersInTheMiddleOfABlock) {
  const Buffer neighbour = upload(device, std::vector<uint32_t>(64, 7));
  expect_to_double(device.allocate(256).value(), device.allocate(256).value());
  EXPECT_THAT(words_of(neighbour), Each(7));
}

TEST_F(Addresses, ReachMappableMemory) {
  expect_to_double(device.allocate(256).value(), device.allocate(256, Memory::mappable).value());
}

TEST_F(Addresses, ReachImportedHostMemoryThatStartsWithinAPage) {
  if (std::ranges::count(device.info().abilities, "host_import") == 0) {
    GTEST_SKIP() << "the device cannot import host memory";
  }
  struct alignas(4096) Page {
    std::array<std::byte, 4096> bytes{};
  };
  const auto page = std::make_shared<Page>();
  const Buffer target =
      device.import_host_memory(std::span(page->bytes).subspan(512, 256), page).value();
  expect_to_double(device.allocate(256).value(), target);
  EXPECT_EQ(page->bytes[512], std::byte{200});
}

TEST_F(Addresses, ReachSharedMemoryOnBothSides) {
  if (std::ranges::count(device.info().shared_types, "opaque_fd") == 0) {
    GTEST_SKIP() << "the device cannot share memory as opaque_fd";
  }
  const Buffer exported = allocate_shared(device, "opaque_fd", 256).value();
  const OwnedFd fd(export_memory(exported, "opaque_fd")->handle);
  expect_to_double(device.allocate(256).value(), exported);
  expect_to_double(import_memory(device, "opaque_fd", fd.get(), 256).value(),
                   device.allocate(256).value());
}

TEST_F(Addresses, ADeviceWithoutThemSaysSoAndStillAllocates) {
  device = {};
  pretend({{.features = {{"bufferDeviceAddress", false}}}});
  device = open();
  EXPECT_THAT(device.info().formats, ElementsAre("spirv"));
  EXPECT_ERROR(export_memory(upload(device, {1}), "VkDeviceAddress"), Code::unsupported,
               "the device lacks bufferDeviceAddress");
}

}  // namespace
}  // namespace halyard::testing
