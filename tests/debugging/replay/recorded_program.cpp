// recorded_program SCENARIO DEVICE KERNELS [ARGUMENT]: work for the tests to record. It prints a
// sum of all that it reads back. KERNELS has the conformance suite's, of which most scenarios need
// only `affine`.
#include <fcntl.h>
#include <sys/mman.h>

#include <csignal>
#include <cstdio>
#include <map>
#include <numeric>
#include <thread>

#include "halyard/debug.hpp"
#include "halyard/extend.hpp"
#include "halyard/halyard.hpp"

namespace halyard {
namespace {

constexpr uint32_t word_count = 64;
constexpr uint64_t byte_count = word_count * sizeof(uint32_t);
using Words = std::array<uint32_t, word_count>;

Words counting_from(uint32_t first) {
  Words words;
  std::iota(words.begin(), words.end(), first);
  return words;
}

std::span<const std::byte> bytes_of(const Words& words) { return std::as_bytes(std::span(words)); }

Fence new_fence() { return Semaphore::create().at(1); }

class Scenarios {
 public:
  Scenarios(const char* uri, const char* kernels, const char* argument)
      : device_(open_device(uri).value()), kernels_(kernels), argument_(argument) {}

  uint64_t sum() const { return sum_; }

  // Every kind of record but those of executables and external files.
  void transfers() {
    Buffer source;
    {
      const Scope scope("start-up");
      source = device_.upload(bytes_of(counting_from(1))).value();
      source.set_name("a \"quoted\"\nname \x1b[31m\xff");
    }
    CommandRecorder recorder(device_);
    recorder.fill(Range::of_slot(0, 0, byte_count), uint32_t{0x01020304}).barrier();
    recorder.fill(Range::of_slot(0, 1, 3), uint8_t{9}).fill(Range::of_slot(0, 7, 6), uint16_t{513});
    recorder.update(Range::of_slot(0, 16), bytes_of(counting_from(7)).first(8));
    const CommandBuffer commands =
        recorder.copy(source.range(32), Range::of_slot(0, 32)).finish().value();

    for (uint32_t round = 0; round < 2; ++round) {
      const Scope scope("call \"twice\"\t");
      const Semaphore steps = Semaphore::create(10);
      const Buffer target = queue().allocate(steps.at(11), steps.at(12), byte_count).value();
      // Each of these two is submitted before what it waits for.
      queue().execute(steps.at(13), steps.at(14), commands, {target}).check();
      queue()
          .host_call(steps.at(12), steps.at(13),
                     [&] { return source.write(bytes_of(counting_from(100 * round))); })
          .check();
      steps.signal(11).check();
      steps.wait(14).check();
      read_back(target);
      queue().free(steps.at(14), steps.at(15), target).check();
      steps.wait(15).check();
    }

    Words memory = counting_from(5000);
    const File file = File::from_memory(std::as_writable_bytes(std::span(memory)));
    run(&Queue::read, file, 8, source.range(0, 64));
    run(&Queue::write, source, file, 0);
    add(memory);
  }

  // What no replay can reproduce: the time, and memory that nothing wrote.
  void unrepeatable() {
    const Buffer times = device_.upload(bytes_of(counting_from(0))).value();
    const Buffer copy = device_.allocate(byte_count).value();
    const Buffer untouched = device_.allocate(byte_count).value();
    CommandRecorder recorder(device_);
    recorder.timestamp(times.range(8)).barrier().copy(times, copy);
    run(&Queue::execute, recorder.finish().value(), List<Range>());
    Words ignored;
    for (const Buffer& buffer : {copy, untouched}) {
      buffer.read(std::as_writable_bytes(std::span(ignored))).check();
    }
  }

  // The fill is refused, and leaves both the bytes and its signal to the barrier.
  void refusal() {
    const Buffer buffer = device_.upload(bytes_of(counting_from(1)), Memory::mappable).value();
    const Layer faults = load_layer("faults?submit=1").value();
    const Fence done = new_fence();
    std::ignore = queue().fill({}, done, buffer, 0);
    queue().barrier({}, done).check();
    done.wait().check();
    read_back(buffer);
  }

  // One mapping, kept across all the work. With an argument, it is never flushed or invalidated.
  void mapping() {
    const Buffer buffer = device_.allocate(byte_count, Memory::mappable).value();
    const Mapping mapping = buffer.map().value();
    std::ranges::copy(counting_from(1), mapping.as<uint32_t>().begin());
    for (uint32_t round = 0; round < 3; ++round) {
      mapping.as<uint32_t>()[round] = 1000;
      (argument_.empty() ? mapping.flush() : Status()).check();
      start_affine({}, buffer, round).wait().check();
      (argument_.empty() ? mapping.invalidate() : Status()).check();
      add(mapping.as<uint32_t>());
    }
  }

