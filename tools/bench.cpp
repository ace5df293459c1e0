// `halyard bench`: times calls to one function of a compiled program.
#include <algorithm>
#include <cmath>
#include <ctime>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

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

Example:
  halyard bench --module=model.vmfb --input=@x.npy --seconds=5 --json=times.json)";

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

Outcome bench(const PreparedCall& call, const BenchOptions& options) {
  const std::string writing = "writing " + options.json.string();
  std::unique_ptr<formats::AtomicFile> file;
  if (!options.json.empty()) {
    auto opened = formats::AtomicFile::open(options.json);
    HALYARD_TRY(opened.status().with_context(writing));
    file = *std::move(opened);
  }
  const ResultOptions& delivery = options.call.delivery;
  Outcome first = delivery.outputs.empty() && delivery.expected.empty()
                      ? Outcome(call.function.call(call.inputs).status())
                      : call_and_deliver(call, delivery);
  if (first.exit != Exit::success) {
    return first;
  }
  HALYARD_ASSIGN(const nlohmann::ordered_json report, measure(call, options));
  HALYARD_TRY(print(describe(report)));
  if (!file) {
    return Exit::success;
  }
  const std::string text =
      report.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
  HALYARD_TRY(file->write(std::as_bytes(std::span(text))).with_context(writing));
  return file->commit().with_context(writing);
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
  return {"bench", "Time a function of a model or a compiled program", std::string(bench_notes),
          std::move(flags), [options] {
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
