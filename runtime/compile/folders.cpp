#include "compile/folders.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "formats/tensor/atomic_file.hpp"

namespace halyard::compile {

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator each(folder, error); !error && each != fs::directory_iterator();
       each.increment(error)) {
    paths.push_back(each->path());
  }
  return paths;
}

Status make_private_folders(const fs::path& folder) {
  fs::path made;
  for (const fs::path& part : folder) {
    made /= part;
    if (::access(made.c_str(), F_OK) != 0 && ::mkdir(made.c_str(), 0700) != 0 && errno != EEXIST) {
      return detail::system_error().with_context("making " + made.string());
    }
  }
  return {};
}

void remove_tree(const fs::path& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

Result<detail::Descriptor> open_to_read(const fs::path& path) {
  // Without O_NONBLOCK, this would wait for the writer of a named pipe.
  detail::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) {
    return detail::system_error().with_context(path.string());
  }
  return file;
}

Status write_file(const fs::path& path, std::span<const std::byte> bytes) {
  const detail::Descriptor file(
      ::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  const Status written = file ? formats::write_all(file.get(), bytes) : detail::system_error();
  return written.with_context("writing " + path.string());
}

Status read_blocks(int descriptor, const std::function<Status(std::span<const std::byte>)>& use) {
  constexpr size_t block_size = 256 << 10;
  const auto block = std::make_unique_for_overwrite<std::byte[]>(block_size);
  for (off_t offset = 0;;) {
    const ssize_t got = TEMP_FAILURE_RETRY(::pread(descriptor, block.get(), block_size, offset));
    if (got <= 0) {
      return got < 0 ? detail::system_error() : Status();
    }
    HALYARD_TRY(use({block.get(), static_cast<size_t>(got)}));
    offset += got;
  }
}

}  // namespace halyard::compile