  // The host changes the memory after each submission, but before the work may start.
  void imported() {
    alignas(4096) static std::array<Words, 16> memory;
    const Buffer buffer =
        device_.import_host_memory(std::as_writable_bytes(std::span(memory))).value();
    for (uint32_t round = 0; round < 3; ++round) {
      const Fence gate = new_fence();
      const Fence done = start_affine(gate, buffer, round);
      memory[0][round] = 1000 + round;
      gate.signal().check();
      done.wait().check();
      add(memory[0]);
    }
  }

  // Each mistake of a wrong driver shows in one command only.
  void mixed() {
    const Buffer data = device_.upload(bytes_of(counting_from(1))).value();
    const Buffer other = device_.upload(bytes_of(counting_from(500))).value();
    const Buffer total = device_.upload(bytes_of(counting_from(900))).value();
    other.set_name("other");
    start_affine({}, data, 1).wait().check();
    CommandRecorder recorder(device_);
    recorder.dispatch(kernel("affine"), {word_count}, {data}, {2U, 1U}).barrier();
    recorder.fill(other.range(8, 5), uint8_t{0xee}).barrier();
    recorder.copy(data.range(64, 32), other.range(128)).barrier();
    recorder.dispatch(kernel("add"), {word_count}, {data, other, total});
    run(&Queue::execute, recorder.finish().value(), List<Range>());
    start_affine({}, total, 2).wait().check();
    read_back(total);
  }

  // The wrong driver `rounds_fills_up` errs in bytes that the host maps, but leaves alone.
  void patched() {
    const Buffer buffer = device_.allocate(byte_count, Memory::mappable).value();
    buffer.write(bytes_of(counting_from(500))).check();
    CommandRecorder recorder(device_);
    recorder.fill(buffer.range(8, 5), uint8_t{0xee});
    run(&Queue::execute, recorder.finish().value(), List<Range>());
    buffer.map(MapAccess::write).value().as<uint32_t>()[32] = UINT32_MAX;
    read_back(buffer);
  }

  void polling() {
    const std::array fences = {new_fence(), new_fence()};
    for (int round = 0; round < 2; ++round) {
      for (size_t poll = 0; poll < 100; ++poll) {
        sum_ += fences[poll % 2].wait(std::chrono::seconds(0)).ok() ? 0 : 1;
      }
      indirect();
    }
  }

  void indirect() {
    const Buffer data = device_.upload(bytes_of(counting_from(1))).value();
    const Buffer grid = device_.upload(bytes_of({0, word_count / 2, 1, 1})).value();
    const Fence done = new_fence();
    queue().dispatch_indirect({}, done, kernel("affine"), grid.range(4), {data}, {3U, 4U}).check();
    done.wait().check();
    read_back(data);
  }

  // Four threads keep many operations in flight, and learn of their end only by polling.
  void threads() {
    kernel("affine");
    std::array<Buffer, 4> buffers;
    std::vector<std::jthread> threads;
    for (Buffer& buffer : buffers) {
      buffer = device_.upload(bytes_of(counting_from(1))).value();
      threads.emplace_back([this, &buffer] {
        Fence last;
        for (uint32_t step = 0; step < 20; ++step) {
          last = start_affine(last, buffer, step);
        }
        while (!last.query().value()) {
          std::this_thread::yield();
        }
      });
    }
    threads.clear();
    for (const Buffer& buffer : buffers) {
      read_back(buffer);
    }
  }

  // As many as the argument says, each with contents of its own.
  void calls() {
    for (uint32_t call = 0, count = std::stoul(argument_); call < count; ++call) {
      const Scope scope("call affine");
      const Buffer buffer = device_.upload(bytes_of(counting_from(call))).value();
      start_affine({}, buffer, 1).wait().check();
      read_back(buffer);
    }
  }

  // Reads 1.5 MiB, twice, from offset 1,000 of the file that the argument names.
  void file() {
    const File source = File::open(argument_).value();
    for (int round = 0; round < 2; ++round) {
      const Buffer buffer = device_.allocate(3 << 19).value();
      run(&Queue::read, source, 1000, buffer);
      start_affine({}, buffer, 1).wait().check();
      read_back(buffer);
    }
  }

  // Uses 1 MiB of that file, from offset 65,536, where it is mapped.
  void mapped_file() { use_mapped(false); }
  void changed_mapping() { use_mapped(true); }
  void protected_mapping() { use_mapped(true, PROT_READ); }

  void own_constants() {
    alignas(4096) static constexpr std::array<uint32_t, 1 << 15> table = {1, 2, 3};
    use_constants(std::as_bytes(std::span(table)));
  }

  // The program carries on after a kernel fails.
  void failure() {
    const Fence done = new_fence();
    queue().dispatch({}, done, kernel("fail"), {}, {}, {0U}).check();
    sum_ += done.wait().ok() ? 0 : 1;
    indirect();
  }

