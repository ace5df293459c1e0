// Submits small operations on one thread, for their instructions to be counted.
//   submit_loop dispatch|fill|commands COUNT
#include <iostream>

#include "halyard/extend.hpp"
#include "halyard/halyard.hpp"
#include "harness/folders.hpp"

using namespace halyard;

int main(int argc, char** argv) try {
  if (argc != 3) {
    throw std::invalid_argument("it takes a kind of operation and a count");
  }
  const std::string_view kind = argv[1];
  const Device device = open_device("local-sync").value();
  const Queue queue = device.queue();
  const Buffer buffer = device.allocate(256).value();
  const Kernel kernel = device.load_executable_file(bench::kernel_folder() / "bench_kernels.so")
                            ->kernel("count_calls")
                            .value();
  const CommandBuffer commands =
      CommandRecorder(device).dispatch(kernel, {}, {Range::of_slot(0)}).finish().value();

  const Semaphore steps = Semaphore::create();
  const uint64_t count = std::stoull(argv[2]);
  for (uint64_t step = 0; step < count; ++step) {
    const Fence wait = steps.at(step);
    const Fence signal = steps.at(step + 1);
    if (kind == "fill") {
      queue.fill(wait, signal, buffer, 1).check();
    } else if (kind == "dispatch") {
      queue.dispatch(wait, signal, kernel, {}, {buffer}).check();
    } else {
      queue.execute(wait, signal, commands, {buffer}).check();
    }
  }
  steps.wait(count).check();
  std::cout << (attach_layer({sizeof(hy_layer), HY_LAYER_VERSION}).ok() ? "with" : "without");
} catch (const std::exception& error) {
  std::cerr << "submit_loop: " << error.what() << '\n';
  return 1;
}
