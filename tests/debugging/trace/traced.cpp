// traced DEVICE KERNELS SCENARIO: small programs whose traces the tests know.
#include <malloc.h>

#include <halyard/debug.hpp>
#include <halyard/halyard.hpp>
#include <iostream>

namespace {

using namespace halyard;

Semaphore named_semaphore(const std::string& name) {
  Semaphore semaphore = Semaphore::create();
  semaphore.set_name(name);
  return semaphore;
}

// The host releases a file read, which releases a copy and three kernels, which the host awaits.
void run_diamond(const Device& device, const Kernel& add) {
  const Scope scope("diamond");
  const Queue queue = device.queue();
  const Buffer in = *device.allocate(4 << 20);
  const Buffer out = *device.allocate(4 << 20);
  const Semaphore step = named_semaphore("step");
  const Semaphore left = named_semaphore("left");
  const Semaphore right = named_semaphore("right");
  const auto part = [&](uint64_t index) { return out.range(index << 20, 1 << 20); };
  const CommandBuffer sums = *CommandRecorder(device)
                                  .dispatch(add, {4096}, {in, in, part(0)})
                                  .dispatch(add, {4096}, {in, in, part(1)})
                                  .barrier()
                                  .dispatch(add, {4096}, {part(0), part(1), part(2)})
                                  .finish();
  sums.set_name("sums");
  queue.execute(step.at(2), left.at(1), sums).check();
  queue.copy(step.at(2), right.at(1), in.range(0, 1 << 20), part(3)).check();
  queue.read(step.at(1), step.at(2), *File::open("/proc/self/exe"), 0, in.range(0, 4096)).check();
  step.signal(1).check();
  // With a deadline, the waiting thread leaves the kernels to the workers.
  Fence{left.at(1), right.at(1)}.wait(std::chrono::minutes(5)).check();
}

// Requests that are all ready at once, and so wait for each other.
void run_crowded(const Device& device, const Kernel& add) {
  const Buffer in = *device.allocate(1 << 20);
  const Fence start = Semaphore::create().at(1);
  Fence all;
  for (int request = 0; request < 8; ++request) {
    const Timepoint done = Semaphore::create().at(1);
    device.queue()
        .dispatch(start, done, add, {request % 2 == 0 ? 4096U : 1U},
                  {in, in, *device.allocate(1 << 20)})
        .check();
    all.insert(done);
  }
  start.signal().check();
  all.wait(std::chrono::minutes(5)).check();
}

void run_failure(const Device& device) {
  const Semaphore step = named_semaphore("a\"\n\x1b\xff");
  const Scope scope("b\xc0\r\xf0\x9f");
  device.queue().barrier(step.at(1), step.at(2)).check();
  device.queue()
      .host_call({}, step.at(1), [] { return Status(Code::io_error, "no\xfe\tluck"); })
      .check();
  std::ignore = step.wait(2);
}

void run_namesakes(const Device& device, const Device& other) {
  for (const Device& each : {device, other, other}) {
    const Fence done = Semaphore::create().at(1);
    each.queue().fill({}, done, *each.allocate(64), 0U).check();
    done.wait().check();
  }
}

// Prints the heap's size after some rounds, and after four times as many.
void run_long(const Device& device, const Kernel& add) {
  const Buffer in = *device.allocate(64);
  const Semaphore timeline = Semaphore::create();
  for (uint64_t round = 1; round <= 6'000; ++round) {
    const Scope scope("round");
    const Fence added = Semaphore::create().at(1);
    device.queue().dispatch({}, added, add, {}, {in, in, *device.allocate(64)}).check();
    device.queue().barrier(added, timeline.at(round)).check();
    timeline.wait(round).check();
    if (round == 1'500 || round == 6'000) {
      std::cout << mallinfo2().uordblks << '\n';
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) {
    return 2;
  }
  const Device device = *open_device(argv[1]);
  const Executable executable = *device.load_executable_file(argv[2]);
  const Kernel add = *executable.kernel(executable.kernels().size() == 1 ? "" : "add");
  const std::string_view scenario = argv[3];
  if (scenario == "reloaded") {
    device.load_executable_file(argv[2]).status().check();
  }
  if (scenario == "start-up") {
    const Scope scope(scenario);
    run_crowded(device, add);
  }
  if (scenario == "crowded") {
    run_crowded(device, add);
  } else if (scenario == "namesakes") {
    run_namesakes(device, *open_device(argv[1]));
  } else if (scenario == "failure") {
    run_failure(device);
  } else if (scenario == "long") {
    run_long(device, add);
  } else {
    run_diamond(device, add);
  }
  if (scenario == "hang") {
    named_semaphore("never").wait(1).check();
  } else if (scenario == "exit") {
    device.queue().barrier(named_semaphore("never").at(1), {}).check();
    std::exit(0);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 3;
}
