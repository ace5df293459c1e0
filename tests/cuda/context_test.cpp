// Finding devices, and living in a process with other users of CUDA.
#include <sys/wait.h>

#include <algorithm>
#include <thread>

#include "fixture.hpp"
#include "support/fork.hpp"

namespace halyard::testing {
namespace {

class Context : public DriverTest {
 protected:
  static void whole_job(const Device& device) {
    const Buffer data = upload(device, {1});
    const Buffer pinned = upload(device, {0}, Memory::mappable);
    const CommandBuffer commands = CommandRecorder(device)
                                       .dispatch(portable(device, "affine"), {}, {data}, {2, 0})
                                       .barrier()
                                       .copy(data, pinned)
                                       .finish()
                                       .value();
    for (int i = 0; i < 3; ++i) {
      run(device, commands).check();
    }
    EXPECT_EQ(words_of(pinned), Words{8});
  }

  static CUcontext current() {
    CUcontext context = nullptr;
    check(cuCtxGetCurrent(&context));
    return context;
  }
};

std::vector<DeviceInfo> listed_devices() {
  const std::vector<DriverInfo> drivers = list_drivers();
  return std::ranges::find(drivers, "cuda", &DriverInfo::name)->devices;
}

TEST_F(Context, ListingCreatesNoContext) {
  change_settings([](auto& settings) { settings.devices = 2; });
  const std::vector<DeviceInfo> devices = listed_devices();
  ASSERT_EQ(devices.size(), 2);
  EXPECT_EQ(devices[1].name, "CUDA test double 1");
  EXPECT_EQ(devices[1].limits.max_workgroups, (std::array<uint32_t, 3>{0x7fffffff, 65535, 65535}));
  EXPECT_EQ(cuda_double::statistics().contexts_created, 0);
}

TEST_F(Context, TheComputeCapabilityIsAPropertyWhetherListedOrOpen) {
  change_settings([](auto& settings) { settings.architecture = 86; });
  const decltype(DeviceInfo::properties) expected{{"compute_capability_major", "8"},
                                                  {"compute_capability_minor", "6"}};
  EXPECT_EQ(listed_devices().at(0).properties, expected);
  EXPECT_EQ(open().info().properties, expected);
}

TEST_F(Context, TheMemoryOfAnIntegratedGpuIsCountedOnce) {
  const std::vector<HeapInfo> heaps = listed_devices().at(0).heaps;
  EXPECT_EQ(open().memory_statistics().limit, heaps.at(0).capacity + heaps.at(1).capacity);
  change_settings([](auto& settings) { settings.integrated = true; });
  EXPECT_EQ(open().memory_statistics().limit, heaps.at(0).capacity);
}

TEST_F(Context, ChoosesByIndexOrUuid) {
  change_settings([](auto& settings) { settings.devices = 2; });
  EXPECT_EQ(open().info().name, "CUDA test double 0");
  EXPECT_EQ(open("cuda://1").info().uuid, "d1d1d1d1-d1d1-d1d1-d1d1-d1d1d1d1d1d1");
  const Device second = open("cuda://d1d1d1d1-d1d1-d1d1-d1d1-d1d1d1d1d1d1");
  EXPECT_EQ(native_handle(second, "CUdevice").value(), 1);
  whole_job(second);
  EXPECT_EQ(open_device("cuda://2").status().code(), Code::not_found);
}

TEST_F(Context, SharesThePrimaryContextAndLeavesItUsable) {
  RawClient library;
  const CUdeviceptr memory = library.allocate(4);
  check(cuMemsetD32Async(memory, 7, 1, library.stream));
  {
    const Device device = open();
    EXPECT_EQ(native_handle(device, "CUcontext").value(),
              reinterpret_cast<uintptr_t>(library.context));
    whole_job(device);
  }
  EXPECT_EQ(library.download(memory, 1), Words{7});
  EXPECT_EQ(cuda_double::statistics().contexts_created, 1);
}

TEST_F(Context, LeavesTheThreadsContextAsItWas) {
  change_settings([](auto& settings) { settings.devices = 2; });
  whole_job(open());
  EXPECT_EQ(current(), nullptr);
  const RawClient library(1);
  whole_job(open());
  EXPECT_EQ(current(), library.context);
}

TEST_F(Context, ObjectsCanBeDroppedOnAnyThread) {
  Device device = open();
  Buffer buffer = upload(device, {1});
  Kernel kernel = portable(device, "count");
  EXPECT_OK(run(device, kernel, {buffer}));
  std::thread([&] { device = {}; }).join();
  std::thread([&] { kernel = {}; }).join();
  std::thread([&] { buffer = {}; }).join();
}

TEST_F(Context, DoesNotSpoilAnotherLibrarysCapture) {
  const RawClient library;
  cuda_double::begin_global_capture(library.stream);
  const Device device = open();
  whole_job(device);
  const auto handle = reinterpret_cast<uintptr_t>(library.stream);
  EXPECT_ERROR(import_sync(device, "CUstream", handle), Code::failed_precondition, "captur");
  EXPECT_ERROR(export_sync(device, {}, "CUstream", handle), Code::failed_precondition, "captur");
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  check(cuThreadExchangeStreamCaptureMode(&mode));
  EXPECT_EQ(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

TEST_F(Context, DoesNotWaitForTheNullStream) {
  RawClient library;
  const Device device = open();
  const Buffer data = upload(device, {1});
  const Kernel count = portable(device, "count");
  const Held held(nullptr);
  library.record(nullptr);
  EXPECT_OK(run(device, count, {data}));
  EXPECT_EQ(cuda_double::statistics().blocking_streams, 0);
}

TEST_F(Context, WorksWithEachVersionOfTheDriver) {
  for (const int version : {12000, 12030, 12040, 13000}) {
    const auto job = [version] {
      change_settings([=](auto& settings) { settings.version = version; });
      const Device device = open();
      const Buffer data = upload(device, {1});
      const std::string ptx =
          ptx_entry(".param .u64 out", ".reg .b64 a; ld.param.u64 a, [out]; st.global.u32 [a], 5;");
      run(device, load(device, ptx)->kernel().value(), {data}).check();
      std::fprintf(stderr, "word %u, late loads %lu, cuFuncLoad %s", words_of(data)[0],
                   cuda_double::statistics().late_loads,
                   cuda_double::calls("cuFuncLoad") > 0 ? "used" : "unused");
      _exit(0);
    };
    EXPECT_EXIT(
        job(), ::testing::ExitedWithCode(0),
        std::string("word 5, late loads 0, cuFuncLoad ") + (version >= 12040 ? "used" : "unused"));
  }
}

TEST_F(Context, AForkedChildMakesNoCall) {
  Device device = open();
  Buffer data = upload(device, {1});
  Kernel count = portable(device, "count");
  EXPECT_OK(run(device, count, {data}));
  const pid_t child = fork_child();
  if (child == 0) {
    alarm(patience.count());
    const bool refused = !run(device, count, {data}).ok() && !device.allocate(1 << 30).ok() &&
                         is_error(open_device("cuda").status(), Code::unavailable, "forked");
    data = {};
    count = {};
    device = {};
    _exit(refused ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_OK(run(device, count, {data}));
  EXPECT_EQ(words_of(data), Words{3});
}

TEST_F(Context, StaticObjectsOutliveCuda) {
  for (const bool with_pending_work : {false, true}) {
    const auto leave = [with_pending_work] {
      alarm(patience.count());
      // Made before cuInit, so destroyed after CUDA has shut down.
      static struct {
        Device device;
        Buffer data;
        Kernel count;
      } kept;
      kept.device = open();
      kept.data = upload(kept.device, {1});
      kept.count = portable(kept.device, "count");
      whole_job(kept.device);
      if (with_pending_work) {
        cuda_double::hold(stream_of(kept.device, compute_queue));
        kept.device.queue().dispatch({}, new_fence(), kept.count, {}, {kept.data}).check();
      }
      std::exit(0);
    };
    EXPECT_EXIT(leave(), ::testing::ExitedWithCode(0), "");
  }
}

}  // namespace
}  // namespace halyard::testing
