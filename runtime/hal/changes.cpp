#include "hal/changes.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>

namespace halyard::hal {

Status Changes::fetch() {
  before_.resize(original_.length);
  HALYARD_TRY(original_.buffer.read(before_, original_.offset));
  return copy_.buffer.write(before_, copy_.offset);
}

Status Changes::put_back() const {
  constexpr size_t chunk_size = 4 << 20;
  // The compiler starts each tensor on such a line, so others' tensors lie outside a run of them.
  constexpr size_t line_size = 64;
  std::vector<std::byte> after;
  for (size_t done = 0; done < before_.size(); done += after.size()) {
    after.resize(std::min(chunk_size, before_.size() - done));
    HALYARD_TRY(copy_.buffer.read(after, copy_.offset + done));
    const auto line_end = [&](size_t start) {
      return std::min(after.size(),
                      start + line_size - (original_.offset + done + start) % line_size);
    };
    const auto changed = [&](size_t start) {
      return std::memcmp(&after[start], &before_[done + start], line_end(start) - start) != 0;
    };
    for (size_t start = 0; start < after.size();) {
      size_t end = start;
      while (end < after.size() && changed(end)) {
        end = line_end(end);
      }
      if (end > start) {
        HALYARD_TRY(merge(done + start, std::span(after).subspan(start, end - start)));
      }
      start = line_end(end);
    }
  }
  return {};
}

Status Changes::merge(uint64_t offset, std::span<const std::byte> after) const {
  const auto store_changes = [&](std::span<std::byte> target) {
    for (size_t i = 0; i < after.size(); ++i) {
      if (after[i] != before_[offset + i]) {
        target[i] = after[i];
      }
    }
  };
  const Buffer& buffer = original_.buffer;
  const uint64_t start = original_.offset + offset;
  if (coherent_ && buffer.mappable()) {
    HALYARD_ASSIGN(const Mapping mapping, buffer.map(MapAccess::read_write, start, after.size()));
    store_changes(mapping.bytes());
    return {};
  }
  // This rewrites the bytes between the changes, so no other merge may come in between.
  static std::mutex rewriting;
  const std::lock_guard lock(rewriting);
  std::vector<std::byte> current(after.size());
  HALYARD_TRY(buffer.read(current, start));
  store_changes(current);
  return buffer.write(current, start);
}

}  // namespace halyard::hal
