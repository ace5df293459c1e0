#include "bench_device.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench_operations.hpp"
#include "console.hpp"
#include "support/uri.hpp"

namespace halyard::tools {
namespace {

constexpr uint64_t burst = 256;

// One open device, and the pieces of work that are timed on it. Failures throw.
class DeviceTimer {
 public:
  DeviceTimer(Device device, double seconds) : device_(std::move(device)), seconds_(seconds) {}

  const Device& device() const { return device_; }

  // Returns the median seconds of a call. The first is left out, since it may prepare the others.
  double time(const std::function<Status()>& work) const {
    using Clock = std::chrono::steady_clock;
    work().check();
    std::vector<double> times;
    for (double total = 0; times.size() < 3 || (total < seconds_ && times.size() < 1'000'000);
         total += times.back()) {
      const Clock::time_point start = Clock::now();
      work().check();
      times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
    }
    std::ranges::sort(times);
    return times[times.size() / 2];
  }

  // `submit` signals the fence that it is given.
  double time_on_queue(const std::function<Status(const Fence&)>& submit) const {
    const Semaphore steps = Semaphore::create();
    uint64_t step = 0;
    return time([&] {
      HALYARD_TRY(submit(steps.at(++step)));
      return steps.wait(step);
    });
  }

  double time_commands(const CommandBuffer& commands) const {
    return time_on_queue([&](const Fence& done) { return queue_.execute({}, done, commands); });
  }

  double smallest_command() const {
    return time_on_queue(
        [&](const Fence& done) { return queue_.copy({}, done, cell(0), cell(1)); });
  }

  double link_of_a_chain() const {
    return time_on_queue([&](const Fence& done) {
             const Semaphore links = Semaphore::create();
             for (uint64_t i = 1; i <= burst; ++i) {
               HALYARD_TRY(queue_.copy(links.at(i - 1), i == burst ? done : Fence(links.at(i)),
                                       cell(i - 1), cell(i)));
             }
             return Status();
           }) /
           burst;
  }

  double one_of_a_burst() const {
    return time([&] {
             Fence all;
             for (uint64_t i = 1; i <= burst; ++i) {
               const Fence done = Semaphore::create().at(1);
               HALYARD_TRY(queue_.copy({}, done, cell(0), cell(i)));
               all.extend(done);
             }
             return all.wait();
           }) /
           burst;
  }

  double recorded_command() const {
    CommandRecorder recorder(device_);
    for (uint64_t i = 1; i <= burst; ++i) {
      recorder.copy(cell(i - 1), cell(i)).barrier();
    }
    return time_commands(*recorder.finish()) / burst;
  }

  double timed_command() const {
    const Buffer times = *device_.allocate(16);
    return time_commands(*CommandRecorder(device_)
                              .timestamp(times.range(0, 8))
                              .barrier()
                              .copy(cell(0), cell(1))
                              .barrier()
                              .timestamp(times.range(8))
                              .finish());
  }

  double copy_from_the_cpu() const {
    const Buffer source =
        *open_host_device()->upload(std::vector<std::byte>(1 << 20), Memory::mappable);
    const Buffer target = *device_.allocate(source.size());
    return time_on_queue([&](const Fence& done) { return queue_.copy({}, done, source, target); });
  }

 private:
  Range cell(uint64_t index) const { return cells_.range(index * cell_size_, cell_size_); }

  Device device_;
  double seconds_;
  Queue queue_ = device_.queue();
  uint64_t cell_size_ = std::max(device_.info().limits.binding_alignment, 4U);
  Buffer cells_ = *device_.upload(std::vector<std::byte>((burst + 1) * cell_size_));
};

class DeviceFigures {
 public:
  void start_group(std::string_view group) {
    group_ = group;
    print(fmt::format("{}\n", group)).check();
  }

  void add(const std::string& name, double value, std::string_view unit) {
    rows.push_back({{"group", group_}, {"name", name}, {"value", value}, {"unit", unit}});
    print(fmt::format("  {:<52} {:>12.{}f} {}\n", name, value,
                      value < 1      ? 3
                      : value < 1000 ? 2
                                     : 0,
                      unit))
        .check();
  }

  nlohmann::ordered_json rows = nlohmann::ordered_json::array();

