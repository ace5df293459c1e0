#include "trace/profile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <vector>

namespace halyard::trace {

void Profile::add(const Device& device, const std::string& kernel, uint64_t nanoseconds,
                  bool on_device_clock) {
  Times& times = devices_[device][kernel];
  ++times.count;
  times.total += nanoseconds;
  times.least = std::min(times.least, nanoseconds);
  times.most = std::max(times.most, nanoseconds);
  times.on_device_clock = times.on_device_clock && on_device_clock;
}

std::string Profile::text() const {
  const auto micro = [](uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e3; };
  std::string text = devices_.empty() ? "profile: no command ran\n" : "";
  std::map<std::string, std::set<uint64_t>> ids_by_name;
  for (const auto& [device, kernels] : devices_) {
    ids_by_name[device.name].insert(device.id);
  }
  for (const auto& [device, kernels] : devices_) {
    const std::string title = ids_by_name[device.name].size() == 1
                                  ? device.name
                                  : fmt::format("{} (device {})", device.name, device.id);
    std::vector<std::pair<std::string, Times>> rows(kernels.begin(), kernels.end());
    std::ranges::stable_sort(rows, std::greater(),
                             [](const auto& row) { return row.second.total; });
    uint64_t total = 0;
    bool on_device_clock = true;
    for (const auto& [kernel, times] : rows) {
      total += times.total;
      on_device_clock = on_device_clock && times.on_device_clock;
    }
    text +=
        fmt::format("profile of {}{}: {:.3f} ms{}\n", device.in_start_up ? "start-up on " : "",
                    title, micro(total) / 1e3,
                    on_device_clock ? "" : " (* timed by the host, from hand-over to completion)");
    text += " share    total ms     runs     mean us      min us      max us  kernel\n";
    for (const auto& [kernel, times] : rows) {
      text += fmt::format("{:5.1f}% {:11.3f} {:8} {:11.1f} {:11.1f} {:11.1f}  {}{}\n",
                          100 * micro(times.total) / micro(std::max<uint64_t>(total, 1)),
                          micro(times.total) / 1e3, times.count,
                          micro(times.total) / static_cast<double>(times.count), micro(times.least),
                          micro(times.most), kernel, times.on_device_clock ? "" : " *");
    }
  }
  return text;
}

}  // namespace halyard::trace
