// The devices that a capture is replayed on, and its executables there.
#pragma once

#include <map>

#include "formats/capture/reader.hpp"
#include "halyard/device.hpp"

namespace halyard::tools::replay {

struct Substitute {
  capture::Id executable = 0;
  std::string format;  // empty for the recorded one, or failing that the device's first
  std::filesystem::path path;

  // Parses N[:FORMAT]=FILE.
  static Result<Substitute> parse(std::string_view text);
};

struct EnvironmentOptions {
  std::vector<std::string> uris;  // none for the recorded ones, one for all, or one for each
  std::vector<Substitute> substitutes;
  std::string substitute_flag;  // for advice
};

// Holds the devices of one replay, and the executables that are loaded on them. Its functions throw
// on failure.
class Environment {
 public:
  // With `keep`, nothing is released, so that a later run finds devices open and kernels compiled.
  Environment(EnvironmentOptions options, DriverPath driver_path, bool keep)
      : options_(std::move(options)), driver_path_(std::move(driver_path)), keep_(keep) {}

  void open(const capture::Device& record);
  void load(const capture::Executable& source, const capture::Loaded& record,
            capture::RecordFile& file);
  // Loads the executable, but does not keep it for the replay.
  Result<Executable> try_load(const capture::Executable& record, bool loose_bindings,
                              capture::RecordFile& file) const;
  void release(const capture::Release& record);

  const Device& device(capture::Id id) const { return devices_.at(id).device; }
  // The device's URI as the user or the recorded program gave it, made printable.
  const std::string& uri(capture::Id id) const { return devices_.at(id).uri; }
  const Kernel& kernel(const capture::Command& command) const;
  // The URIs of the devices that were opened, without repeats.
  const std::vector<std::string>& uris() const { return uris_; }

 private:
  struct OpenDevice {
    Device device;
    std::string uri;
  };

  EnvironmentOptions options_;
  DriverPath driver_path_;
  bool keep_;
  std::vector<std::string> uris_;
  std::map<capture::Id, OpenDevice> devices_;
  std::map<capture::Id, std::vector<Kernel>> executables_;  // in the capture's order
};

}  // namespace halyard::tools::replay