 private:
  std::string_view group_;
};

void measure_submissions(const DeviceTimer& timer, DeviceFigures& figures) {
  const Buffer word = *timer.device().allocate(4);
  std::array<std::byte, 4> bytes{};
  figures.start_group("latency");
  figures.add("the smallest command, until its wait ends", timer.smallest_command() * 1e6, "us");
  figures.add("a write of 4 bytes", timer.time([&] { return word.write(bytes); }) * 1e6, "us");
  figures.add("a read of 4 bytes", timer.time([&] { return word.read(bytes); }) * 1e6, "us");
  figures.start_group("rate");
  figures.add("independent submissions", 1 / timer.one_of_a_burst(), "per second");
  figures.add("submissions in a chain", 1 / timer.link_of_a_chain(), "per second");
  figures.add("commands in a command buffer", 1 / timer.recorded_command(), "per second");
}

void measure_bandwidth(const DeviceTimer& timer, DeviceFigures& figures) {
  const Device& device = timer.device();
  const Queue queue = device.queue();
  const HeapInfo heap = *std::ranges::max_element(device.info().heaps, {}, &HeapInfo::device_local);
  figures.start_group("bandwidth");
  for (const uint64_t size : {4 << 10, 64 << 10, 1 << 20, 64 << 20}) {
    if (size >
        std::min({heap.max_allocation, heap.capacity / 4, device.memory_statistics().limit / 4})) {
      break;
    }
    std::vector<std::byte> bytes(size, std::byte{1});
    const Buffer first = *device.upload(bytes);
    const Buffer second = *device.upload(bytes);
    const auto add = [&](std::string_view direction, double seconds) {
      figures.add(fmt::format("{}, {}", direction, format_size(size)),
                  static_cast<double>(size) / seconds / 1e9, "GB/s");
    };
    add("host to device", timer.time([&] { return first.write(bytes); }));
    add("device to host", timer.time([&] { return first.read(bytes); }));
    add("copy on the device", timer.time_on_queue([&](const Fence& done) {
      return queue.copy({}, done, first, second);
    }));
    add("fill", timer.time_on_queue(
                    [&](const Fence& done) { return queue.fill({}, done, first, 0x01020304U); }));
  }
}

void measure_operations(const DeviceTimer& timer, DeviceFigures& figures) {
  const std::span<const hy_offer> offers = offered_operations(timer.device());
  if (!offers.empty()) {
    figures.start_group("operations");
  }
  for (size_t i = 0; i < offers.size(); ++i) {
    const TypicalOperation operation = *typical_operation(timer.device(), offers[i]);
    figures.add(fmt::format("offer {}: {}", i, operation.name),
                operation.work / timer.time_commands(operation.commands) / 1e9,
                operation.is_product ? "GFLOP/s" : "G elements/s");
  }
}

// Each ability, with the work that it is meant to speed up.
struct AbilityTrial {
  std::string_view ability;
  std::string_view work;
  double (DeviceTimer::*measure)() const;
};

constexpr AbilityTrial ability_trials[] = {
    {"semaphore", "a chain of submissions", &DeviceTimer::link_of_a_chain},
    {"fence", "the smallest command", &DeviceTimer::smallest_command},
    {"waiters_poll", "the smallest command", &DeviceTimer::smallest_command},
    {"prepared", "a command buffer that runs again", &DeviceTimer::recorded_command},
    {"timestamps", "a timed command", &DeviceTimer::timed_command},
    {"host_import", "a copy of 1 MiB from the CPU", &DeviceTimer::copy_from_the_cpu}};

}  // namespace

Result<nlohmann::ordered_json> bench_device(const std::string& uri, const DriverPath& driver_path,
                                            double seconds) try {
  // One instance is open at a time, since the device may take only one client.
  const auto open = [&](const std::string& chosen) {
    return DeviceTimer(*open_device(chosen, driver_path), seconds);
  };
  DeviceFigures figures;
  DeviceInfo info;
  {
    const DeviceTimer timer = open(uri);
    info = timer.device().info();
    HALYARD_TRY(print(printable(fmt::format("{}: {}", info.uri, info.name)) + '\n'));
    measure_submissions(timer, figures);
    measure_bandwidth(timer, figures);
    measure_operations(timer, figures);
  }
  for (bool is_first = true; const auto& [ability, work, measure] : ability_trials) {
    if (std::ranges::count(info.abilities, ability) > 0) {
      if (std::exchange(is_first, false)) {
        figures.start_group("gain from each ability");
      }
      const double with = (open(uri).*measure)();
      const double without =
          (open(detail::with_option(uri, "disable", std::string(ability))).*measure)();
      figures.add(fmt::format("{}, on {}", ability, work), without / with, "times as fast");
    }
  }
  return nlohmann::ordered_json{{"version", 1},
                                {"device", info.uri},
                                {"device_name", info.name},
                                {"driver_version", info.driver_version},
                                {"figures", std::move(figures.rows)}};
} catch (const Exception& error) {
  return error.status();
}

}  // namespace halyard::tools
