#include "formats/capture/writer.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <cstring>

namespace halyard::capture {

uint64_t ContentIndex::find_or_add(Digest digest, uint64_t position) {
  Set& set = sets_[digest.high % sets_.size()];
  auto found = std::ranges::find(set, digest, &Entry::digest);
  if (found == set.end()) {
    *--found = {digest, position};
  }
  std::rotate(set.begin(), found, found + 1);
  return set.front().position;
}

Writer::Writer(const std::string& path)
    : file_(path, {"capture", [](std::string_view start) { return start.starts_with(magic); },
                   O_NONBLOCK}) {
  // A pipe that closed would kill the program with SIGPIPE, and one that filled would stall it.
  if (!file_.is_regular() && ::lseek(file_.fd(), 0, SEEK_CUR) < 0) {
    fail("it is a pipe or a terminal, but a capture needs a file");
  }
  if (rlimit limit{}; file_.is_regular() && ::getrlimit(RLIMIT_FSIZE, &limit) == 0) {
    size_limit_ = limit.rlim_cur;
  }
  pending_ = magic;
  pending_.append(reinterpret_cast<const char*>(&format_version), sizeof(format_version));
}

Piece Writer::store_piece(std::string_view bytes) {
  // The copy is hashed, because the program may be changing the original.
  const size_t start = begin_record();
  pending_ += bytes;
  const Digest digest = digest_of(payload(start));
  ContentIndex& index = bytes.size() < (64 << 10) ? small_contents_ : large_contents_;
  const uint64_t position = index.find_or_add(digest, written_ + start);
  if (position == written_ + start) {
    end_record(start, Content::type.number, digest);
  } else {
    pending_.resize(start);
  }
  return {.length = bytes.size(), .content = position};
}

Blob Writer::store(std::string_view bytes) {
  if (bytes.size() > max_blob_length) {
    fail("an executable or a command has {} bytes, but the limit is {}", bytes.size(),
         max_blob_length);
  }
  Blob blob;
  for (size_t done = 0; done < bytes.size(); done += max_piece_length) {
    blob.push_back(store_piece(bytes.substr(done, max_piece_length)));
  }
  return blob;
}

size_t Writer::begin_record() {
  pending_.append(Frame::size, '\0');
  return pending_.size() - Frame::size;
}

std::string_view Writer::payload(size_t start) const {
  return std::string_view(pending_).substr(start + Frame::size);
}

void Writer::end_record(size_t start, uint16_t type, Digest digest) {
  const size_t length = payload(start).size();
  if (length > max_payload_length) {
    fail("a record has {} bytes, but the limit is {}", length, max_payload_length);
  }
  const Frame frame{type, 0, static_cast<uint32_t>(length), digest.low};
  std::memcpy(&pending_[start], frame.seal(written_ + start).data(), Frame::size);
  if (pending_.size() >= max_piece_length / 4) {
    flush();
  }
}

void Writer::flush() {
  for (std::string_view rest = pending_; !rest.empty();) {
    // A write that starts at the limit would kill the program with SIGXFSZ.
    if (written_ >= size_limit_) {
      throw Error(std::generic_category().message(EFBIG));
    }
    const ssize_t count = TEMP_FAILURE_RETRY(::write(file_.fd(), rest.data(), rest.size()));
    if (count <= 0) {
      throw Error(count < 0 ? system_cause() : "it takes no more bytes");
    }
    written_ += count;
    rest.remove_prefix(count);
  }
  pending_.clear();
}

void Writer::finish() {
  add(End{});
  flush();
  file_.check_written();
}

}  // namespace halyard::capture
