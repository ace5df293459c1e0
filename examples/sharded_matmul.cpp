// Multiplies two matrices, neither of which any rank holds whole: mpirun -n 4 sharded_matmul
//
// Each rank has some rows of A and some columns of B. The parts of B travel around a ring, and
// while one is being multiplied, the next is on its way.
#include <halyard/halyard.hpp>
#include <iostream>
#include <map>

namespace {

using namespace halyard;

constexpr uint32_t part = 128;  // each rank's rows of A, and its columns of B
constexpr uint32_t depth = 256;
constexpr uint32_t tile = 64;  // the square of the product that one workgroup computes

// Small whole numbers, so that the product is exact.
float a_at(uint32_t row, uint32_t k) { return static_cast<float>((row * 7 + k * 3) % 11) - 5; }
float b_at(uint32_t k, uint32_t column) { return static_cast<float>((k + column * 5) % 13) - 6; }

Buffer upload_matrix(const Device& device, uint32_t rows, uint32_t columns, const auto& value_at) {
  std::vector<float> values(size_t{rows} * columns);
  for (uint32_t i = 0; i < values.size(); ++i) {
    values[i] = value_at(i / columns, i % columns);
  }
  return device.upload(std::as_bytes(std::span(values))).value();
}

Kernel load_matmul(const Device& device) {
  const std::string& format = device.info().formats.front();
  const std::map<std::string, std::string> suffix = {
      {"halyard-cpu", "so"}, {"spirv", "spv"}, {"cuda", "fatbin"}};
  ExecutableOptions options;
  if (format == "cuda") {
    options.launches = {{.workgroup_size = {16, 16, 1}}};
  }
  return device.load_executable_file(HALYARD_KERNEL_DIR "/matmul." + suffix.at(format), options)
      ->kernel()
      .value();
}

uint32_t count_wrong(const Buffer& block, uint32_t first_row, uint32_t first_column) {
  std::vector<float> values(size_t{part} * part);
  block.read(std::as_writable_bytes(std::span(values))).check();
  uint32_t wrong = 0;
  for (uint32_t i = 0; i < values.size(); ++i) {
    float expected = 0;
    for (uint32_t k = 0; k < depth; ++k) {
      expected += a_at(first_row + i / part, k) * b_at(k, first_column + i % part);
    }
    wrong += values[i] == expected ? 0 : 1;
  }
  return wrong;
}

bool multiply_on(const Device& device) {
  const Channel channel = open_channel(device).value();
  const uint32_t rank = channel.rank();
  const uint32_t count = channel.count();
  const Queue queue = device.queue();
  const Kernel matmul = load_matmul(device);

  const Buffer a = upload_matrix(
      device, part, depth, [&](uint32_t row, uint32_t k) { return a_at(rank * part + row, k); });
  Buffer present = upload_matrix(device, depth, part, [&](uint32_t k, uint32_t column) {
    return b_at(k, rank * part + column);
  });
  Buffer coming = device.allocate(present.size()).value();

  // Both halves of a step wait only for the step before, so they run at the same time.
  const Semaphore computed = Semaphore::create();
  const Semaphore passed = Semaphore::create();
  std::vector<Buffer> blocks;
  for (uint32_t step = 0; step < count; ++step) {
    const Fence ready = {computed.at(step), passed.at(step)};
    if (step + 1 < count) {
      const uint32_t left = (rank + count - 1) % count;
      const auto pass_on = Collective::send_receive(left, present, (rank + 1) % count, coming);
      queue.collective(ready, passed.at(step + 1), channel, pass_on).check();
    }
    blocks.push_back(device.allocate(sizeof(float) * part * part).value());
    queue
        .dispatch(ready, computed.at(step + 1), matmul, {part / tile, part / tile},
                  {a, present, blocks.back()}, {part, part, depth})
        .check();
    std::swap(present, coming);
  }
  computed.wait(count).check();

  uint32_t wrong = 0;
  for (uint32_t step = 0; step < count; ++step) {
    wrong += count_wrong(blocks[step], rank * part, (rank + step) % count * part);
  }
  const Buffer total = device.upload(std::as_bytes(std::span(&wrong, 1))).value();
  const auto add_up = Collective::all_reduce(Reduction::sum, NumberType::u32, total, total);
  queue.collective({}, passed.at(count), channel, add_up).check();
  passed.wait(count).check();
  total.read(std::as_writable_bytes(std::span(&wrong, 1))).check();
  if (rank == 0) {
    std::cout << "a product of " << count * part << " x " << count * part << " over " << count
              << (count == 1 ? " rank: " : " ranks: ") << wrong << " wrong values\n";
  }
  return wrong == 0;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 2) {
    std::cerr << "usage: sharded_matmul [DEVICE]\n";
    return 2;
  }
  return multiply_on(open_device(argc == 2 ? argv[1] : "").value()) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "sharded_matmul: " << error.what() << '\n';
  return 1;
}
