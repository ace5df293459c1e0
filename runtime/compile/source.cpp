// Tells a model from a compiled program.
#include <sys/stat.h>

#include <algorithm>

#include "halyard/compile.hpp"
#include "support/file.hpp"

namespace halyard {
namespace {

bool has_model_extension(const std::filesystem::path& path) {
  // The compile step refuses the formats of the second line, and says how to convert each.
  constexpr std::array<std::string_view, 13> extensions{
      ".onnx", ".pt2", ".mlir", ".mlirbc", ".stablehlo",  //
      ".pt",   ".pth", ".ort",  ".pb",     ".tflite",    ".h5", ".keras", ".pte"};
  std::string extension = path.extension();
  std::ranges::transform(extension, extension.begin(),
                         [](char each) { return each >= 'A' && each <= 'Z' ? each | 0x20 : each; });
  return std::ranges::count(extensions, extension) > 0;
}

// A compiled program is a FlatBuffer after its size, either alone or as the first file of a zip.
bool starts_as_program(std::string_view start) {
  const auto has = [&](size_t offset, std::string_view text) {
    return start.substr(std::min(offset, start.size())).starts_with(text);
  };
  return has(8, "IREE") || (has(0, "PK\3\4") && has(30, "module.fb"));
}

// An ONNX file starts with its field 1, a small number, which field 2, 3, 4, 5, 6, 7 or 8 follows.
bool starts_as_model(std::string_view start) {
  const bool is_onnx =
      start.size() > 2 && start[0] == 0x08 && start[1] > 0 && start[1] < 0x40 &&
      std::string_view("\x12\x1a\x22\x28\x32\x3a\x42").find(start[2]) != start.npos;
  return is_onnx || start.starts_with("ML\xefR");
}

}  // namespace

bool is_model_source(const std::filesystem::path& path) {
  if (path.extension() == ".vmfb") {
    return false;
  }
  // A pipe cannot be read twice.
  if (struct stat facts{}; ::stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) {
    return has_model_extension(path);
  }
  const Result<std::string> read = detail::read_file(path, 64);
  const std::string_view start = read.ok() ? std::string_view(*read) : "";
  return !starts_as_program(start) && (starts_as_model(start) || has_model_extension(path));
}

}  // namespace halyard
