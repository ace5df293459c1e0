#include "onnx_model.hpp"

#include "harness/folders.hpp"

namespace halyard::bench {

OnnxModel::OnnxModel(const std::string& name, const std::vector<int>& extents)
    : folder_(program_folder() / "onnx-model") {
  Command maker{python_command(), "-B", source_folder() / "benchmarks/onnx_models.py", name,
                folder_};
  for (const int extent : extents) {
    maker.push_back(std::to_string(extent));
  }
  std::filesystem::remove_all(folder_);
  std::filesystem::create_directory(folder_);
  const Finished made = run_command(maker, std::chrono::minutes(20));
  if (made.status == 77) {
    throw Skipped(made.errors);
  }
  verify(made.status == 0, made.errors.c_str());
}

OnnxModel::~OnnxModel() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

Command OnnxModel::with_cache() const {
  // Only the other environment has PyTorch.
  const std::string python = std::filesystem::exists(folder_ / "model.pt2")
                                 ? (source_folder() / "build/models-venv/bin/python").string()
                                 : python_command();
  return {"env", "HALYARD_CACHE_DIR=" + *this / "cache", "HALYARD_PYTHON=" + python};
}

Command OnnxModel::compile() const {
  return with_cache() +
         Command{halyard_command(), "compile", *this / "model.onnx", "-o", *this / "step.vmfb"};
}

// A model from the cache is mapped, so the file is too, and only the cache's own work differs.
Command OnnxModel::run(const std::string& module) const {
  return with_cache() + Command{halyard_command(),
                                "run",
                                "--module=" + *this / module,
                                "--module_mode=mmap",
                                "--input=*" + *this / "inputs.npy",
                                "--expected_output=*" + *this / "expected.npy",
                                "--expected_f32_threshold=0.001"};
}

}  // namespace halyard::bench
