#include "parameters/storage.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <set>

#include "hal/tensors.hpp"
#include "halyard/io.hpp"
#include "parameters/progress.hpp"
#include "support/descriptor.hpp"

namespace halyard::parameters {
namespace {

// Private and writable even over a file, so that a write to a result that is a weight harms
// nothing else. Huge pages save most of the faults, which cost more than the reading does.
Result<std::shared_ptr<std::byte>> map_pages(int fd, uint64_t size) {
  void* address = ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : MAP_NORESERVE), fd, 0);
  if (address == MAP_FAILED) {
    return detail::system_error().with_context(
        fmt::format("{} {} bytes", fd < 0 ? "allocating" : "mapping", size));
  }
  ::madvise(address, size, MADV_HUGEPAGE);
  return std::shared_ptr<std::byte>(static_cast<std::byte*>(address),
                                    [size](std::byte* pages) { ::munmap(pages, size); });
}

// Bytes that lie together in a file, and where they go.
struct Stretch {
  File file;
  uint64_t offset;
  uint64_t length;
  uint64_t target_offset;
};

// Keeps several reads in flight, so that a disk's queue is deep and cached bytes are copied on
// several processors. None is left in flight, whatever happens.
Status read_stretches(std::span<const Stretch> stretches, std::byte* target, Progress& progress) {
  constexpr uint64_t longest_read = 8 << 20;
  constexpr size_t most_in_flight = 16;
  const Proactor proactor = Proactor::of_this_thread();
  std::deque<std::pair<IoRequest, uint64_t>> in_flight;
  Status status;
  const auto wait_until_only = [&](size_t count) {
    for (; in_flight.size() > count; in_flight.pop_front()) {
      const Status outcome = in_flight.front().first.wait();
      if (status.ok()) {
        status = outcome.ok() ? progress.advance(in_flight.front().second) : outcome;
      }
    }
  };
  for (const Stretch& stretch : stretches) {
    for (uint64_t done = 0; done < stretch.length && status.ok(); done += longest_read) {
      const std::span piece(target + stretch.target_offset + done,
                            std::min(longest_read, stretch.length - done));
      in_flight.emplace_back(proactor.read(stretch.file, stretch.offset + done, piece),
                             piece.size());
      wait_until_only(most_in_flight);
    }
  }
  wait_until_only(0);
  return status;
}

// Whether one read can bring both: they share bytes, or the entry follows and would be aligned.
bool continues(const Stretch& stretch, const Entry& entry) {
  const uint64_t lead = entry.offset - stretch.offset;
  return stretch.file == entry.source->file &&
         (lead < stretch.length ||
          (lead % hal::binding_alignment == 0 && lead - stretch.length < hal::binding_alignment));
}

}  // namespace

Status map_file(int fd, uint64_t size, Source& source) {
  HALYARD_ASSIGN(const auto pages, map_pages(fd, size));
  source.memory = {pages.get(), size};
  source.owner = pages;
  return {};
}

Status preload(Catalogue& catalogue, const ProgressSink& sink) {
  const auto block = std::make_shared<Source>();
  std::vector<Stretch> stretches;
  std::set<std::shared_ptr<const Source>> files;
  uint64_t size = 0;
  for (Entry* entry : catalogue.entries) {
    if (entry->splat.empty()) {
      if (stretches.empty() || !continues(stretches.back(), *entry)) {
        stretches.push_back(
            {entry->source->file, entry->offset, 0, size + -size % hal::binding_alignment});
      }
      Stretch& stretch = stretches.back();
      const uint64_t lead = entry->offset - stretch.offset;
      stretch.length = std::max(stretch.length, lead + entry->size);
      size = stretch.target_offset + stretch.length;
      entry->offset = stretch.target_offset + lead;
    }
    files.insert(std::exchange(entry->source, block));
  }

  HALYARD_ASSIGN(const auto pages, map_pages(-1, std::max<uint64_t>(size, 1)));
  block->memory = {pages.get(), size};
  block->owner = pages;
  block->file = File::from_constant_memory(block->memory, pages);
  uint64_t total = 0;
  for (const Stretch& stretch : stretches) {
    total += stretch.length;
  }
  Progress progress(sink);
  HALYARD_TRY(progress.expect(total));
  HALYARD_TRY(read_stretches(stretches, pages.get(), progress));
  for (const auto& source : files) {
    HALYARD_TRY(source->version ? source->version->check(source->file) : Status());
  }
  return {};
}

Status read_entry(const Entry& entry, uint64_t offset, std::span<std::byte> target) {
  if (entry.splat.empty()) {
    const Stretch stretch = {entry.source->file, entry.offset + offset, target.size(), 0};
    Progress unwatched({});
    return read_stretches({&stretch, 1}, target.data(), unwatched);
  }
  const size_t mask = entry.splat.size() - 1;
  std::ranges::generate(target, [&] { return entry.splat[offset++ & mask]; });
  return {};
}

}  // namespace halyard::parameters
