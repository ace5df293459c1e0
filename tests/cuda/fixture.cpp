#include "fixture.hpp"

#include <thread>

namespace halyard::testing {

CUstream stream_of(const Device& device, uint32_t queue) {
  return reinterpret_cast<CUstream>(native_handle(device, "CUstream", queue).value());
}

Held::Held(const Device& device, uint32_t queue) : Held(stream_of(device, queue)) {}

void Held::release() {
  if (!std::exchange(released_, true)) {
    cuda_double::release(stream_);
  }
}

void DriverTest::TearDown() {
  EXPECT_TRUE(cuda_double::wait_until_no_context()) << "the driver kept a context";
}

Result<Executable> DriverTest::load(const Device& device, std::string_view image,
                                    const Launch& launch) {
  return device.load_executable(std::as_bytes(std::span(image)), {.launches = {launch}});
}

Kernel DriverTest::portable(const Device& device, const char* name) {
  return load(device, kernel_file("conformance_portable.fatbin"))->kernel(name).value();
}

Kernel DriverTest::special(const Device& device, const char* name, const Launch& launch) {
  return load(device, kernel_file("cuda_driver_test.fatbin"), launch)->kernel(name).value();
}

Buffer DriverTest::upload(const Device& device, const Words& words, Memory memory) {
  return device.upload(std::as_bytes(std::span(words)), memory).value();
}

Words DriverTest::words_of(const Buffer& buffer) {
  Words words(buffer.size() / sizeof(uint32_t));
  buffer.read(std::as_writable_bytes(std::span(words))).check();
  return words;
}

Status DriverTest::run(const Device& device, const Kernel& kernel, List<Range> bindings,
                       List<Constant> constants) {
  const Fence done = new_fence();
  HALYARD_TRY(device.queue().dispatch({}, done, kernel, {}, bindings, constants));
  return done.wait(patience);
}

Status DriverTest::run(const Device& device, const CommandBuffer& commands, List<Range> table,
                       uint32_t queue) {
  const Fence done = new_fence();
  HALYARD_TRY(device.queue(queue).execute({}, done, commands, table));
  return done.wait(patience);
}

void DriverTest::wait_until(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error("a condition did not come true in time");
    }
    std::this_thread::yield();
  }
}

Calls DriverTest::calls_during(const Device& device, const std::function<void()>& body) {
  const auto so_far = [&] {
    Calls calls = cuda_double::calls();
    // A thread that watches events makes these too, on a stream of its own.
    for (const char* function : {"cuEventRecord", "cuStreamWaitEvent"}) {
      calls[function] = 0;
      for (uint32_t queue = 0; queue < device.info().queues.size(); ++queue) {
        calls[function] += cuda_double::calls_on(stream_of(device, queue), function);
      }
    }
    return calls;
  };
  Calls before = so_far();
  body();
  Calls made;
  for (const auto& [function, count] : so_far()) {
    if (count > before[function]) {
      made[function] = count - before[function];
    }
  }
  for (const char* function : {"cuCtxPushCurrent", "cuCtxPopCurrent", "cuEventQuery",
                               "cuEventSynchronize", "cuThreadExchangeStreamCaptureMode"}) {
    made.erase(function);
  }
  return made;
}

}  // namespace halyard::testing
