// `halyard bench`: times calls to one function of a compiled program, or else a device.
#include <algorithm>
#include <cmath>
#include <ctime>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

#include "bench_device.hpp"
#include "call_flags.hpp"
#include "common_flags.hpp"
#include "console.hpp"
#include "support/text.hpp"

namespace halyard::tools {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr std::string_view bench_notes =
    R"(Calls are made one after another, on the same inputs, and each is timed until its results are
complete. The first is not timed: --output and --expected_output apply to it.

With --device and no --module, it measures the driver: latency, rates, bandwidth, each operation, and
what each optional ability gains. --seconds is then the time for each figure (default 0.1).

Examples:
  halyard bench --module=model.vmfb --input=@x.npy --seconds=5 --json=times.json
  halyard bench --device=vulkan)";

constexpr double default_seconds = 1;
constexpr uint64_t min_default_calls = 5;

struct BenchOptions {
  CallFlags call;
  std::optional<uint64_t> calls;
  std::optional<double> seconds;
  std::filesystem::path json;
};

Result<uint64_t> parse_calls(std::string_view text) {
  HALYARD_ASSIGN(const uint64_t calls, parse_integer(text, 0, INT64_MAX));
  if (calls == 0) {
    return invalid("there must be one call at least");
  }
  return calls;
}

Result<double> parse_seconds(std::string_view text) {
  HALYARD_ASSIGN(const double seconds, parse_real<double>(text));
  if (!std::isfinite(seconds) || seconds <= 0) {
    return invalid("{} is not a finite number above 0", quote(text));
  }
  return seconds;
}

// The times of all calls, or past a limit an even sample of them, so that they add little to the
// memory that is being measured.
class Latencies {
 public:
  void add(Seconds time) {
    constexpr size_t max_samples = 65536;
    const auto microseconds = static_cast<float>(time.count() * 1e6);
    slowest_ = std::max(slowest_, microseconds);
    if (++count_ <= max_samples) {
      samples_.push_back(microseconds);
    } else if (const uint64_t place = random_() % count_; place < max_samples) {
      samples_[place] = microseconds;
    }
  }

  uint64_t count() const { return count_; }
  double slowest() const { return slowest_; }

  // The least time that this fraction of the calls do not exceed.
  double percentile(double fraction) {
    const auto rank = std::ceil(fraction * static_cast<double>(samples_.size()));
    const auto place = samples_.begin() + static_cast<ptrdiff_t>(rank) - 1;
    std::ranges::nth_element(samples_, place);
    return *place;
  }

 private:
  std::vector<float> samples_;
  uint64_t count_ = 0;
  float slowest_ = 0;
  std::mt19937_64 random_;
};

// Not from getrusage, whose figure starts at the size of the process that started this one.
Result<uint64_t> peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  uint64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> kibibytes) {
      return kibibytes * 1024;
    }
  }
  return Status(Code::unavailable, "/proc/self/status does not give the peak memory");
}

Result<nlohmann::ordered_json> measure(const PreparedCall& call, const BenchOptions& options) {
  const auto is_enough = [&](uint64_t calls, Seconds elapsed) {
    if (!options.calls && !options.seconds) {
      return calls >= min_default_calls && elapsed.count() >= default_seconds;
    }
    return calls >= options.calls.value_or(1) && elapsed.count() >= options.seconds.value_or(0);
  };
  Latencies latencies;
  const std::clock_t cpu_start = std::clock();
  const Clock::time_point start = Clock::now();
  Clock::time_point last = start;
  while (!is_enough(latencies.count(), last - start)) {
    HALYARD_TRY(call.function.call(call.inputs).status());
    const Clock::time_point now = Clock::now();
    latencies.add(now - std::exchange(last, now));
  }
  const double cpu_seconds = static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
  HALYARD_ASSIGN(const uint64_t resident, peak_resident_bytes());
  return nlohmann::ordered_json{
      {"version", 1},
      {"function", call.function.name()},
      {"device", call.device.info().uri},
      {"calls", latencies.count()},
      {"median_us", latencies.percentile(0.5)},
      {"p90_us", latencies.percentile(0.9)},
      {"p99_us", latencies.percentile(0.99)},
      {"max_us", latencies.slowest()},
      {"calls_per_second", static_cast<double>(latencies.count()) / Seconds(last - start).count()},
      {"mean_cpu_us", cpu_seconds * 1e6 / static_cast<double>(latencies.count())},
      {"peak_memory_bytes", resident},
      {"peak_buffer_bytes", call.device.memory_statistics().peak_used},
  };
}

