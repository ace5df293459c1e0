#include "formats/tensor/file_format.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "support/text.hpp"

namespace halyard::formats {

Result<FileFormat> format_by_name(const std::filesystem::path& path) {
  constexpr auto others =
      std::to_array<std::string_view>({".npz", ".safetensors", ".gguf", ".irpa", ".pt", ".pth",
                                       ".pkl", ".h5", ".mat", ".csv", ".json", ".gz", ".zip"});
  std::string name = path.filename().string();
  std::ranges::transform(name, name.begin(),
                         [](unsigned char each) { return static_cast<char>(std::tolower(each)); });
  for (const std::string_view ending : others) {
    if (name.ends_with(ending)) {
      return invalid(
          "the name says {}, but a tensor file is either .npy or raw elements, as in .bin", ending);
    }
  }
  return name.ends_with(".npy") ? FileFormat::npy : FileFormat::raw;
}

}  // namespace halyard::formats
