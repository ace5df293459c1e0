#include "support/file.hpp"

#include <algorithm>
#include <cstdio>

#include "support/descriptor.hpp"

namespace halyard::detail {

Result<std::string> read_file(const std::filesystem::path& path, size_t limit) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) {
    return system_error();
  }
  std::string bytes;
  while (bytes.size() < limit && !std::feof(file.get())) {
    const size_t have = bytes.size();
    bytes.resize(std::min(limit, have + (64 << 10)));
    bytes.resize(have + std::fread(&bytes[have], 1, bytes.size() - have, file.get()));
    if (std::ferror(file.get())) {
      return system_error();
    }
  }
  return bytes;
}

}  // namespace halyard::detail
