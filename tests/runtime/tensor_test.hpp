// A fixture with a device and a scratch folder, and short ways to make and show tensors.
#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "formats/tensor/print.hpp"
#include "formats/tensor/reader.hpp"
#include "support/expect.hpp"

namespace halyard::formats {

constexpr Code invalid = Code::invalid_argument;

class TensorTest : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(::mkdtemp(folder.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder); }

  std::string path(const std::string& name) const { return folder + "/" + name; }

  static std::string at(const std::string& path) { return "@" + path; }

  std::string save(const std::string& name, const std::string& bytes) const {
    std::ofstream(path(name), std::ios::binary) << bytes;
    return path(name);
  }

  std::string contents(const std::string& name) const {
    std::ostringstream bytes;
    bytes << std::ifstream(path(name), std::ios::binary).rdbuf();
    return bytes.str();
  }

  Result<std::vector<Tensor>> read(const std::vector<std::string>& texts,
                                   const ReadOptions& options = {}) const {
    std::vector<ValueSpec> values;
    for (const std::string& text : texts) {
      HALYARD_ASSIGN(values.emplace_back(NullValue{}), parse_value(text));
    }
    HALYARD_ASSIGN(const auto entries, read_values(device, values, options));
    std::vector<Tensor> tensors;
    for (const std::optional<Tensor>& entry : entries) {
      if (entry) {
        tensors.push_back(*entry);
      }
    }
    return tensors;
  }

  Tensor tensor(const std::string& text) const { return read({text})->at(0); }

  static std::string printed(const Tensor& tensor, uint64_t max_elements = UINT64_MAX) {
    std::string text;
    print_tensor(tensor, max_elements, [&](std::string_view piece) {
      text += piece;
      return Status();
    }).check();
    return text;
  }

  static std::string bytes_of(const Tensor& tensor) {
    std::string bytes(tensor.type.byte_size(), '\0');
    tensor.buffer.read(std::as_writable_bytes(std::span(bytes))).check();
    return bytes;
  }

  // A version 1 file with no padding.
  static std::string npy(const std::string& header, const std::string& elements = {}) {
    return std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size() % 256) +
           static_cast<char>(header.size() / 256) + header + elements;
  }

  static std::string header(const std::string& dtype, const std::string& shape,
                            const std::string& fortran_order = "False") {
    return "{'descr': '" + dtype + "', 'fortran_order': " + fortran_order + ", 'shape': " + shape +
           ", }\n";
  }

  Device device = open_device().value();
  std::string folder = ::testing::TempDir() + "halyard-XXXXXX";
};

}  // namespace halyard::formats
