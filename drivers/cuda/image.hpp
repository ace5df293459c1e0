// Reads what kernels a file of PTX, a cubin or a fatbin holds. Before CUDA 12.4 the driver cannot
// list them, and it takes no length, so it would read past the end of a damaged file.
#pragma once

#include <array>
#include <cstring>
#include <vector>

#include "api.hpp"

namespace halyard::cuda {

struct Signature {
  // For a parameter that can be neither a pointer nor a constant, whatever its size.
  static constexpr uint32_t unusable = 0;

  std::string name;
  std::vector<uint32_t> parameter_sizes;
  std::array<uint32_t, 3> workgroup_size{};  // all 0 unless the kernel requires one
  std::string parameter_types{};             // as hy_entry.constant_types; only PTX has them
};

struct Image {
  std::string bytes;        // for the driver: aligned, and followed by a NUL
  std::string description;  // such as "PTX 8.0 for sm_80"
  std::vector<Signature> signatures;
};

// Of a fatbin, it reads the member that suits the architecture.
Image read_image(std::string_view bytes, int architecture);

// Mistakes in PTX are left to the driver, whose log explains them.
Image read_ptx(std::string_view text);
Image read_cubin(std::string_view bytes);

// Reading that throws at the end of the bytes.
class Bytes {
 public:
  Bytes(std::string_view bytes, const char* format) : bytes_(bytes), format_(format) {}

  Error damaged() const {
    return {HY_INVALID_ARGUMENT, fmt::format("the {} is cut short or damaged", format_)};
  }

  std::string_view view() const { return bytes_; }
  uint64_t size() const { return bytes_.size(); }

  Bytes part(uint64_t offset, uint64_t length) const {
    if (offset > size() || length > size() - offset) {
      throw damaged();
    }
    return {bytes_.substr(offset, length), format_};
  }

  template <class T>
  T get(uint64_t offset) const {
    T value;
    std::memcpy(&value, part(offset, sizeof(T)).view().data(), sizeof(T));
    return value;
  }

  std::string_view text_at(uint64_t offset) const {
    return part(offset, bytes_.find('\0', offset) - offset).view();
  }

 private:
  std::string_view bytes_;
  const char* format_;
};

}  // namespace halyard::cuda
