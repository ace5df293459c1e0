#include "counters.hpp"

#include <dlfcn.h>
#include <fmt/ranges.h>

#include <optional>
#include <span>

#include "device.hpp"

namespace halyard::cuda {
namespace {

// Each function returns 0 for success. NVML comes with NVIDIA's driver, but a container may lack
// it.
struct Nvml {
  int (*find_by_uuid)(const char* uuid, void** gpu);
  int (*temperature)(void* gpu, int sensor, unsigned* celsius);
  int (*power)(void* gpu, unsigned* milliwatts);
};

// The library stays loaded, as libcuda does.
std::optional<Nvml> open_nvml() {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
  const auto resolve = [&]<class Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(dlsym(library, symbol));
    return function != nullptr;
  };
  int (*start)() = nullptr;
  Nvml nvml{};
  if (library && resolve(start, "nvmlInit_v2") &&
      resolve(nvml.find_by_uuid, "nvmlDeviceGetHandleByUUID") &&
      resolve(nvml.temperature, "nvmlDeviceGetTemperature") &&
      resolve(nvml.power, "nvmlDeviceGetPowerUsage") && start() == 0) {
    return nvml;
  }
  return {};
}

std::string nvml_uuid(std::span<const uint8_t, 16> bytes) {
  const auto part = [&](size_t first, size_t count) {
    return fmt::join(bytes.subspan(first, count), "");
  };
  return fmt::format("GPU-{:02x}-{:02x}-{:02x}-{:02x}-{:02x}", part(0, 4), part(4, 2), part(6, 2),
                     part(8, 2), part(10, 6));
}

hy_status read_counters(hy_device* device, void (*found)(void*, hy_counter), void* context) {
  return device->run([&] {
    size_t unused = 0;
    size_t total = 0;
    check(cu.MemGetInfo(&unused, &total), "measure the GPU's free memory");
    found(context, {"memory_used", "bytes", static_cast<double>(total - unused)});
    found(context, {"memory_total", "bytes", static_cast<double>(total)});

    static const std::optional<Nvml> nvml = open_nvml();
    void* gpu = nullptr;
    if (!nvml ||
        nvml->find_by_uuid(nvml_uuid(device->description.info().uuid).c_str(), &gpu) != 0) {
      return;
    }
    constexpr int die_sensor = 0;
    if (unsigned celsius = 0; nvml->temperature(gpu, die_sensor, &celsius) == 0) {
      found(context, {"temperature", "celsius", static_cast<double>(celsius)});
    }
    if (unsigned milliwatts = 0; nvml->power(gpu, &milliwatts) == 0) {
      found(context, {"power", "watts", milliwatts / 1000.0});
    }
  });
}

}  // namespace

const hy_counters_extension counters = {sizeof(counters), 0, read_counters};

}  // namespace halyard::cuda
