#include "formats/tensor/chunks.hpp"

#include "halyard/halyard.hpp"
#include "support/expect.hpp"

namespace halyard::formats {
namespace {

TEST(Chunks, UncachedMemoryIsNotReadThroughAMapping) {
  const Device device = open_device("simulated?uncached=1", {HALYARD_SIMULATED_DIR}).value();
  const std::vector<std::byte> given(10'000, std::byte{7});
  const Buffer buffer = device.upload(given).value();
  ASSERT_EQ(device.queue_statistics()[0].submitted, 0);
  std::vector<std::byte> seen;
  ASSERT_OK(read_chunks(buffer.range(0, given.size()), [&](std::span<const std::byte> chunk) {
    seen.insert(seen.end(), chunk.begin(), chunk.end());
    return Status();
  }));
  EXPECT_EQ(seen, given);
  EXPECT_EQ(device.queue_statistics()[0].submitted, 1);
}

}  // namespace
}  // namespace halyard::formats
