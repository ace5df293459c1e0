// The input is a capture. It is read as it is, and then with its checksums put right, since no
// mutation would get past them otherwise.
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>

#include "formats/capture/footprint.hpp"
#include "formats/capture/reader.hpp"

namespace halyard::capture {
namespace {

void put_checksums_right(std::string& bytes) {
  for (size_t at = first_record_position; at + Frame::size <= bytes.size();) {
    Frame frame;
    std::memcpy(static_cast<void*>(&frame), &bytes[at], sizeof(frame));
    frame.checksum = digest_of(std::string_view(bytes).substr(at + Frame::size, frame.length)).low;
    std::memcpy(&bytes[at], frame.seal(at).data(), Frame::size);
    at += Frame::size + frame.length;
  }
}

// A replay looks these up with no further check, so here an Error is a bug too.
void use(const Record& record, const Reader& reader, RecordFile& file) try {
  if (const auto* write = std::get_if<Write>(&record); write && write->data.file == 0) {
    if (file.load(write->data).size() > reader.buffer(write->buffer).length - write->offset) {
      std::abort();
    }
  } else if (const auto* start = std::get_if<Start>(&record)) {
    const Operation& operation = reader.operation(start->operation);
    reader.device(operation.device);
    for (const Command& command : operation.list->commands) {
      if (command.dispatches()) {
        reader.kernel_name(command);
      }
      for (const SlotRange& each : command.ranges) {
        const BufferRange range = resolve(each, operation.slots);
        const uint64_t room = reader.buffer(range.buffer).length;
        if (range.offset > room || range.length > room - range.offset) {
          std::abort();
        }
      }
    }
  }
} catch (const Error&) {
  std::abort();
}

// Whether it is sound.
bool read_capture(std::string_view bytes) try {
  static const int fd = memfd_create("capture", 0);
  if (ftruncate(fd, 0) != 0 || pwrite(fd, bytes.data(), bytes.size(), 0) != std::ssize(bytes)) {
    std::abort();
  }
  RecordFile file(fmt::format("/proc/self/fd/{}", fd));
  Reader reader(file, Reader::Contents::check);
  while (const std::optional<Record> record = reader.next()) {
    use(*record, reader, file);
  }
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace
}  // namespace halyard::capture

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  std::string bytes(data, size);
  if (!halyard::capture::read_capture(bytes)) {
    halyard::capture::put_checksums_right(bytes);
    halyard::capture::read_capture(bytes);
  }
  return 0;
}
