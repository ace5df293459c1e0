// Loading kernels that run on the host, and the workers that run them.
#include <pthread.h>

#include <atomic>
#include <cstring>

#include "core/mock_driver.hpp"
#include "halyard/extend.hpp"
#include "halyard/kernel.h"

namespace halyard::testing {
namespace {

// Runs a kernel that has one binding, and returns that binding's words.
std::vector<uint32_t> run(const Device& device, const Executable& executable, uint32_t workgroups,
                          List<Constant> constants = {}) {
  std::vector<uint32_t> words(workgroups + 1);
  const Buffer buffer = device.upload(std::as_bytes(std::span(words))).value();
  const Fence done = Semaphore::create().at(1);
  EXPECT_OK(device.queue().dispatch({}, done, executable.kernel().value(), {workgroups}, {buffer},
                                    constants));
  EXPECT_OK(done.wait(patience));
  EXPECT_OK(buffer.read(std::as_writable_bytes(std::span(words))));
  return words;
}

Result<Executable> load(const std::string& bytes, const ExecutableOptions& options = {}) {
  return open_device()->load_executable(std::as_bytes(std::span(bytes)), options);
}

TEST(HostKernels, LibraryLoadedAfterAnotherIsNotMistakenForIt) {
  const Device device = open_device().value();
  // The first of these is linked so that it can never be unloaded.
  for (const auto& [name, value] :
       {std::pair{"store_one", 1U}, {"store_two", 2U}, {"store_one", 1U}}) {
    EXPECT_EQ(run(device, device.load_executable_file(kernel_file(name)).value(), 1)[0], value);
  }
}

TEST(HostKernels, EachBuildOfACppKernelUsesItsOwnTables) {
  const Device device = open_device().value();
  EXPECT_EQ(run(device, device.load_executable_file(kernel_file("table_ten")).value(), 5),
            (std::vector<uint32_t>{10, 11, 12, 13, 14, 0}));
  EXPECT_EQ(run(device, device.load_executable_file(kernel_file("table_twenty")).value(), 5),
            (std::vector<uint32_t>{20, 21, 22, 23, 24, 0}));
}

TEST(HostKernels, UnloadingReleasesTheDescriptor) {
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const std::string library = contents_of(kernel_file("store_two"));
  ASSERT_OK(load(library));
  const auto before = descriptors();
  ASSERT_OK(load(library));
  EXPECT_EQ(descriptors(), before);
}

TEST(HostKernels, BadFilesGetAClearError) {
  const std::string library = contents_of(kernel_file("store_two"));
  EXPECT_ERROR(load(""), Code::invalid_argument, "empty");
  EXPECT_ERROR(load("int main() {}"), Code::invalid_argument, "not a shared object");
  EXPECT_ERROR(load(library.substr(0, 1000)), Code::invalid_argument, "truncated");
  EXPECT_ERROR(load(contents_of(HALYARD_FORWARDING_DRIVER)), Code::invalid_argument,
               "HY_EXPORT_KERNELS");
  EXPECT_ERROR(load(library, {.format = "ptx"}), Code::unsupported, "halyard-cpu");
  EXPECT_ERROR(load(library, {.specializations = {{0, 1}}}), Code::unsupported, "specialisation");
  EXPECT_ERROR(open_device()->load_executable_file("/absent.so"), Code::not_found, "/absent.so");
  EXPECT_ERROR(open_device()->load_executable_file("/"), Code::io_error, "directory");
}

// A format whose whole content is the word that its kernel stores.
Result<HostExecutable> load_word(const hy_host& /*host*/, const hy_executable_source& source) {
  struct Program : hy_host_kernel {
    uint32_t word;
    hy_entry entry;
  };
  const auto program = std::make_shared<Program>();
  std::memcpy(&program->word, source.data, sizeof(program->word));
  program->run = [](const hy_host_kernel* self, const hy_kernel_call* call, uint64_t first,
                    uint64_t end, uint32_t) {
    auto* words = static_cast<uint32_t*>(call->bindings[0]);
    std::fill(words + first, words + end, static_cast<const Program*>(self)->word);
    return HY_OK;
  };
  program->entry = {sizeof(hy_entry), 1, HY_ANY_COUNT, {1, 1, 1}, "word", program.get()};
  return HostExecutable{{&program->entry, 1}, program};
}

TEST(HostKernels, ProgramCanAddAFormat) {
  static const Status registered = register_host_loader("word", load_word);
  ASSERT_OK(registered);
  EXPECT_ERROR(register_host_loader("word", load_word), Code::failed_precondition, "already");
  const Device device = open_device().value();
  const uint32_t word = 77;
  const auto executable = device.load_executable(std::as_bytes(std::span(&word, 1)), {"word"});
  EXPECT_EQ(run(device, executable.value(), 2), (std::vector<uint32_t>{77, 77, 0}));
}

TEST(HostKernels, AFormatReachesDevicesThatAreOpenAlready) {
  static int registrations = 0;
  const std::string format = "late-word-" + std::to_string(++registrations);
  const Device device = open_device().value();
  const DeviceInfo& before = device.info();
  const std::vector<std::string> earlier_formats = before.formats;
  MockDriver mock;
  const Device without_host_kernels = mock.open();

  ASSERT_OK(register_host_loader(format, load_word));
  EXPECT_EQ(std::ranges::count(device.info().formats, format), 1);
  EXPECT_EQ(&device.info(), &device.info());
  const uint32_t word = 78;
  const auto executable = device.load_executable(std::as_bytes(std::span(&word, 1)), {format});
  EXPECT_EQ(run(device, executable.value(), 2), (std::vector<uint32_t>{78, 78, 0}));
  EXPECT_EQ(before.formats, earlier_formats) << "another thread may be reading it";
  EXPECT_EQ(without_host_kernels.info().formats, std::vector<std::string>{"mock"});
}

TEST(CpuQueue, StorageOfFailedWorkIsReusedWithoutItsFailure) {
  const Device device = open_device("local-task?memory_limit=1MiB").value();
  const Queue queue = device.queue();
  const Kernel kernel = device.load_executable_file(kernel_file("rendezvous"))->kernel().value();
  const auto words = std::make_shared<std::array<uint32_t, 4097>>();
  const Buffer arrivals =
      device.import_host_memory(std::as_writable_bytes(std::span(*words)), words).value();

  // The kernel waits for a second arrival, and then a grid past the limit fails the stream.
  const Semaphore first = Semaphore::create();
  const Buffer buffer = queue.allocate({}, first.at(1), 1 << 20).value();
  ASSERT_OK(queue.dispatch(first.at(1), first.at(2), kernel, {1}, {arrivals}, {2}));
  ASSERT_OK(queue.fill(first.at(2), first.at(3), buffer, UINT32_MAX));
  ASSERT_OK(queue.dispatch_indirect(first.at(3), first.at(4), kernel, buffer, {arrivals}, {0}));
  ASSERT_OK(queue.free(first.at(4), first.at(5), buffer));
  const Fence second = Semaphore::create().at(1);
  ASSERT_OK(queue.allocate({}, second, 1 << 20));

  ++std::atomic_ref(words->front());
  EXPECT_ERROR(first.wait(5, patience), Code::out_of_range, "limit");
  EXPECT_OK(second.wait(patience));
}

TEST(CpuQueue, LongChainOfEmptyGridsNeedsNoStack) {
  const Device device = open_device("local-sync").value();
  const Kernel kernel = device.load_executable_file(kernel_file("store_two"))->kernel().value();
  const Buffer zeros = device.upload(std::vector<std::byte>(12)).value();
  const Semaphore steps = Semaphore::create();
  constexpr uint64_t length = 20000;
  ASSERT_OK(
      device.queue().dispatch(steps.at(1), steps.at(2), kernel, {1}, {device.allocate(4).value()}));
  for (uint64_t step = 2; step < length; ++step) {
    ASSERT_OK(device.queue().dispatch_indirect(steps.at(step), steps.at(step + 1), kernel, zeros,
                                               {zeros}));
  }
  // The kernel runs last in its cascade, when the whole chain is in the driver.
  pthread_attr_t small_stack;
  pthread_attr_init(&small_stack);
  pthread_attr_setstacksize(&small_stack, 1200 << 10);
  pthread_t thread{};
  const auto release = [](void* semaphore) -> void* {
    EXPECT_OK(static_cast<const Semaphore*>(semaphore)->signal(1));
    return nullptr;
  };
  Semaphore argument = steps;
  ASSERT_EQ(pthread_create(&thread, &small_stack, release, &argument), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&small_stack);
  EXPECT_OK(steps.wait(length, patience));
}

TEST(Workers, CountIsWhatTheUriSaysEvenPastTheCores) {
  const Device device = open_device("local-task://?workers=7").value();
  const auto words =
      run(device, device.load_executable_file(kernel_file("rendezvous")).value(), 7, {7});
  EXPECT_EQ(std::ranges::count(words, 0U), 0) << "each worker index is used once";
}

TEST(Workers, HostCallsThatComputeAreNotTakenForBlocked) {
  const Device device = open_device().value();
  const uint32_t cores = device.info().concurrency;
  std::atomic<uint32_t> running = 0;
  std::atomic<bool> crowded = false;
  const auto compute = [&] {
    crowded = ++running > cores + 16 || crowded;
    for (const auto start = std::chrono::steady_clock::now();
         std::chrono::steady_clock::now() - start < std::chrono::milliseconds(60);) {
    }
    --running;
    return Status();
  };
  Fence all;
  for (uint32_t i = 0; i < cores + 24; ++i) {
    const Timepoint done = Semaphore::create().at(1);
    ASSERT_OK(device.queue().host_call({}, done, compute));
    all.insert(done);
  }
  ASSERT_OK(all.wait(patience));
  EXPECT_FALSE(crowded);
}

TEST(Workers, DevicesShareOnePool) {
  const auto threads = [] {
    size_t count = 0;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      std::string name;
      std::ifstream(task.path() / "comm") >> name;
      count += name == "halyard-worker" ? 1 : 0;
    }
    return count;
  };
  std::vector<Device> devices;
  for (int i = 0; i < 4; ++i) {
    const Device& device = devices.emplace_back(open_device("local-task?workers=3").value());
    run(device, device.load_executable_file(kernel_file("rendezvous")).value(), 3, {3});
  }
  EXPECT_GE(threads(), 3U);
  EXPECT_LE(threads(), std::max(7U, open_device()->info().concurrency));
}

}  // namespace
}  // namespace halyard::testing
