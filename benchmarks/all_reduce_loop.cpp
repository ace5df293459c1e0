// One rank of a job that sums floats over and over, with Halyard or with MPI alone. Rank 0 prints
// the wall time and its own CPU time for one sum.
#include <mpi.h>

#include <algorithm>
#include <halyard/halyard.hpp>
#include <iostream>

#include "harness/stopwatch.hpp"

namespace {

using namespace halyard;

// All ranks have to make the same number of calls, so the clock cannot decide it.
bool time_sums(uint32_t rank, uint32_t count, std::span<float> from, std::span<float> to,
               const auto& sum) {
  const uint64_t calls = std::clamp<uint64_t>((uint64_t{1} << 29) / from.size_bytes(), 4, 50'000);
  std::ranges::fill(from, static_cast<float>(rank + 1));
  for (uint64_t call = 0; call < calls / 4; ++call) {
    sum();
  }
  std::ranges::fill(to, 0.0F);
  sum();
  const bench::Cost start = bench::read_clocks();
  for (uint64_t call = 0; call < calls; ++call) {
    sum();
  }
  const bench::Cost cost = (bench::read_clocks() - start) / static_cast<double>(calls);
  if (rank == 0) {
    std::cout << cost.wall << ' ' << cost.cpu << '\n';
  }
  return std::ranges::count(to, static_cast<float>(count * (count + 1)) / 2) == std::ssize(to);
}

bool with_halyard(uint64_t length) {
  const Device device = open_device("local-task").value();
  const Channel channel = open_channel(device).value();
  const Buffer from = device.allocate(length).value();
  const Buffer to = device.allocate(length).value();
  const Queue queue = device.queue();
  const Semaphore sums = Semaphore::create();
  const auto sum = Collective::all_reduce(Reduction::sum, NumberType::f32, from, to);
  uint64_t done = 0;
  return time_sums(channel.rank(), channel.count(), from.map()->as<float>(), to.map()->as<float>(),
                   [&] {
                     queue.collective({}, sums.at(++done), channel, sum).check();
                     sums.wait(done).check();
                   });
}

// With no support for threads, which is its quickest.
bool with_mpi(uint64_t length) {
  int rank = 0;
  int count = 0;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &count);
  std::vector<float> from(length / sizeof(float));
  std::vector<float> to(from.size());
  const bool right = time_sums(rank, count, from, to, [&] {
    MPI_Allreduce(from.data(), to.data(), static_cast<int>(from.size()), MPI_FLOAT, MPI_SUM,
                  MPI_COMM_WORLD);
  });
  MPI_Finalize();
  return right;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: all_reduce_loop halyard|mpi BYTES\n";
    return 2;
  }
  const uint64_t length = std::stoull(argv[2]);
  if (!(argv[1] == std::string_view("mpi") ? with_mpi(length) : with_halyard(length))) {
    throw std::runtime_error("the sum is wrong");
  }
} catch (const std::exception& error) {
  std::cerr << "all_reduce_loop: " << error.what() << '\n';
  return 1;
}
