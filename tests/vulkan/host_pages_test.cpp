// Which host pages a GPU is given to pin. A software device pins nothing, and takes them all.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "fixture.hpp"
#include "support/descriptors.hpp"
#include "support/scratch.hpp"

namespace halyard::testing {
namespace {

class HostPages : public VulkanTest {
 protected:
  static constexpr size_t length = 3 << 16;
  static constexpr int writable = PROT_READ | PROT_WRITE;

  void SetUp() override {
    open_as(VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU);
    if (std::ranges::count(device.info().abilities, "host_import") == 0) {
      GTEST_SKIP() << "the device cannot import host memory";
    }
  }

  void open_as(VkPhysicalDeviceType type) {
    device = {};
    pretend({{.type = type}});
    device = open();
  }

  static std::shared_ptr<std::byte> map(int protection, int flags, int fd = -1) {
    void* address = mmap(nullptr, length, protection, flags, fd, 0);
    EXPECT_NE(address, MAP_FAILED);
    return {static_cast<std::byte*>(address), [](std::byte* pages) { munmap(pages, length); }};
  }

  Result<Buffer> import_pages(const std::shared_ptr<std::byte>& pages, size_t size = length) const {
    return device.import_host_memory({pages.get(), size}, pages);
  }

  OwnedFd open_file(std::string_view name) const {
    const std::filesystem::path path = folder.path() / name;
    std::ofstream(path) << std::string(length, 'x');
    return OwnedFd(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  }

  ScratchFolder folder;
  Device device;
};

TEST_F(HostPages, AnonymousAndSharedMemoryAreImportedUntouched) {
  const OwnedFd memory(memfd_create("pages", MFD_CLOEXEC));
  ASSERT_EQ(ftruncate(memory.get(), length), 0);
  for (const auto& pages :
       {map(writable, MAP_PRIVATE | MAP_ANONYMOUS), map(writable, MAP_SHARED | MAP_ANONYMOUS),
        map(writable, MAP_SHARED, memory.get())}) {
    madvise(pages.get(), length, MADV_NOHUGEPAGE);
    EXPECT_OK(import_pages(pages));
    std::vector<unsigned char> resident(length / sysconf(_SC_PAGESIZE));
    ASSERT_EQ(mincore(pages.get(), length, resident.data()), 0);
    EXPECT_THAT(resident, Each(0));
  }
  EXPECT_EQ(loader_state().host_imports, 3);
}

TEST_F(HostPages, OneReadOnlyPartRefusesOnlyTheRangesThatReachIt) {
  const auto pages = map(writable, MAP_PRIVATE | MAP_ANONYMOUS);
  // This splits the mapping in two, both writable.
  ASSERT_EQ(madvise(pages.get(), 1 << 16, MADV_DONTFORK), 0);
  ASSERT_EQ(mprotect(pages.get() + (2 << 16), 1 << 16, PROT_READ), 0);
  EXPECT_ERROR(import_pages(pages), Code::unsupported, "is read-only");
  EXPECT_ERROR(device.import_constant_memory({pages.get(), length}, pages), Code::unsupported,
               "is read-only");
  EXPECT_EQ(loader_state().host_imports, 0);
  EXPECT_OK(import_pages(pages, 2 << 16));
}

TEST_F(HostPages, APrivateMappingOfAFileIsImportedIfItIsWritable) {
  const OwnedFd file = open_file("weights.bin");
  EXPECT_ERROR(import_pages(map(PROT_READ, MAP_PRIVATE, file.get())), Code::unsupported,
               "is read-only");
  EXPECT_OK(import_pages(map(writable, MAP_PRIVATE, file.get())));
  EXPECT_EQ(loader_state().host_imports, 1);
}

TEST_F(HostPages, ASharedMappingOfAFileIsRefusedByItsName) {
  const OwnedFd file = open_file("my weights.bin");
  EXPECT_ERROR(import_pages(map(writable, MAP_SHARED, file.get())), Code::unsupported,
               "my weights.bin; upload a copy");
  EXPECT_EQ(loader_state().host_imports, 0);
  EXPECT_THAT(words_of(upload(device, {7})), ElementsAre(7));
}

TEST_F(HostPages, ASoftwareDeviceReadsAReadOnlyFileInPlace) {
  open_as(VK_PHYSICAL_DEVICE_TYPE_CPU);
  const OwnedFd file = open_file("weights.bin");
  const auto pages = map(PROT_READ, MAP_PRIVATE, file.get());
  const Buffer weights = device.import_constant_memory({pages.get(), length}, pages).value();
  const Buffer copy = device.allocate(4).value();
  CommandRecorder recorder(device);
  ASSERT_OK(run(device, recorder.copy(weights.range(length - 4), copy)));
  EXPECT_THAT(words_of(copy), ElementsAre(0x78787878));
  EXPECT_EQ(loader_state().host_imports, 1);
}

}  // namespace
}  // namespace halyard::testing
