#include "formats/tensor/print.hpp"

#include <algorithm>

#include "formats/tensor/chunks.hpp"
#include "formats/tensor/element.hpp"

namespace halyard::formats {
namespace {

// As in IREE, rows that show no element still get their brackets, but only up to this many rows.
constexpr uint64_t max_blank_rows = 65536;

// Puts elements into rows, and a pair of brackets around each index of every axis but the last.
class Rows {
 public:
  explicit Rows(const std::vector<uint64_t>& shape) {
    // Nothing lies inside an empty axis, so it counts as the last.
    if (!shape.empty()) {
      const auto last = std::find(shape.begin(), shape.end() - 1, 0);
      extents_.assign(shape.begin(), last);
      length_ = *last;
    }
    index_.resize(extents_.size());
    brackets_to_open_ = extents_.size();
  }

  void add(std::string& text, std::string_view element) {
    text.append(column_ == 0 ? std::string(brackets_to_open_, '[') : " ").append(element);
    if (++column_ == length_) {
      end_row(text);
    }
  }

  // False if rows were left out.
  bool finish(std::string& text) {
    for (uint64_t blank = 0; !done_ && blank < max_blank_rows; ++blank) {
      text.append(column_ == 0 ? brackets_to_open_ : 0, '[').append(length_ > 0 ? "..." : "");
      end_row(text);
    }
    if (!done_) {
      text.append("...").append(extents_.size() - brackets_to_open_, ']');
    }
    return done_;
  }

 private:
  void end_row(std::string& text) {
    column_ = 0;
    brackets_to_open_ = 0;
    for (size_t axis = extents_.size(); axis-- > 0;) {
      text += ']';
      ++brackets_to_open_;
      if (++index_[axis] < extents_[axis]) {
        return;
      }
      index_[axis] = 0;
    }
    done_ = true;
  }

  std::vector<uint64_t> extents_;
  std::vector<uint64_t> index_;
  uint64_t length_ = 1;
  uint64_t column_ = 0;
  size_t brackets_to_open_ = 0;
  bool done_ = false;
};

}  // namespace

Status print_tensor(const Tensor& tensor, uint64_t max_elements, const TextSink& sink) {
  const ElementType element = tensor.type.element();
  const uint64_t shown = std::min(max_elements, tensor.type.value_count());
  Rows rows(element.packed_bits != 0 ? std::vector{tensor.type.value_count()}
                                     : tensor.type.shape());
  std::string text = tensor.type.name() + "=";
  HALYARD_TRY(read_chunks({tensor.buffer, tensor.offset, shown * element.size},
                          [&](std::span<const std::byte> chunk) {
                            for (size_t offset = 0; offset < chunk.size(); offset += element.size) {
                              rows.add(text, format_element(element, &chunk[offset]));
                            }
                            return sink(std::exchange(text, {}));
                          }));
  // With no elements there is nothing for dots to stand for, and they could not be read back.
  if (!rows.finish(text) && tensor.type.element_count() == 0) {
    text = tensor.type.name() + "=";
  }
  return sink(text);
}

}  // namespace halyard::formats
