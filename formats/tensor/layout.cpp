#include "formats/tensor/layout.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace halyard::formats {
namespace {

// How much column-major data is read at once. A larger slab gives longer contiguous writes to each
// row.
constexpr uint64_t slab_size = uint64_t{16} << 20;
// A block of this many bytes stays in the cache while it is transposed.
constexpr uint64_t tile_size = 4096;

// Calls `action` with the size as a constant, so that moving an element takes a few instructions.
template <uint32_t Size = 1>
void with_constant_size(uint32_t size, const auto& action) {
  if (size == Size) {
    action(std::integral_constant<uint32_t, Size>());
  } else if constexpr (Size < 2 * sizeof(long double)) {
    with_constant_size<Size * 2>(size, action);
  }
}

void swap_bytes(std::span<std::byte> bytes, ElementType type) {
  with_constant_size(type.component().size, [&](auto size) {
    for (std::byte* value = bytes.data(); value != bytes.data() + bytes.size(); value += size) {
      std::reverse(value, value + size);
    }
  });
}

// NumPy takes any byte but 0 for true, and kernels look only at the lowest bit.
void normalise_booleans(std::span<std::byte> bytes) {
  for (std::byte& byte : bytes) {
    byte = std::byte{byte != std::byte{0}};
  }
}

// Strides are in bytes.
struct Axis {
  uint64_t extent;
  uint64_t source_stride;
  uint64_t target_stride;
};

// NOLINTBEGIN(misc-no-recursion): the depth is at most twice the log2 of slab_size.
template <uint32_t Size>
void copy_tile(std::span<const Axis> box, const std::byte* source, std::byte* target) {
  const Axis axis = box.front();
  for (uint64_t i = 0; i < axis.extent; ++i) {
    if (box.size() == 1) {
      std::memcpy(target + i * axis.target_stride, source + i * axis.source_stride, Size);
    } else {
      copy_tile<Size>(box.subspan(1), source + i * axis.source_stride,
                      target + i * axis.target_stride);
    }
  }
}

// Halves the longest axis until each piece fits in tile_size. `bytes` is the size of the block.
template <uint32_t Size>
void copy_box(std::span<Axis> box, uint64_t bytes, const std::byte* source, std::byte* target) {
  if (bytes <= tile_size) {
    copy_tile<Size>(box, source, target);
    return;
  }
  Axis& axis = *std::ranges::max_element(box, {}, &Axis::extent);
  const uint64_t extent = axis.extent;
  const uint64_t half = extent / 2;
  axis.extent = half;
  copy_box<Size>(box, bytes / extent * half, source, target);
  axis.extent = extent - half;
  copy_box<Size>(box, bytes / extent * (extent - half), source + half * axis.source_stride,
                 target + half * axis.target_stride);
  axis.extent = extent;
}
// NOLINTEND(misc-no-recursion)

// Axes of extent 1 change no order, and are left out.
std::vector<Axis> column_major_axes(const TensorType& type) {
  std::vector<Axis> axes;
  uint64_t source_stride = type.element().size;
  uint64_t target_stride = type.byte_size();
  for (const uint64_t extent : type.shape()) {
    if (extent > 1) {
      target_stride /= extent;
      axes.push_back({extent, source_stride, target_stride});
      source_stride *= extent;
    }
  }
  return axes;
}

// Reads the source in slabs. A slab spans the whole of the first axes, part of the next axis, and
// one index of each later axis.
Status transpose(const TensorType& type, const ChunkProducer& source, std::byte* target) {
  const std::vector<Axis> axes = column_major_axes(type);
  std::vector<Axis> box(axes.begin(), std::ranges::find_if(axes, [](const Axis& axis) {
                          return axis.source_stride > slab_size;
                        }));
  const Axis stretched = box.back();
  std::vector<std::byte> slab(std::min(type.byte_size(), slab_size));
  for (uint64_t position = 0; position < type.byte_size();) {
    const auto index_on = [&](const Axis& axis) {
      return position / axis.source_stride % axis.extent;
    };
    std::byte* corner = target;
    for (const Axis& axis : axes) {
      corner += index_on(axis) * axis.target_stride;
    }
    box.back().extent =
        std::min(stretched.extent - index_on(stretched), slab_size / stretched.source_stride);
    const uint64_t bytes = box.back().extent * stretched.source_stride;
    HALYARD_TRY(source(std::span(slab).first(bytes)));
    with_constant_size(type.element().size,
                       [&](auto size) { copy_box<size>(box, bytes, slab.data(), corner); });
    position += bytes;
  }
  return {};
}

Status load_transposed(const Tensor& tensor, const ChunkProducer& source) {
  if (tensor.buffer.fast_to_read()) {
    HALYARD_ASSIGN(const Mapping mapping, tensor.buffer.map(MapAccess::write));
    HALYARD_TRY(transpose(tensor.type, source, mapping.bytes().data()));
    return mapping.flush();
  }
  // Every slab touches the whole target, which would take a device transfer for each row, so the
  // array is assembled on the host.
  const uint64_t size = tensor.type.byte_size();
  const std::unique_ptr<std::byte[]> assembled(new (std::nothrow) std::byte[size]);
  if (!assembled) {
    return {Code::out_of_memory, "the host has no room to reorder it; save it in C order"};
  }
  HALYARD_TRY(transpose(tensor.type, source, assembled.get()));
  return tensor.buffer.write({assembled.get(), size});
}

}  // namespace

Status load_elements(const Tensor& tensor, Layout layout, const ChunkProducer& source) {
  const ElementType element = tensor.type.element();
  const bool converts = layout.big_endian || element == i1;
  const ChunkProducer converted = [&](std::span<std::byte> bytes) {
    HALYARD_TRY(source(bytes));
    element == i1 ? normalise_booleans(bytes) : swap_bytes(bytes, element);
    return Status();
  };
  if (layout.column_major && tensor.type.byte_size() > 0 &&
      column_major_axes(tensor.type).size() > 1) {
    return load_transposed(tensor, converts ? converted : source);
  }
  if (!converts) {
    return write_chunks(tensor.buffer, source);
  }
  // Converting reads the bytes back, which is slow in mapped memory, so it is done in a host copy.
  std::vector<std::byte> host_copy;
  return write_chunks(tensor.buffer, [&](std::span<std::byte> chunk) {
    host_copy.resize(chunk.size());
    HALYARD_TRY(converted(host_copy));
    std::ranges::copy(host_copy, chunk.begin());
    return Status();
  });
}

}  // namespace halyard::formats
