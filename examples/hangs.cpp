// Two programs that would hang, and what their timed-out waits say.
#include <halyard/halyard.hpp>
#include <iostream>

using namespace halyard;
using namespace std::chrono_literals;

Semaphore named(std::string_view name) {
  Semaphore semaphore = Semaphore::create();
  semaphore.set_name(name);
  return semaphore;
}

int main() try {
  const Device device = open_device().value();
  const Queue queue = device.queue();
  const Buffer frame = device.allocate(4096).value();
  frame.set_name("frame");

  const Semaphore camera = named("camera");
  const Semaphore cleared = named("cleared");
  queue.fill(camera.at(1), cleared.at(1), frame, 0).check();
  std::cout << cleared.wait(1, 10ms).message() << '\n';

  const Semaphore drawn = named("drawn");
  const Semaphore shown = named("shown");
  queue.fill(shown.at(1), drawn.at(1), frame, 0).check();
  queue.barrier(drawn.at(1), shown.at(1)).check();
  std::cout << shown.wait(1, 10ms).message() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
