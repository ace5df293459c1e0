#include "harness/report.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>
#include <system_error>

namespace halyard::bench {
namespace {

void print_columns(std::string_view name, std::string_view ratio, std::string_view target,
                   std::string_view verdict) {
  fmt::print("\n{:<58} {:>10} {:>9}  {}\n", name, ratio, target, verdict);
}

// Longer than any row, even one that has to export and compile its model first.
constexpr unsigned row_limit_seconds = 30 * 60;

// A thread that hangs in this process cannot be stopped, so the run ends.
void give_up(int /*signal*/) {
  constexpr std::string_view message = "halyard_bench: the next row did not end in 30 minutes\n";
  std::ignore = write(STDERR_FILENO, message.data(), message.size());
  _exit(1);
}

}  // namespace

Report::Report() {
  std::signal(SIGALRM, give_up);
  fmt::print("Times are medians per operation, ± half the interquartile range.\n");
  print_columns("Work", "Ratio", "Target", "Result");
}

void Report::run(const Row& row) {
  Entry entry{row.name, row.target};
  std::string_view verdict;
  std::vector<std::string> details;
  alarm(row_limit_seconds);
  try {
    const Measurement measurement = row.measure();
    entry.ratio = measurement.ratio;
    verdict = entry.met() ? "met" : "MISSED";
    details = measurement.details;
  } catch (const Skipped& reason) {
    verdict = "skipped";
    details = {reason.what()};
  } catch (const std::exception& error) {
    verdict = "FAILED";
    details = {error.what()};
    failed_ = true;
  }
  alarm(0);

  print_columns(row.name, entry.ratio ? fmt::format("{:.3g}×", *entry.ratio) : "-",
                fmt::format("≤ {}×", row.target), verdict);
  for (const std::string& line : details) {
    fmt::print("    {}\n", line);
  }
  std::fflush(stdout);
  entries_.push_back(entry);
}

void Report::write_json(const std::filesystem::path& path) const {
  using Json = nlohmann::ordered_json;
  Json list = Json::array();
  for (const Entry& entry : entries_) {
    list.push_back({{"name", entry.name},
                    {"ratio", entry.ratio ? Json(*entry.ratio) : Json(nullptr)},
                    {"target", entry.target},
                    {"met", entry.met()}});
  }
  std::ofstream file(path);
  file << list.dump(2) << '\n';
  file.close();
  if (!file) {
    throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
  }
}

}  // namespace halyard::bench
