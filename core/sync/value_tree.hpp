// Nodes ordered by a semaphore value, and then by arrival. The links live in the nodes.
#pragma once

#include <cstdint>
#include <utility>

namespace halyard::detail {

struct ValueNode {
  uint64_t value = 0;
  uint64_t arrival = 0;  // 0 while in no tree
  ValueNode* left = nullptr;
  ValueNode* right = nullptr;
};

// A splay tree: timelines are used in rising or falling order, for which each step takes constant
// time on average, and any other order takes logarithmic time.
class ValueTree {
 public:
  bool empty() const { return root_ == nullptr; }
  void insert(ValueNode& node);
  // False if the node was in no tree.
  bool erase(ValueNode& node);
  // The first node whose value is at least this.
  ValueNode* first_from(uint64_t value) { return lower_bound({value, 0}); }
  // The last node whose value is less than this.
  ValueNode* last_below(uint64_t value);
  ValueNode* after(const ValueNode& node) { return lower_bound({node.value, node.arrival + 1}); }

 private:
  using Key = std::pair<uint64_t, uint64_t>;

  static Key key_of(const ValueNode& node) { return {node.value, node.arrival}; }
  static ValueNode* splay(ValueNode* root, Key key);
  ValueNode* lower_bound(Key key);

  ValueNode* root_ = nullptr;
  uint64_t arrivals_ = 0;
};

}  // namespace halyard::detail
