// Decides how bytes that come from a file are kept: in the capture, or as a reference to the file.
#pragma once

#include <map>
#include <tuple>

#include "formats/capture/writer.hpp"

namespace halyard::record {

enum class FilePolicy { reference, capture_ranges, capture_all, fail };

// The place in a file that some bytes came from. If `file` is null, the capture stores the bytes.
struct Origin {
  const capture::File* file = nullptr;  // it lives as long as its keeper
  uint64_t offset = 0;
};

// Stores the bytes or refers to their file, and gives the resulting pieces in order.
capture::Blob keep_bytes(capture::Writer& writer, Origin origin, std::string_view bytes);

class FileKeeper {
 public:
  FileKeeper(capture::Writer& writer, FilePolicy policy, capture::FileCheck check)
      : writer_(writer), policy_(policy), check_(check) {}

  // Gives the origin of a file read that is about to start.
  Origin of_descriptor(int fd, const std::string& name, uint64_t offset);
  // Gives the origin of constant memory, which may be a mapped file.
  Origin of_memory(std::string_view bytes);

 private:
  // A file's device, inode, length and time of modification.
  using Identity = std::tuple<uint64_t, uint64_t, uint64_t, uint64_t>;

  void refuse_if_forbidden(const std::string& name) const;
  // Gives null unless the path leads to a regular file with that inode.
  const capture::File* keep(const std::string& path, uint64_t inode);
  capture::Blob embed(const std::string& path, uint64_t length);

  capture::Writer& writer_;
  FilePolicy policy_;
  capture::FileCheck check_;
  std::map<Identity, capture::File> files_;
};

}  // namespace halyard::record
