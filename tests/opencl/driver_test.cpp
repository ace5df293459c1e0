// What the conformance suite cannot see of the opencl driver: its format, and its use of OpenCL.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>

#include <atomic>

#include "halyard/device.hpp"
#include "support/expect.hpp"

namespace {

// The three OpenCL functions below stand in front of the loader's, and follow this.
struct {
  std::atomic<bool> hold_next_fill;
  std::atomic<cl_event> gate;  // what the held fill waits for
  std::atomic<cl_event> held_fill;
  std::atomic<int> waits_for_held_fill;
  std::atomic<bool> refuse_next_fill;
  std::atomic<bool> commands_fail;
} script;

template <auto function>
auto real(const char* name) {
  return reinterpret_cast<decltype(function)>(dlsym(RTLD_NEXT, name));
}

}  // namespace

[[gnu::visibility("default")]] cl_int clEnqueueFillBuffer(
    cl_command_queue command_queue, cl_mem buffer, const void* pattern, size_t pattern_size,
    size_t offset, size_t size, cl_uint num_events_in_wait_list, const cl_event* event_wait_list,
    cl_event* event) {
  const auto fill = real<clEnqueueFillBuffer>(__func__);
  if (script.refuse_next_fill.exchange(false)) {
    return CL_OUT_OF_RESOURCES;
  }
  if (!script.hold_next_fill.exchange(false)) {
    return fill(command_queue, buffer, pattern, pattern_size, offset, size, num_events_in_wait_list,
                event_wait_list, event);
  }
  cl_context context = nullptr;
  clGetCommandQueueInfo(command_queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, nullptr);
  cl_event gate = clCreateUserEvent(context, nullptr);
  const cl_int code =
      fill(command_queue, buffer, pattern, pattern_size, offset, size, 1, &gate, event);
  script.gate = gate;
  script.held_fill = *event;
  return code;
}

[[gnu::visibility("default")]] cl_int clEnqueueBarrierWithWaitList(cl_command_queue command_queue,
                                                                   cl_uint num_events_in_wait_list,
                                                                   const cl_event* event_wait_list,
                                                                   cl_event* event) {
  script.waits_for_held_fill +=
      num_events_in_wait_list == 1 && event_wait_list[0] == script.held_fill;
  return real<clEnqueueBarrierWithWaitList>(__func__)(command_queue, num_events_in_wait_list,
                                                      event_wait_list, event);
}

[[gnu::visibility("default")]] cl_int clGetEventInfo(cl_event event, cl_event_info name,
                                                     size_t size, void* value, size_t* size_ret) {
  if (script.commands_fail && name == CL_EVENT_COMMAND_EXECUTION_STATUS) {
    *static_cast<cl_int*>(value) = CL_OUT_OF_RESOURCES;
    return CL_SUCCESS;
  }
  return real<clGetEventInfo>(__func__)(event, name, size, value, size_ret);
}

namespace halyard::testing {
namespace {

using namespace std::string_literals;
using Words = std::array<uint32_t, 4>;

class OpenCl : public ::testing::Test {
 protected:
  Result<Executable> load(const std::string& source, const Launch& launch = {}) const {
    return device.load_executable(std::as_bytes(std::span(source)), {.launches = {launch}});
  }

  // Runs the only kernel, on `buffer`.
  Status run(const std::string& source, const Launch& launch, Grid grid = {},
             List<Constant> constants = {}) const {
    const Kernel kernel = load(source, launch)->kernel().value();
    const Fence done = Semaphore::create().at(1);
    HALYARD_TRY(device.queue().dispatch({}, done, kernel, grid, {buffer}, constants));
    return done.wait(patience);
  }

  Fence fill(uint32_t queue, uint64_t offset, uint32_t value, const Fence& wait = {}) const {
    Fence done = Semaphore::create().at(1);
    EXPECT_OK(device.queue(queue).fill(wait, done, buffer.range(offset, 4), value));
    return done;
  }

  Words words() const {
    Words words{};
    EXPECT_OK(buffer.read(std::as_writable_bytes(std::span(words))));
    return words;
  }

  // How often OpenCL is told that a fill on queue 1 waits for a held one, at 0, on queue 0.
  int waits_of_fill_at(uint64_t offset, bool ordered) const {
    script.waits_for_held_fill = 0;
    script.hold_next_fill = true;
    const Fence first = fill(0, 0, 1);
    const Fence second = fill(1, offset, 2, ordered ? first : Fence{});
    cl_event gate = script.gate.exchange(nullptr);
    EXPECT_EQ(clSetUserEventStatus(gate, CL_COMPLETE), CL_SUCCESS);
    EXPECT_OK(Fence::join({first, second}).wait(patience));
    clReleaseEvent(gate);
    script.held_fill = nullptr;
    return script.waits_for_held_fill;
  }