std::string describe(const nlohmann::ordered_json& report) {
  const auto number = [&](const char* key) { return report[key].get<double>(); };
  constexpr double mebibyte = 1 << 20;
  return fmt::format(
      "@{} on {}, {}\n"
      "  median       {:.2f} us\n"
      "  90%          {:.2f} us\n"
      "  99%          {:.2f} us\n"
      "  slowest      {:.2f} us\n"
      "  rate         {:.1f} calls per second\n"
      "  peak memory  {:.1f} MiB in the process, {:.1f} MiB of buffers on the device\n",
      printable(report["function"].get<std::string>()), report["device"].get<std::string>(),
      counted(report["calls"].get<uint64_t>(), "call"), number("median_us"), number("p90_us"),
      number("p99_us"), number("max_us"), number("calls_per_second"),
      number("peak_memory_bytes") / mebibyte, number("peak_buffer_bytes") / mebibyte);
}

// The file is opened first, so that a bad path does not waste the measurement.
Outcome measure_and_save(const std::filesystem::path& path,
                         const std::function<Outcome(nlohmann::ordered_json&)>& job) {
  const std::string writing = "writing " + path.string();
  std::unique_ptr<formats::AtomicFile> file;
  if (!path.empty()) {
    auto opened = formats::AtomicFile::open(path);
    HALYARD_TRY(opened.status().with_context(writing));
    file = *std::move(opened);
  }
  nlohmann::ordered_json report;
  if (Outcome outcome = job(report); outcome.exit != Exit::success || !file) {
    return outcome;
  }
  const std::string text =
      report.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
  HALYARD_TRY(file->write(std::as_bytes(std::span(text))).with_context(writing));
  return file->commit().with_context(writing);
}

Outcome bench(const PreparedCall& call, const BenchOptions& options) {
  return measure_and_save(options.json, [&](nlohmann::ordered_json& report) -> Outcome {
    const ResultOptions& delivery = options.call.delivery;
    Outcome first = delivery.outputs.empty() && delivery.expected.empty()
                        ? Outcome(call.function.call(call.inputs).status())
                        : call_and_deliver(call, delivery);
    if (first.exit != Exit::success) {
      return first;
    }
    HALYARD_ASSIGN(report, measure(call, options));
    return print(describe(report));
  });
}

Outcome bench_driver(const BenchOptions& options) {
  const CallFlags& call = options.call;
  const DeviceFlags& devices = call.program.devices;
  if (!call.inputs.empty() || !call.function.empty() || options.calls) {
    return {Exit::wrong_call, invalid("--module is required for --function, --input and --calls")};
  }
  if (devices.uris.size() != 1) {
    return {Exit::wrong_call,
            invalid("--module is required, or one --device to measure by itself")};
  }
  return with_debugging(call.program.debugging, devices.driver_path, [&] {
    return measure_and_save(options.json, [&](nlohmann::ordered_json& report) -> Outcome {
      HALYARD_ASSIGN(report, bench_device(devices.uris[0], devices.driver_path,
                                          options.seconds.value_or(0.1)));
      return Exit::success;
    });
  });
}

}  // namespace

Command bench_command() {
  const auto options = std::make_shared<BenchOptions>();
  std::vector<Flag> flags = call_flags(options->call);
  flags.insert(
      flags.end(),
      {
          {"calls", "N", "Time this many calls at least", store(options->calls, parse_calls)},
          {"seconds", "X", "Go on for this long at least (with neither, 1 s and 5 calls)",
           store(options->seconds, parse_seconds)},
          {"json", "FILE", "Also write the figures there", store(options->json, as_path)},
      });
  return {"bench", "Time a function of a model or a compiled program, or measure a device",
          std::string(bench_notes), std::move(flags), [options] {
            if (const ProgramFlags& program = options->call.program;
                program.modules.empty() && program.devices.listings.empty()) {
              return bench_driver(*options);
            }
            if (job_place().count > 1 && (options->seconds || !options->calls)) {
              return Outcome(Exit::wrong_call,
                             invalid("all ranks have to make the same number of calls, so "
                                     "give --calls and not --seconds"));
            }
            return with_call(options->call,
                             [&](const PreparedCall& call) { return bench(call, *options); });
          }};
}

}  // namespace halyard::tools
