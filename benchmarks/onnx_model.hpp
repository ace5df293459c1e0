// A model of onnx_models.py, with its inputs, its results and a cache of its own.
#pragma once

#include "harness/commands.hpp"

namespace halyard::bench {

class OnnxModel {
 public:
  // The extents are the inputs' dynamic ones. It throws Skipped if the model cannot be had.
  OnnxModel(const std::string& name, const std::vector<int>& extents);
  OnnxModel(const OnnxModel&) = delete;
  OnnxModel& operator=(const OnnxModel&) = delete;
  ~OnnxModel();

  std::string operator/(const std::string& name) const { return folder_ / name; }

  // Runs the command that is added to it with the model's cache.
  Command with_cache() const;
  // Writes step.vmfb.
  Command compile() const;
  // Makes one call of a file in the folder, and verifies its results.
  Command run(const std::string& module) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace halyard::bench
