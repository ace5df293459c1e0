#include "capi/structs.hpp"

#include <algorithm>
#include <cstring>

namespace halyard::capi {
namespace {

// Far more than any struct will need. A larger size was surely never set.
constexpr uint32_t largest_struct = 4096;

// Every release's structs are multiples of 8 bytes long. Another size could cut a pointer in two.
uint32_t size_of_struct(const void* theirs, size_t our_size, const char* type) {
  if (!theirs) {
    refuse(Code::invalid_argument, "the {} is NULL", type);
  }
  uint32_t size = 0;
  std::memcpy(&size, theirs, sizeof(size));
  if (size == 0 || size % 8 != 0 || size > largest_struct) {
    refuse(Code::invalid_argument,
           "the `size` of a {0} is {1}; set it to sizeof({0}), which is {2}", type, size, our_size);
  }
  return size;
}

}  // namespace

uint32_t read_sized(const void* theirs, std::span<std::byte> ours, const char* type) {
  const uint32_t size = size_of_struct(theirs, ours.size(), type);
  const std::span bytes(static_cast<const std::byte*>(theirs), size);
  const size_t known = std::min(bytes.size(), ours.size());
  std::memcpy(ours.data(), theirs, known);
  if (std::ranges::any_of(bytes.subspan(known), [](std::byte b) { return b != std::byte{}; })) {
    refuse(Code::unsupported, "a {} sets a field that Halyard {} lacks; use a later release", type,
           version());
  }
  return size;
}

void write_sized(void* theirs, std::span<const std::byte> ours, const char* type) {
  const uint32_t size = size_of_struct(theirs, ours.size(), type);
  std::memset(theirs, 0, size);
  std::memcpy(theirs, ours.data(), std::min<size_t>(size, ours.size()));
  std::memcpy(theirs, &size, sizeof(size));
}

const char* Storage::text(std::string_view text) { return keep(std::string(text)).c_str(); }

const char* const* Storage::texts(std::span<const std::string> texts) {
  std::vector<const char*> pointers;
  for (const std::string& each : texts) {
    pointers.push_back(text(each));
  }
  return array(std::move(pointers));
}

}  // namespace halyard::capi
