#include "formats/capture/external_files.hpp"

#include "formats/capture/frame.hpp"

namespace halyard::capture {

void ExternalFiles::check(const File& file, const Piece& piece) {
  if (file.check == FileCheck::digest) {
    load(file, piece);
  } else {
    open(file);
  }
}

std::string_view ExternalFiles::load(const File& file, const Piece& piece) {
  open(file);
  bytes_.resize(piece.length);
  try {
    open_->read(piece.offset, bytes_);
  } catch (const Error& error) {
    fail("reading the external file {}: {}", path_of(file), error.what());
  }
  if (file.check == FileCheck::digest &&
      digest_of(bytes_) != Digest{piece.digest_low, piece.digest_high}) {
    fail("the external file {} has changed: the {} bytes at offset {} have another digest",
         path_of(file), piece.length, piece.offset);
  }
  return bytes_;
}

std::string ExternalFiles::path_of(const File& file) const {
  for (const auto& [from, to] : relocations_) {
    if (file.path == from) {
      return to;
    }
    if (const std::string folder = from.ends_with('/') ? from : from + '/';
        file.path.starts_with(folder)) {
      return to + '/' + file.path.substr(folder.size());
    }
  }
  return file.path;
}

void ExternalFiles::open(const File& file) {
  if (open_id_ == file.id) {
    return;
  }
  open_id_ = 0;
  const std::string path = path_of(file);
  uint64_t length = 0;
  try {
    length = open_.emplace(path, O_RDONLY).regular_length();
  } catch (const Error& error) {
    fail("opening the external file {}: {}", path, error.what());
  }
  if (length != file.length) {
    fail("the external file {} has changed: it had {} bytes, and has {}", path, file.length,
         length);
  }
  const struct stat facts = open_->facts();
  if (file.check == FileCheck::identity &&
      (facts.st_ino != file.inode || modification_time(facts) != file.modified)) {
    fail(
        "the external file {} has changed: it was {} since the capture; record with "
        "--device_replay_file_validation=digest to allow a copy",
        path, facts.st_ino != file.inode ? "replaced" : "modified");
  }
  open_id_ = file.id;
}

}  // namespace halyard::capture
