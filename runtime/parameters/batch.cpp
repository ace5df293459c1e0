#include "parameters/batch.hpp"

#include <algorithm>

#include "hal/foreign.hpp"
#include "parameters/storage.hpp"

namespace halyard::parameters {

Result<Buffer> Batch::allocate(uint64_t size, Memory memory) {
  Buffer buffer;
  HALYARD_TRY(append(allocations_, [&](const Fence& wait, const Fence& signal) -> Status {
    HALYARD_ASSIGN(buffer, queue_.allocate(wait, signal, size, memory));
    return {};
  }));
  return buffer;
}

Status Batch::read(const Entry& entry, uint64_t offset, const Range& target) {
  if (entry.splat.empty() && entry.source->version) {
    files_.try_emplace(entry.source, entry.name);
  }
  // Progress shows within a large parameter too. A splat may claim any size, and takes no time.
  const uint64_t longest = entry.splat.empty() ? 64 << 20 : target.length;
  for (uint64_t done = 0; done < target.length; done += longest) {
    const Range piece(target.buffer, target.offset + done, std::min(longest, target.length - done));
    Lane& lane = lightest_lane(piece.length);
    if (entry.splat.empty()) {
      HALYARD_TRY(append(lane, [&](const Fence& wait, const Fence& signal) {
        return queue_.read(wait, signal, entry.source->file, entry.offset + offset + done, piece);
      }));
    } else {
      HALYARD_TRY(fill(lane, entry, offset + done, piece));
    }
    if (progress_) {
      HALYARD_TRY(append(lane, [&](const Fence& wait, const Fence& signal) {
        return queue_.host_call(wait, signal, [progress = progress_, bytes = piece.length] {
          return progress->advance(bytes);
        });
      }));
    }
  }
  return {};
}

Status Batch::write(const Range& source, const Entry& entry, uint64_t offset) {
  return append(lightest_lane(source.length), [&](const Fence& wait, const Fence& signal) {
    return queue_.write(wait, signal, source, entry.source->file, entry.offset + offset);
  });
}

Status Batch::finish(const Fence& signal) const {
  Fence all = wait_;
  all.insert(allocations_.last);
  for (const Lane& lane : lanes_) {
    all.insert(lane.last);
  }
  if (files_.empty()) {
    return queue_.barrier(all, signal);
  }
  return queue_.host_call(all, signal, [files = files_]() -> Status {
    for (const auto& [source, name] : files) {
      HALYARD_TRY(check_unchanged(*source, name));
    }
    return {};
  });
}

Batch::Lane& Batch::lightest_lane(uint64_t bytes) {
  constexpr uint64_t cost_of_a_request = 64 << 10;
  Lane& lane = *std::ranges::min_element(lanes_, {}, &Lane::load);
  lane.load += bytes + cost_of_a_request;
  return lane;
}

Status Batch::append(Lane& lane, const Operation& operation) {
  Fence wait = lane.last.value == 0 ? wait_ : Fence(lane.last);
  if (allocations_.last.value > 0) {
    wait.insert(allocations_.last);
  }
  HALYARD_TRY(operation(wait, lane.last.semaphore.at(lane.last.value + 1)));
  ++lane.last.value;
  return {};
}

// A device fills with four bytes at most. A longer pattern is written once, and then doubled.
Status Batch::fill(Lane& lane, const Entry& entry, uint64_t offset, const Range& target) {
  std::array<std::byte, 4096> storage{};
  const std::span start = std::span(storage).first(std::min(storage.size(), target.length));
  HALYARD_TRY(read_entry(entry, offset, start));
  uint32_t word = 0;
  std::memcpy(&word, storage.data(), sizeof(word));
  const bool by_words = entry.splat.size() <= sizeof(word) && target.length >= sizeof(word);
  uint64_t done = by_words ? target.length - target.length % sizeof(word) : start.size();
  const auto part = [&](uint64_t from, uint64_t length) {
    return Range(target.buffer, target.offset + from, length);
  };
  Range first = part(0, done);
  const auto begin = [&](const Fence& wait, const Fence& signal) {
    return by_words ? queue_.fill(wait, signal, first, word)
                    : queue_.update(wait, signal, first, start);
  };
  HALYARD_TRY(append(lane, [&](const Fence& wait, const Fence& signal) {
    return hal::submit_anywhere(device_, queue_, wait, signal, {&first, 1}, begin);
  }));
  while (done < target.length) {
    const uint64_t length = std::min(done, target.length - done);
    HALYARD_TRY(append(lane, [&](const Fence& wait, const Fence& signal) {
      return queue_.copy(wait, signal, part(0, length), part(done, length));
    }));
    done += length;
  }
  return {};
}

}  // namespace halyard::parameters
