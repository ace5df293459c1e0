// Turns one operation into what the public API loads and dispatches.
#pragma once

#include <array>
#include <bit>

#include "halyard/commands.hpp"
#include "halyard/operations.h"

namespace halyard::detail {

// An executable in HY_OPERATIONS_FORMAT, whose one entry is named "operation".
inline std::vector<std::byte> table_of(const hy_operation& operation) {
  const struct {
    char magic[4] = {'H', 'Y', 'O', 'P'};
    uint32_t version = 1, count = 1, name_length = 9;
    char name[12] = "operation";
    hy_operation operation;
  } table = {.operation = operation};
  const auto bytes = std::as_bytes(std::span(&table, 1));
  return {bytes.begin(), bytes.end()};
}

inline std::vector<Constant> constants_of(const hy_operation_call& call) {
  const auto words = std::bit_cast<std::array<uint32_t, sizeof(call) / sizeof(uint32_t)>>(call);
  return {words.begin(), words.end()};
}

}  // namespace halyard::detail
