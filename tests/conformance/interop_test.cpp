// Sharing memory and ordering, as far as that can be shown without naming a backend.
#include "halyard/interop.hpp"

#include <poll.h>

#include <algorithm>

#include "conformance/harness/fixture.hpp"
#include "support/scratch.hpp"

namespace halyard::conformance {
namespace {

constexpr uint64_t shared_size = 64 * kib;

// Owns the handle, if it is a descriptor.
class Exported {
 public:
  Exported(const Buffer& buffer, std::string type)
      : type_(std::move(type)), size_(buffer.size()), memory_(*export_memory(buffer, type_)) {}
  Exported(const Exported&) = delete;
  Exported& operator=(const Exported&) = delete;
  ~Exported() {
    if (is_descriptor(type_)) {
      EXPECT_EQ(close(static_cast<int>(memory_.handle)), 0) << "closing the exported descriptor";
    }
  }

  static bool is_descriptor(const std::string& type) {
    return type.ends_with("fd") || type == "dma_buf";
  }

  Range import_into(const Device& device, std::shared_ptr<void> owner = {}) const {
    return import_memory(device, type_, memory_.handle, memory_.offset + size_, std::move(owner))
        ->range(memory_.offset, size_);
  }

 private:
  std::string type_;
  uint64_t size_;
  ExportedMemory memory_;
};

Check range_holds(const Range& range, const Bytes& expected) {
  Bytes seen(range.length);
  range.buffer.read(seen, range.offset).check();
  return same_bytes(seen, expected);
}

class SharedMemory : public DeviceCase {
 protected:
  SharedMemory() {
    if (types.empty()) {
      skip("needs the interop ability, with a shared type of memory");
    }
  }

  Buffer share(const std::string& type, const Bytes& bytes) const {
    Buffer buffer = allocate_shared(device, type, bytes.size()).value();
    buffer.write(bytes).check();
    return buffer;
  }

  const std::vector<std::string> types = device.info().shared_types;
};

KERNEL_CASE(SharedMemory, WorksLikeAnyBufferOutsideThePool, "interop-memory") {
  for (const std::string& type : types) {
    const Buffer buffer = allocate_shared(device, type, 4 * 1001).value();
    EXPECT_EQ(device.memory_statistics().used, 0U);
    ASSERT_OK(run(CommandRecorder(device)
                      .fill(buffer, 20U)
                      .barrier()
                      .dispatch(kernel("affine"), {1001}, {buffer}, {2, 2})));
    EXPECT_EQ(words_of(buffer), Words(1001, 42)) << type;
  }
}

CASE(SharedMemory, AnImportHasTheExportersBytes, "interop-memory") {
  for (const std::string& type : types) {
    const Buffer buffer = share(type, noise(shared_size));
    const Range imported = Exported(buffer, type).import_into(device);
    EXPECT_TRUE(range_holds(imported, noise(shared_size))) << type;
  }
}

CASE(SharedMemory, AnotherInstanceWritesItInPlace, "interop-memory") {
  need_second_client();
  const Device second = open_tested_device();
  for (const std::string& type : types) {
    const Buffer buffer = share(type, Bytes(shared_size));
    const Range imported = Exported(buffer, type).import_into(second);
    const Buffer copy = device.allocate(shared_size).value();
    const Semaphore steps = Semaphore::create();
    ASSERT_OK(second.queue().fill({}, steps.at(1), imported, 7U));
    ASSERT_OK(queue.copy(steps.at(1), steps.at(2), buffer, copy));
    ASSERT_TRUE(completes(steps.at(2)));
    EXPECT_EQ(words_of(copy), Words(shared_size / 4, 7)) << type;
  }
}

CASE(SharedMemory, ImportingLeavesTheHandleAndTheBytesWithTheCaller, "interop-memory") {
  for (const std::string& type : types) {
    const Buffer buffer = share(type, noise(shared_size));
    const Exported exported(buffer, type);
    for (int round = 0; round < 2; ++round) {
      EXPECT_TRUE(range_holds(exported.import_into(device), noise(shared_size))) << type;
    }
    EXPECT_TRUE(holds(buffer, noise(shared_size))) << type;
  }
}

CASE(SharedMemory, ADescriptorOutlivesItsBuffer, "interop-memory") {
  if (std::ranges::none_of(types, Exported::is_descriptor)) {
    skip("needs the interop ability, with memory that is shared by descriptor");
  }
  for (const std::string& type : types) {
    if (Exported::is_descriptor(type)) {
      const Exported exported(share(type, noise(shared_size)), type);
      const Buffer usurper = share(type, Bytes(shared_size));
      EXPECT_TRUE(range_holds(exported.import_into(device), noise(shared_size))) << type;
    }
  }
}

CASE(SharedMemory, AnImportKeepsItsOwnerUntilTheWorkEnds, "handles-keep") {
  const Buffer buffer = share(types[0], Bytes(shared_size));
  const Event released;
  ASSERT_OK(queue.fill(
      gate, done, Exported(buffer, types[0]).import_into(device, released.set_on_release()), 1U));
  EXPECT_EQ(released.count(), 0);
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(done));
  EXPECT_OK(released.wait());
  EXPECT_EQ(words_of(buffer), Words(shared_size / 4, 1));
}

class UnknownTypes : public DeviceCase {
 protected:
  const std::string type = "carrier_pigeon";
};

CASE(UnknownTypes, OfNativeHandleAreUnsupported, "interop-unknown") {
  EXPECT_CODE(native_handle(device, type), Code::unsupported);
}

CASE(UnknownTypes, OfMemoryAreUnsupportedAndKeepNoOwner, "interop-unknown") {
  const Event released;
  EXPECT_CODE(allocate_shared(device, type, kib), Code::unsupported);
  EXPECT_CODE(export_memory(upload({1}), type), Code::unsupported);
  EXPECT_CODE(import_memory(device, type, 64, kib, released.set_on_release()), Code::unsupported);
  EXPECT_EQ(released.count(), 1);
}

CASE(UnknownTypes, OfSyncAreUnsupported, "interop-unknown") {
  EXPECT_CODE(import_sync(device, type, 0), Code::unsupported);
  EXPECT_CODE(export_sync(device, {}, type, 0, patience), Code::unsupported);
}

class SyncDescriptors : public DeviceCase {
 protected:
  // Gives a descriptor for the fence, which the caller closes.
  int export_or_skip(const Fence& fence) const {
    const Result<uint64_t> exported = export_sync(device, fence, "sync_fd", 0, patience);
    if (exported.status().code() == Code::unsupported) {
      skip("needs the interop ability, with the export of sync_fd");
    }
    return static_cast<int>(*exported);
  }