  static constexpr uint64_t far = 8192;
  Device device = open_device("opencl", {OPENCL_DRIVER}).value();
  Buffer buffer = device.allocate(2 * far).value();
};

TEST_F(OpenCl, SourceThatDoesNotBuildGivesTheLog) {
  EXPECT_ERROR(load("kernel void k() { misspelt = 1; }"), Code::invalid_argument, "'misspelt'");
}

TEST_F(OpenCl, WhatIsNotSourceWithAKernelIsRefused) {
  EXPECT_ERROR(load("int f(void) { return 1; }"), Code::invalid_argument, "has no kernel");
  EXPECT_ERROR(load("\xFF\xFEk\0e\0"s), Code::invalid_argument, "UTF-16");
  EXPECT_ERROR(load("\xEF\xBB\xBF"), Code::invalid_argument, "is empty");
}

TEST_F(OpenCl, SourceMayHaveAByteOrderMarkAndCarriageReturns) {
  ASSERT_OK(run("\xEF\xBB\xBF#define N \\\r\n 7\r\nkernel void k(global uint* o) { *o = N; }\r\n",
                {{1, 1, 1}}));
  EXPECT_EQ(words()[0], 7U);
}

TEST_F(OpenCl, TheLaunchSizesTheWorkgroupAndItsLocalMemory) {
  ASSERT_OK(run(R"(kernel void k(float scale, local uint* shared, global uint* out, int start) {
                     shared[get_local_id(0)] = start + scale * get_global_id(0);
                     barrier(CLK_LOCAL_MEM_FENCE);
                     out[get_global_id(0)] = shared[1 - get_local_id(0)];
                   })",
                {{2, 1, 1}, 8}, {2}, {10.0F, 5}));
  EXPECT_EQ(words(), (Words{15, 5, 35, 25}));
}

TEST_F(OpenCl, TheSourceCanSizeTheWorkgroup) {
  const std::string source = R"(
      kernel __attribute__((reqd_work_group_size(4, 2, 1))) void k(global uint4* out) {
        *out = (uint4)(get_local_size(0), get_local_size(1), get_global_size(0), get_global_size(1));
      })";
  ASSERT_OK(run(source, {}, {3, 5}));
  EXPECT_EQ(words(), (Words{4, 2, 12, 10}));
}

TEST_F(OpenCl, AKernelThatCannotRunSaysWhy) {
  const auto reason = [&](const std::string& more, const Launch& launch, const char* text) {
    const Status status = run("kernel void k(global uint* out" + more + ") {}", launch);
    EXPECT_NE(status.message().find(text), std::string::npos) << status.message();
  };
  reason("", {}, "no workgroup size");
  reason("", {{1, 1 << 20, 1}}, "1048576 in y");
  reason("", {{256, 256, 1}}, "65536 items");
  reason("", {{1, 1, 1}, 1 << 30}, "1073741824 bytes of local memory");
  reason(", ulong wide", {{1, 1, 1}}, "'wide' has the type ulong");
  reason(", local int* a", {{1, 1, 1}}, "local pointer has no size");
  reason(", local int* a, local int* b", {{1, 1, 1}, 4}, "more than one local pointer");
}

TEST_F(OpenCl, ASemaphoreBetweenQueuesIsAnEvent) { EXPECT_EQ(waits_of_fill_at(far, true), 1); }

TEST_F(OpenCl, UnorderedWorkWaitsOnlyIfItsSubBuffersOverlap) {
  EXPECT_EQ(waits_of_fill_at(far, false), 0);
  EXPECT_EQ(waits_of_fill_at(4, false), 1);
}

TEST_F(OpenCl, ARefusedCommandFailsOnlyItsSubmission) {
  script.refuse_next_fill = true;
  EXPECT_ERROR(fill(0, 0, 1).wait(patience), Code::out_of_memory, "cannot fill");
  ASSERT_OK(fill(0, 0, 2).wait(patience));
  EXPECT_EQ(words()[0], 2U);
}

TEST_F(OpenCl, AFailedCommandLosesTheDevice) {
  script.commands_fail = true;
  EXPECT_ERROR(fill(0, 0, 1).wait(patience), Code::device_lost, "command failed (error -5)");
  script.commands_fail = false;
}

TEST_F(OpenCl, AFailedFlushLosesTheDevice) {
  const Buffer mappable = device.allocate(16, Memory::mappable).value();
  const Words values = {1, 2, 3, 4};
  script.commands_fail = true;
  EXPECT_ERROR(mappable.write(std::as_bytes(std::span(values))), Code::device_lost, "(error -5)");
  script.commands_fail = false;
  EXPECT_ERROR(device.allocate(far), Code::device_lost, "(error -5)");
}

TEST_F(OpenCl, BindingsAreRefusedWhereOpenClLeavesThemUndefined) {
  const std::string source = R"(
      kernel void add(global uint* out, global const uint* in) { out[1] = in[0] + 1; }
      kernel void look_up(global uint* out, constant uint* table) { out[1] = table[0]; })";
  const Executable both = load(source, {{1, 1, 1}}).value();
  const auto dispatch = [&](const char* name, const Range& out, const Range& in) {
    const Fence done = Semaphore::create().at(1);
    HALYARD_TRY(device.queue().dispatch({}, done, both.kernel(name).value(), {}, {out, in}));
    return done.wait(patience);
  };
  ASSERT_OK(fill(0, 0, 6).wait(patience));
  ASSERT_OK(dispatch("add", buffer, buffer.range(0, 4)));
  EXPECT_EQ(words()[1], 7U);
  EXPECT_ERROR(dispatch("add", buffer, buffer.range(far)), Code::unsupported, "overlaps binding 1");

  cl_platform_id platform = nullptr;
  cl_device_id first = nullptr;
  cl_ulong longest = 0;
  clGetPlatformIDs(1, &platform, nullptr);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &first, nullptr);
  clGetDeviceInfo(first, CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE, sizeof(longest), &longest, nullptr);
  const Buffer table = device.allocate(longest + 4).value();
  ASSERT_OK(dispatch("look_up", buffer, table.range(0, longest)));
  EXPECT_ERROR(dispatch("look_up", buffer, table), Code::out_of_range, "a constant pointer takes");
}

}  // namespace
}  // namespace halyard::testing