  // The wrong driver `crashes_with_no_bindings` dies of the second operation.
  void crash() {
    indirect();
    const Fence done = new_fence();
    queue().dispatch({}, done, kernel("nothing"), {}, {}).check();
    done.wait().check();
  }

  void killed() {
    indirect();
    queue().barrier(new_fence(), {}).check();
    std::raise(SIGKILL);
  }

  // Ends as --hang_timeout does, with the layer that the argument names.
  void hung() {
    const Layer layer = load_layer(argument_).value();
    const Fence started = new_fence();
    const Fence done = new_fence();
    queue()
        .host_call({}, done,
                   [&] {
                     started.signal().check();
                     return new_fence().wait();
                   })
        .check();
    queue().barrier(new_fence(), {}).check();
    started.wait().check();
    const HangWatch watch = watch_for_hangs(std::chrono::milliseconds(1), [&](const std::string&) {
                              std::_Exit(layer.detach().ok() ? 3 : 4);
                            }).value();
    done.wait().check();
  }

  // Attaches the layer that the argument names: before its buffers are made, or after.
  void by_api() {
    const Layer layer = load_layer(argument_).value();
    indirect();
    layer.detach().check();
  }

  void too_late() {
    const Buffer buffer = device_.upload(bytes_of(counting_from(1))).value();
    const Layer layer = load_layer(argument_).value();
    read_back(buffer);
    layer.detach().check();
  }

 private:
  Queue queue() const { return device_.queue(); }

  Kernel kernel(std::string_view name) {
    if (!executable_) {
      executable_ = device_.load_executable_file(kernels_).value();
    }
    return executable_.kernel(executable_.kernels().size() == 1 ? "" : name).value();
  }

  void run(auto operation, const auto&... arguments) const {
    const Fence done = new_fence();
    (queue().*operation)({}, done, arguments...).check();
    done.wait().check();
  }

  Fence start_affine(const Fence& wait, const Buffer& buffer, uint32_t addend) {
    Fence done = new_fence();
    queue().dispatch(wait, done, kernel("affine"), {word_count}, {buffer}, {3U, addend}).check();
    return done;
  }

  void use_mapped(bool change_it, int protection = PROT_READ | PROT_WRITE) {
    constexpr size_t length = 1 << 20;
    auto* mapped =
        static_cast<std::byte*>(mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE,
                                     open(argument_.c_str(), O_RDONLY), 1 << 16));
    if (change_it) {
      mapped[4100] = ~mapped[4100];
    }
    mprotect(mapped, length, protection);
    use_constants({mapped, length});
  }

  void use_constants(std::span<const std::byte> bytes) {
    const Buffer weights = device_.import_constant_memory(bytes).value();
    const Buffer target = device_.allocate(byte_count).value();
    run(&Queue::copy, weights.range(4096, byte_count), target);
    read_back(target);
  }

  void add(std::span<const uint32_t> words) {
    for (const uint32_t word : words) {
      sum_ = sum_ * 31 + word;
    }
  }

  void read_back(const Buffer& buffer) {
    Words words;
    buffer.read(std::as_writable_bytes(std::span(words))).check();
    add(words);
  }

  Device device_;
  std::string kernels_;
  std::string argument_;
  Executable executable_;
  uint64_t sum_ = 0;
};

}  // namespace
}  // namespace halyard

int main(int argc, char** argv) try {
  using halyard::Scenarios;
  const std::map<std::string_view, void (Scenarios::*)()> by_name = {
      {"transfers", &Scenarios::transfers},
      {"unrepeatable", &Scenarios::unrepeatable},
      {"refusal", &Scenarios::refusal},
      {"mapping", &Scenarios::mapping},
      {"imported", &Scenarios::imported},
      {"mixed", &Scenarios::mixed},
      {"indirect", &Scenarios::indirect},
      {"threads", &Scenarios::threads},
      {"calls", &Scenarios::calls},
      {"file", &Scenarios::file},
      {"mapped_file", &Scenarios::mapped_file},
      {"failure", &Scenarios::failure},
      {"crash", &Scenarios::crash},
      {"killed", &Scenarios::killed},
      {"by_api", &Scenarios::by_api},
      {"too_late", &Scenarios::too_late},
      {"changed_mapping", &Scenarios::changed_mapping},
      {"patched", &Scenarios::patched},
      {"polling", &Scenarios::polling},
      {"hung", &Scenarios::hung},
      {"protected_mapping", &Scenarios::protected_mapping},
      {"own_constants", &Scenarios::own_constants}};
  if (argc < 4) {
    throw std::invalid_argument("usage: recorded_program SCENARIO DEVICE KERNELS [ARGUMENT]");
  }
  Scenarios scenarios(argv[2], argv[3], argc > 4 ? argv[4] : "");
  (scenarios.*by_name.at(argv[1]))();
  std::printf("%llu\n", static_cast<unsigned long long>(scenarios.sum()));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
