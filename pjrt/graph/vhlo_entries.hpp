// Decodes VHLO's attributes and types, each of which is given by its index in the bytecode.
#pragma once

#include "graph/bytecode.hpp"

namespace halyard::pjrt {

struct DenseElements {
  ArrayType type;
  Bytes bytes;
  bool is_splat = false;  // whether `bytes` holds one element, which stands for all
};

class VhloEntries {
 public:
  explicit VhloEntries(const Bytecode& code) : code_(code) {}

  ArrayType array_type(size_t type) const;

  std::string_view text(size_t attribute) const;
  DenseElements elements(size_t attribute) const;
  // Reads a number, an enumerator or a tensor of integers.
  Integers integers(size_t attribute) const;
  // The indices of an array's items, or of a dictionary's keys and values in turn.
  std::vector<size_t> items(size_t attribute) const;

 private:
  const Scalar* scalar(size_t type) const;

  const Bytecode& code_;
};

}  // namespace halyard::pjrt
