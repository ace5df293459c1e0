// A StableHLO program with its calls inlined. Each value is defined once, and has a static type.
#pragma once

#include <functional>
#include <map>

#include "graph/types.hpp"

namespace halyard::pjrt {

using ValueId = uint32_t;
using ValueIds = std::vector<ValueId>;

// Under their names in VHLO. A number or an enumerator is a list of one.
using Attributes = std::map<std::string, Integers, std::less<>>;

struct Operation;

// A block may use the values of the blocks around it.
struct Block {
  ValueIds arguments{};
  std::vector<Operation> operations;
  ValueIds results{};
};

struct Operation {
  std::string name;  // StableHLO's, such as "add"
  ValueIds operands{};
  ValueIds results{};
  Attributes attributes{};
  std::vector<Block> regions{};
  Bytes constant{};  // the elements of a constant

  const Integers& integers(std::string_view attribute) const;
  int64_t integer(std::string_view attribute) const { return integers(attribute).at(0); }
};

// The values of the attributes comparison_direction and compare_type.
enum class Direction { eq, ne, ge, gt, le, lt };
inline constexpr int64_t total_order = 2;

struct Graph {
  std::string name;
  std::vector<ArrayType> types;  // by ValueId
  Block body;
  std::vector<bool> is_donated;  // for each argument

  ValueId add_value(ArrayType type);
};

// Whether each element of the operation's result depends only on that element of each operand.
bool is_elementwise(const Graph& graph, const Operation& operation);
// Whether it is one that needs a library of mathematical functions.
bool is_transcendental(const Operation& operation);
// Whether the operation only makes or moves elements, with no arithmetic.
bool only_moves(const Operation& operation);

// These two include the operations of nested regions.
void for_each_operation(const Block& block, const std::function<void(const Operation&)>& visit);
void for_each_use(const Operation& operation, const std::function<void(ValueId)>& visit);

void remove_unused(Graph& graph);

// Appends operations to a block.
class Builder {
 public:
  Builder(Graph& graph, Block& block) : graph_(graph), block_(block) {}

  // By value, since adding a value moves the others' types.
  ArrayType type(ValueId value) const { return graph_.types[value]; }
  Graph& graph() const { return graph_; }

  void append(Operation operation) { block_.operations.push_back(std::move(operation)); }
  ValueId add(std::string name, ValueIds operands, ArrayType type, Attributes attributes = {});
  // An elementwise operation whose result has the type of its last operand.
  ValueId map(std::string name, ValueIds operands);
  ValueId compare(Direction direction, ValueId left, ValueId right);
  // These three return the value itself if it has the type already.
  ValueId convert(ValueId value, const Scalar* scalar);
  ValueId reshape(ValueId value, const Integers& shape);
  ValueId broadcast_scalar(ValueId value, const Integers& shape);

  // An array whose elements all have these bytes, cut or padded with zeros to their size.
  ValueId splat_bytes(const ArrayType& type, std::span<const std::byte> element);
  template <class T>
  ValueId splat(const ArrayType& type, T element) {
    return splat_bytes(type, std::as_bytes(std::span(&element, 1)));
  }

 private:
  Graph& graph_;
  Block& block_;
};

// Gives the values that replace the operation's results, or nothing to keep the operation.
using Rewrite = std::function<std::optional<ValueIds>(Builder&, Operation&)>;

// Applies a rewrite to every operation, but not to those that it adds.
void rewrite(Graph& graph, const Rewrite& replace);

}  // namespace halyard::pjrt
