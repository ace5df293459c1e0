// What a File handle holds.
#pragma once

#include <atomic>
#include <string>

#include "base/system.hpp"
#include "halyard/file.hpp"
#include "hooks/identity.hpp"
#include "support/descriptor.hpp"

namespace halyard::detail {

class FileState {
 public:
  // The alignment of the address, offset and length of direct I/O. The page size is enough for any
  // common device, and means that no page of the file takes both direct and buffered writes at
  // once.
  static uint64_t direct_alignment() { return page_size(); }

  // `owned` holds `fd` too, and is empty if `fd` is borrowed. `direct` is the same file opened with
  // O_DIRECT, or empty.
  FileState(std::string name, int fd, Descriptor owned, Descriptor direct = {});
  FileState(std::span<std::byte> bytes, bool writable, std::shared_ptr<const void> owner);
  FileState(const FileState&) = delete;
  FileState& operator=(const FileState&) = delete;
  ~FileState();

  const Identity& identity() const { return identity_; }
  const std::string& name() const { return name_; }
  Result<uint64_t> size() const;
  // Returns an error if the file is not open for this transfer, or if no file could hold the range.
  Status check_transfer(bool writes, uint64_t offset, uint64_t length) const;

  bool in_memory() const { return fd_ < 0; }
  std::span<std::byte> bytes() const { return bytes_; }

  int fd() const { return fd_; }
  bool is_stream() const { return stream_; }
  // Returns -1 if direct I/O was not asked for, or if the system has refused it.
  int direct_fd() const { return direct_refused_ ? -1 : direct_.get(); }
  void refuse_direct();

 private:
  std::string name_;
  int fd_ = -1;
  Descriptor owned_;
  Descriptor direct_;
  std::atomic<bool> direct_refused_ = false;
  bool readable_ = true;
  bool writable_ = false;
  bool appends_ = false;
  bool stream_ = false;
  std::span<std::byte> bytes_;
  std::shared_ptr<const void> owner_;
  Identity identity_;
};

// Wraps a descriptor without owning it. Returns an error if the descriptor is not open.
Result<std::shared_ptr<FileState>> borrow_descriptor(int fd);

}  // namespace halyard::detail
