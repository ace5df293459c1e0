#include "evaluator/strided_copy.hpp"

#include <algorithm>
#include <cstring>

namespace halyard::pjrt {

Integers strides_of(const ArrayType& type) {
  Integers strides(type.shape.size());
  auto stride = static_cast<int64_t>(type.scalar->size());
  for (size_t axis = strides.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= type.shape[axis];
  }
  return strides;
}

StridedCopy::StridedCopy(size_t element_size, const Integers& extents,
                         const Integers& target_strides, const Integers& source_strides)
    : run_(element_size), length_(element_size * product(extents)) {
  for (size_t i = 0; i < extents.size(); ++i) {
    const Axis axis{extents[i], target_strides.at(i), source_strides.at(i)};
    if (axis.extent == 1) {
      continue;
    }
    if (!axes_.empty() && axes_.back().target_stride == axis.extent * axis.target_stride &&
        axes_.back().source_stride == axis.extent * axis.source_stride) {
      axes_.back() = {axes_.back().extent * axis.extent, axis.target_stride, axis.source_stride};
    } else {
      axes_.push_back(axis);
    }
  }
  if (!axes_.empty() && std::cmp_equal(axes_.back().target_stride, run_) &&
      std::cmp_equal(axes_.back().source_stride, run_)) {
    run_ *= axes_.back().extent;
    axes_.pop_back();
  }
}

StridedCopy StridedCopy::transposing(const ArrayType& source, const Integers& order) {
  return {{source.scalar, pick(source.shape, order)}, pick(strides_of(source), order)};
}

// A Run of 0 stands for any length.
template <size_t Run>
void StridedCopy::copy(const Axis* axis, std::byte* target, const std::byte* source) const {
  const size_t run = Run == 0 ? run_ : Run;
  const Axis outer = *axis;
  const ptrdiff_t axes_left = &axes_.back() - axis;
  if (axes_left == 0 && outer.source_stride == 0 && std::cmp_equal(outer.target_stride, run)) {
    repeat(target, source, run, outer.extent);
  } else if (axes_left == 0) {
    for (int64_t i = 0; i < outer.extent; ++i) {
      std::memcpy(target + i * outer.target_stride, source + i * outer.source_stride, run);
    }
  } else if (const Axis inner = axis[1]; axes_left == 1 && inner.source_stride != 0) {
    // Strips keep the lines of a transposed source in the cache.
    constexpr int64_t strip = 32;
    const int64_t width =
        inner.source_stride > std::abs(outer.source_stride) ? strip : inner.extent;
    for (int64_t first = 0; first < inner.extent; first += width) {
      for (int64_t i = 0; i < outer.extent; ++i) {
        for (int64_t j = first; j < std::min(first + width, inner.extent); ++j) {
          std::memcpy(target + i * outer.target_stride + j * inner.target_stride,
                      source + i * outer.source_stride + j * inner.source_stride, run);
        }
      }
    }
  } else {
    for (int64_t i = 0; i < outer.extent; ++i) {
      copy<Run>(axis + 1, target + i * outer.target_stride, source + i * outer.source_stride);
    }
  }
}

void StridedCopy::operator()(std::byte* target, const std::byte* source) const {
  if (length_ == 0) {
    return;
  }
  if (axes_.empty()) {
    std::memcpy(target, source, run_);
  } else if (run_ == 1) {
    copy<1>(axes_.data(), target, source);
  } else if (run_ == 2) {
    copy<2>(axes_.data(), target, source);
  } else if (run_ == 4) {
    copy<4>(axes_.data(), target, source);
  } else if (run_ == 8) {
    copy<8>(axes_.data(), target, source);
  } else {
    copy<0>(axes_.data(), target, source);
  }
}

Bytes StridedCopy::operator()(const Bytes& source) const {
  if (axes_.empty()) {
    return source;
  }
  Bytes target = allocate_bytes(length_);
  (*this)(target.get(), source.get());
  return target;
}

void repeat(std::byte* target, const std::byte* element, size_t size, size_t count) {
  const size_t length = size * count;
  std::memcpy(target, element, std::min(size, length));
  // The part that is copied doubles, until it would leave the cache.
  for (size_t done = size, part = size; done < length;) {
    std::memcpy(target + done, target, std::min(part, length - done));
    done += part;
    part = part < 8192 ? done : part;
  }
}

}  // namespace halyard::pjrt
