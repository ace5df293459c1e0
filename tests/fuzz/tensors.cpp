// The input is a .npy file if it starts as one, and otherwise a value as --input takes it.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "formats/tensor/npy_header.hpp"
#include "formats/tensor/print.hpp"
#include "formats/tensor/reader.hpp"

namespace halyard::formats {
namespace {

constexpr uint64_t most_elements = 4096;

Result<std::vector<std::optional<Tensor>>> read_one(const ValueSpec& value) {
  static const Device device = open_device("local-sync").value();
  return read_values(device, {&value, 1});
}

// What was read has to print as text that can be read again.
void check_round_trip(const Tensor& tensor) {
  std::string text;
  const Status printed = print_tensor(tensor, most_elements, [&](std::string_view piece) {
    text += piece;
    return Status();
  });
  if (!printed.ok() || !parse_value(text).ok()) {
    std::abort();
  }
}

Result<ValueSpec> as_file(std::string_view bytes) {
  static const int file = memfd_create("input", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, bytes.data(), bytes.size(), 0) != std::ssize(bytes)) {
    std::abort();
  }
  return ValueSpec(FileValue{"/proc/self/fd/" + std::to_string(file), FileValue::Take::rest});
}

Status read_input(std::string_view input) {
  const bool is_file = input.starts_with(npy_magic);
  HALYARD_ASSIGN(const ValueSpec value, is_file ? as_file(input) : parse_value(input));
  // Text may name any file on the machine, or rightly ask for gigabytes.
  const auto* literal = std::get_if<Literal>(&value);
  if (!is_file && (!literal || literal->type.element_count() > most_elements)) {
    return {};
  }
  HALYARD_ASSIGN(const auto tensors, read_one(value));
  for (const std::optional<Tensor>& tensor : tensors) {
    if (tensor->type.element_count() <= most_elements) {
      check_round_trip(*tensor);
    }
  }
  return {};
}

}  // namespace
}  // namespace halyard::formats

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  (void)halyard::formats::read_input({data, size});
  return 0;
}
