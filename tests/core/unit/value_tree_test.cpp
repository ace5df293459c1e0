#include "sync/value_tree.hpp"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <vector>

namespace halyard::detail {
namespace {

TEST(ValueTree, AgreesWithAMultimap) {
  std::mt19937 random(3);
  std::vector<ValueNode> nodes(200);
  ValueTree tree;
  std::multimap<uint64_t, ValueNode*> model;
  for (int round = 0; round < 20000; ++round) {
    ValueNode& node = nodes[random() % nodes.size()];
    const bool present =
        std::erase_if(model, [&](auto entry) { return entry.second == &node; }) > 0;
    ASSERT_EQ(tree.erase(node), present);
    if (!present) {
      node.value = random() % 50;
      tree.insert(node);
      model.emplace(node.value, &node);
    }

    const uint64_t value = random() % 52;
    const auto above = model.lower_bound(value);
    ASSERT_EQ(tree.last_below(value), above == model.begin() ? nullptr : std::prev(above)->second);
    ValueNode* found = tree.first_from(value);
    auto expected = model.lower_bound(value);
    for (int step = 0; step < 4 && found; ++step, ++expected, found = tree.after(*found)) {
      ASSERT_NE(expected, model.end());
      ASSERT_EQ(found, expected->second);
    }
    ASSERT_EQ(found == nullptr, expected == model.end());
  }
}

}  // namespace
}  // namespace halyard::detail
