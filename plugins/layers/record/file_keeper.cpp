#include "file_keeper.hpp"

#include <link.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <span>
#include <sstream>

namespace halyard::record {
namespace {

using capture::max_piece_length;

// A shorter range is stored, because finding its file would cost more.
constexpr size_t least_mapped_length = 64 << 10;

struct MappedFile {
  std::string path;
  uint64_t inode = 0;
  uint64_t offset = 0;
  bool writable = false;
};

// Finds the file that the bytes are mapped from, unless the program can change that file through
// the mapping.
std::optional<MappedFile> find_mapped_file(std::string_view bytes) {
  const auto address = reinterpret_cast<uintptr_t>(bytes.data());
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::istringstream words(line);
    uintptr_t begin = 0;
    uintptr_t end = 0;
    char dash = 0;
    words >> std::hex >> begin >> dash >> end;
    if (address < begin || address + bytes.size() > end) {
      continue;
    }
    std::string permissions;
    std::string device;
    MappedFile file;
    words >> permissions >> file.offset >> device >> std::dec >> file.inode >> std::ws;
    if (std::getline(words, file.path) && file.inode != 0 &&
        !(permissions.starts_with("rw") && permissions.ends_with('s'))) {
      file.writable = permissions.starts_with("rw");
      file.offset += address - begin;
      return file;
    }
    break;
  }
  return std::nullopt;
}

// Whether the address lies in the program or one of its libraries. A replay must not need those
// files.
bool is_in_loaded_object(const void* pointer) {
  auto address = reinterpret_cast<uintptr_t>(pointer);
  const auto holds = [](dl_phdr_info* object, size_t, void* wanted) -> int {
    const uintptr_t offset = *static_cast<uintptr_t*>(wanted) - object->dlpi_addr;
    return std::ranges::any_of(
        std::span(object->dlpi_phdr, object->dlpi_phnum), [&](const auto& segment) {
          return segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz;
        });
  };
  return ::dl_iterate_phdr(holds, &address) != 0;
}

// False only if Linux reports that no page is a private copy. The check touches none of the pages.
bool may_have_copied_pages(std::string_view bytes) {
  constexpr uint64_t present_or_swapped = uint64_t{3} << 62;
  constexpr uint64_t of_file = uint64_t{1} << 61;
  const auto page_length = static_cast<uintptr_t>(::sysconf(_SC_PAGESIZE));
  const auto address = reinterpret_cast<uintptr_t>(bytes.data());
  std::ifstream pages;
  // Linux allows reads of whole entries only, so the stream must not do its own buffering.
  pages.rdbuf()->pubsetbuf(nullptr, 0);
  pages.open("/proc/self/pagemap", std::ios::binary);
  uintptr_t page = address / page_length;
  pages.seekg(static_cast<std::streamoff>(page * sizeof(uint64_t)));
  std::array<uint64_t, 4096> entries{};
  for (const uintptr_t end = (address + bytes.size() - 1) / page_length + 1; page < end;
       page += entries.size()) {
    if (!pages.read(reinterpret_cast<char*>(entries.data()), sizeof(entries)) ||
        std::ranges::any_of(std::span(entries).first(std::min<size_t>(entries.size(), end - page)),
                            [](uint64_t entry) {
                              return (entry & present_or_swapped) != 0 && (entry & of_file) == 0;
                            })) {
      return true;
    }
  }
  return false;
}

bool file_holds(const MappedFile& mapped, std::string_view bytes) {
  std::ifstream file(mapped.path, std::ios::binary);
  file.seekg(static_cast<std::streamoff>(mapped.offset));
  std::string part;
  for (; !bytes.empty(); bytes.remove_prefix(part.size())) {
    part.resize(std::min<uint64_t>(bytes.size(), max_piece_length));
    if (!file.read(part.data(), std::ssize(part)) || !bytes.starts_with(part)) {
      return false;
    }
  }
  return true;
}

capture::Piece first_piece(capture::Writer& writer, Origin origin, std::string_view bytes) {
  bytes = bytes.substr(0, max_piece_length);
  const capture::File* file = origin.file;
  if (!file || origin.offset + bytes.size() > file->length) {
    return writer.store_piece(bytes);
  }
  if (file->check == capture::FileCheck::none) {
    capture::Piece piece = file->data[origin.offset / max_piece_length];
    piece.offset = origin.offset % max_piece_length;
    piece.length = std::min<uint64_t>(bytes.size(), piece.length - piece.offset);
    return piece;
  }
  const capture::Digest digest =
      file->check == capture::FileCheck::digest ? capture::digest_of(bytes) : capture::Digest();
  return {bytes.size(), origin.offset, 0, file->id, digest.low, digest.high};
}

}  // namespace

