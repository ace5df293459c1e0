#include "hal/changes.hpp"

#include <algorithm>

namespace halyard::hal {

Status Changes::fetch() {
  before_.resize(original_.length);
  HALYARD_TRY(original_.buffer.read(before_, original_.offset));
  return copy_.buffer.write(before_, copy_.offset);
}

Status Changes::put_back() const {
  constexpr size_t chunk_size = 4 << 20;
  std::vector<std::byte> after;
  for (size_t done = 0; done < before_.size(); done += after.size()) {
    after.resize(std::min(chunk_size, before_.size() - done));
    HALYARD_TRY(copy_.buffer.read(after, copy_.offset + done));
    HALYARD_TRY(original_.buffer.write_changes(std::span(before_).subspan(done, after.size()),
                                               after, original_.offset + done));
  }
  return {};
}

}  // namespace halyard::hal
