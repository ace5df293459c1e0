#include "accelerator.hpp"

#include <algorithm>
#include <fstream>

#include "halyard/compile.hpp"
#include "halyard/operations.h"
#include "support/text.hpp"

namespace halyard::pjrt {

const Accelerator::Opened& Accelerator::opened() {
  if (is_open_.load(std::memory_order_acquire)) {
    return opened_;
  }
  const std::lock_guard lock(mutex_);
  if (!is_open_) {
    const std::string& compile = settings_.compile;
    if (!compile.empty() && compile != "auto" && compile != "always") {
      fail(Code::invalid_argument, "HALYARD_JAX_COMPILE is {}, but must be auto or always",
           quote(compile));
    }
    const Result<Device> device = open_device(uri_, settings_.driver_path);
    device.status().with_context("HALYARD_DEVICE").check();
    const bool has_only_operations =
        std::ranges::all_of(device->info().formats,
                            [](const std::string& name) { return name == HY_OPERATIONS_FORMAT; });
    const Device home =
        has_only_operations ? *open_device("local-task", settings_.driver_path) : *device;
    const DeviceInfo& info = home.info();
    const bool is_host = info.waiters_run_work && info.limits.binding_alignment <= 64 &&
                         std::ranges::count(info.abilities, "host_import") > 0;
    opened_ = {*device, home, is_host, compile == "always"};
    is_open_.store(true, std::memory_order_release);
  }
  return opened_;
}

Result<Function> Accelerator::load(const std::string& name, const std::string& text,
                                   bool is_checked) {
  constexpr size_t longest_kept = 4096, most_kept = 1024;
  const Device& device = opened().device;
  if (const std::lock_guard lock(mutex_); short_programs_.contains(text)) {
    return short_programs_.at(text);
  }
  const auto write = [&](const std::filesystem::path& file) {
    std::ofstream stream(file, std::ios::binary);
    return (stream << text << std::flush) ? Status()
                                          : Status(Code::io_error, "cannot write " + file.string());
  };
  std::string stem = name.empty() ? "program" : name.substr(0, 100);
  std::ranges::replace_if(stem, [](unsigned char each) { return std::isalnum(each) == 0; }, '_');
  HALYARD_ASSIGN(const Program program,
                 load_model({stem + ".mlir", text, write},
                            {.devices = {device}, .driver_path = settings_.driver_path},
                            {.check = is_checked, .default_python = settings_.python}));
  HALYARD_ASSIGN(const Function function, program.function());
  if (text.size() <= longest_kept) {
    const std::lock_guard lock(mutex_);
    if (short_programs_.size() < most_kept) {
      short_programs_.emplace(text, function);
    }
  }
  return function;
}

void Accelerator::run_on_host(const Fence& wait, const Fence& signal, std::function<void()> work) {
  const auto call = [work = std::move(work)] {
    work();
    return Status();
  };
  opened().home.queue().host_call(wait, signal, call).check();
}

void Accelerator::pace(const Fence& done, size_t length) {
  constexpr size_t most_held = 1 << 30;
  std::unique_lock lock(mutex_);
  unfinished_.push_back({done, length});
  held_ += length;
  while (unfinished_.size() > 1) {
    const auto [oldest, its_length] = unfinished_.front();
    const Result<bool> is_reached = oldest.query();
    if (is_reached.ok() && !*is_reached && (held_ <= most_held || unfinished_.size() <= 2)) {
      break;
    }
    unfinished_.pop_front();
    held_ -= its_length;
    lock.unlock();
    std::ignore = oldest.wait();  // its own results carry any error
    lock.lock();
  }
}

void Accelerator::raise_peak(uint64_t used) {
  for (uint64_t peak = peak_; peak < used && !peak_.compare_exchange_weak(peak, used);) {
  }
}

void Accelerator::count_host_bytes(int64_t change) {
  raise_peak(host_bytes_.fetch_add(change, std::memory_order_relaxed) + change);
}

MemoryStatistics Accelerator::memory_statistics() {
  MemoryStatistics memory = opened().home.memory_statistics();
  memory.used += host_bytes_.load(std::memory_order_relaxed);
  raise_peak(std::max(memory.peak_used, memory.used));
  memory.peak_used = peak_;
  return memory;
}

}  // namespace halyard::pjrt