capture::Blob keep_bytes(capture::Writer& writer, Origin origin, std::string_view bytes) {
  capture::Blob pieces;
  while (!bytes.empty()) {
    const uint64_t length = pieces.emplace_back(first_piece(writer, origin, bytes)).length;
    origin.offset += length;
    bytes.remove_prefix(length);
  }
  return pieces;
}

Origin FileKeeper::of_descriptor(int fd, const std::string& name, uint64_t offset) {
  refuse_if_forbidden(name);
  // A file that the program can write will not stay as it is now.
  struct stat facts{};
  if (policy_ == FilePolicy::capture_ranges || (::fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY ||
      ::fstat(fd, &facts) != 0) {
    return {};
  }
  std::error_code nameless;
  const std::string path =
      std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", fd), nameless);
  return {keep(path, facts.st_ino), offset};
}

Origin FileKeeper::of_memory(std::string_view bytes) {
  if (policy_ == FilePolicy::capture_ranges || bytes.size() < least_mapped_length ||
      is_in_loaded_object(bytes.data())) {
    return {};
  }
  const std::optional<MappedFile> mapped = find_mapped_file(bytes);
  if (!mapped) {
    return {};
  }
  refuse_if_forbidden(mapped->path);
  // The program may have written to its private mapping before it declared the bytes constant, or
  // made them read-only.
  if ((mapped->writable || may_have_copied_pages(bytes)) && !file_holds(*mapped, bytes)) {
    return {};
  }
  return {keep(mapped->path, mapped->inode), mapped->offset};
}

void FileKeeper::refuse_if_forbidden(const std::string& name) const {
  if (policy_ == FilePolicy::fail) {
    capture::fail("the program reads the external file {}, and the file policy is 'fail'", name);
  }
}

const capture::File* FileKeeper::keep(const std::string& path, uint64_t inode) {
  struct stat facts{};
  if (::stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode) || facts.st_ino != inode) {
    return nullptr;
  }
  const auto length = static_cast<uint64_t>(facts.st_size);
  const uint64_t modified = capture::modification_time(facts);
  const auto [entry, is_new] = files_.try_emplace({facts.st_dev, inode, length, modified});
  capture::File& file = entry->second;
  if (is_new) {
    file = {files_.size(), path, check_, length, inode, modified};
    if (policy_ == FilePolicy::capture_all) {
      file.check = capture::FileCheck::none;
      file.data = embed(path, length);
    }
    writer_.add(file);
  }
  return &file;
}

capture::Blob FileKeeper::embed(const std::string& path, uint64_t length) {
  capture::Blob pieces;
  try {
    const capture::OpenFile source(path, O_RDONLY);
    std::string bytes;
    for (uint64_t done = 0; done < length; done += bytes.size()) {
      bytes.resize(std::min(max_piece_length, length - done));
      source.read(done, bytes);
      pieces.push_back(writer_.store_piece(bytes));
    }
  } catch (const capture::Error& error) {
    capture::fail("copying {}: {}", path, error.what());
  }
  return pieces;
}

}  // namespace halyard::record
