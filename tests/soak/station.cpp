#include "soak/station.hpp"

namespace halyard::soak {
namespace {

Result<std::shared_ptr<Station>> open_station(const std::string& uri) {
  auto station = std::make_shared<Station>();
  station->uri = uri;
  HALYARD_ASSIGN(station->device,
                 open_device(uri, {HALYARD_TEMPLATE_DRIVER, HALYARD_SIMULATED_DIR}));
  HALYARD_ASSIGN(station->affine, load_affine(station->device));
  return station;
}

bool is_lost(const Device& device) {
  return device.queue().barrier({}, {}).code() == Code::device_lost;
}

}  // namespace

bool is_injected(const Status& status) {
  return status.message().find("the faults layer failed") != std::string::npos;
}

Result<Kernel> load_affine(const Device& device) {
  const std::string& format = device.info().formats.at(0);
  const std::filesystem::path folder = HALYARD_KERNEL_DIR;
  const char* file = format == "spirv"  ? "conformance_affine.spv"
                     : format == "cuda" ? "conformance_portable.fatbin"
                                        : "conformance_portable.so";
  HALYARD_ASSIGN(const Executable executable,
                 device.load_executable_file(folder / file, {.launches = {Launch{{1, 1, 1}}}}));
  return executable.kernel(format == "spirv" ? "" : "affine");
}

Stations::Stations(const std::vector<std::string>& uris) : slots_(uris.size()) {
  for (size_t i = 0; i < uris.size(); ++i) {
    slots_[i].uri = uris[i];
  }
}

std::shared_ptr<Station> Stations::take(size_t index) {
  Slot& slot = slots_[index];
  std::shared_ptr<Station> lost;  // closing it waits for other threads, so it outlives the lock
  const std::lock_guard lock(slot.mutex);
  if (slot.station && is_lost(slot.station->device)) {
    lost.swap(slot.station);
  }
  while (!slot.station) {
    if (const auto opened = open_station(slot.uri); !is_injected(opened.status())) {
      slot.station = opened.value();
      ++openings_;
    }
  }
  return slot.station;
}

void Stations::drop(size_t index) { remove(index); }

void Stations::close(size_t index, Deadline deadline) {
  if (const std::shared_ptr<Station> station = remove(index)) {
    station->closed_on_purpose = true;
    station->device.close(deadline).with_context("closing " + station->uri).check();
  }
}

std::shared_ptr<Station> Stations::remove(size_t index) {
  const std::lock_guard lock(slots_[index].mutex);
  return std::exchange(slots_[index].station, nullptr);
}

}  // namespace halyard::soak