  // By convention, -1 stands for work that has ended.
  static bool turns_readable(int descriptor) {
    pollfd entry{.fd = descriptor, .events = POLLIN};
    const bool readable =
        descriptor == -1 || poll(&entry, 1, static_cast<int>(patience.count())) == 1;
    close(descriptor);
    return readable;
  }

  const Buffer word = upload_words(device, {0}, Memory::mappable);
};

CASE(SyncDescriptors, HoldWorkUntilTheyAreReadable, "sync-descriptor") {
  const testing::Pipe pipe;
  ASSERT_OK(queue.fill(*import_sync(device, "sync_fd", pipe.source_fd()), done, word, 1U));
  EXPECT_TRUE(stays_pending(done));
  pipe.send("x");
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(word), Words{1});
  EXPECT_EQ(pipe.receive(1), "x") << "what the descriptor held";
}

CASE(SyncDescriptors, MayBeClosedOnceImported, "sync-descriptor") {
  const testing::Pipe pipe;
  const int copy = dup(pipe.source_fd());
  const Fence imported = *import_sync(device, "sync_fd", copy);
  EXPECT_EQ(close(copy), 0);
  EXPECT_TRUE(stays_pending(imported));
  pipe.send("x");
  EXPECT_TRUE(completes(imported));
}

CASE(SyncDescriptors, IncludeThoseOfFences, "sync-descriptor") {
  const FenceDescriptor descriptor = *gate.export_descriptor();
  ASSERT_OK(queue.fill(*import_sync(device, "sync_fd", descriptor.fd()), done, word, 1U));
  EXPECT_TRUE(stays_pending(done));
  ASSERT_OK(gate.signal());
  EXPECT_TRUE(completes(done));
}

CASE(SyncDescriptors, AnExportedOneTurnsReadableAfterTheWork, "interop-sync") {
  const Buffer large = *device.allocate(4 * mib, Memory::mappable);
  ASSERT_OK(queue.fill({}, done, large, 1U));
  ASSERT_TRUE(turns_readable(export_or_skip(done)));
  EXPECT_EQ(large.map(MapAccess::read, 4 * mib - 4)->as<uint32_t>()[0], 1U);
}

CASE(SyncDescriptors, OneForNoWorkIsReadable, "interop-sync") {
  EXPECT_TRUE(turns_readable(export_or_skip({})));
}

}  // namespace
}  // namespace halyard::conformance
