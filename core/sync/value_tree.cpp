#include "sync/value_tree.hpp"

#include "base/assert.hpp"

namespace halyard::detail {

// Returns the new root: the node with the key, or else one of its two neighbours.
ValueNode* ValueTree::splay(ValueNode* root, Key key) {
  ValueNode* smaller = nullptr;
  ValueNode* larger = nullptr;
  ValueNode** smaller_end = &smaller;
  ValueNode** larger_end = &larger;
  for (;;) {
    if (key < key_of(*root) && root->left) {
      if (ValueNode* child = root->left; key < key_of(*child) && child->left) {
        root->left = std::exchange(child->right, root);
        root = child;
      }
      *larger_end = root;
      larger_end = &root->left;
      root = root->left;
    } else if (key > key_of(*root) && root->right) {
      if (ValueNode* child = root->right; key > key_of(*child) && child->right) {
        root->right = std::exchange(child->left, root);
        root = child;
      }
      *smaller_end = root;
      smaller_end = &root->right;
      root = root->right;
    } else {
      break;
    }
  }
  *smaller_end = root->left;
  *larger_end = root->right;
  root->left = smaller;
  root->right = larger;
  return root;
}

void ValueTree::insert(ValueNode& node) {
  HALYARD_ASSERT(node.arrival == 0, "a node is in one tree at a time");
  node.arrival = ++arrivals_;
  node.left = node.right = nullptr;
  if (root_) {
    ValueNode* neighbour = splay(root_, key_of(node));
    if (key_of(node) < key_of(*neighbour)) {
      node.left = std::exchange(neighbour->left, nullptr);
      node.right = neighbour;
    } else {
      node.right = std::exchange(neighbour->right, nullptr);
      node.left = neighbour;
    }
  }
  root_ = &node;
}

bool ValueTree::erase(ValueNode& node) {
  if (node.arrival == 0) {
    return false;
  }
  splay(root_, key_of(node));
  root_ = node.right;
  if (node.left) {
    root_ = splay(node.left, key_of(node));
    root_->right = node.right;
  }
  node.arrival = 0;
  return true;
}

ValueNode* ValueTree::last_below(uint64_t value) {
  if (!root_) {
    return nullptr;
  }
  const Key key = {value, 0};
  root_ = splay(root_, key);
  if (key_of(*root_) < key) {
    return root_;
  }
  if (root_->left) {
    root_->left = splay(root_->left, key);
  }
  return root_->left;
}

ValueNode* ValueTree::lower_bound(Key key) {
  if (!root_) {
    return nullptr;
  }
  root_ = splay(root_, key);
  if (key_of(*root_) >= key) {
    return root_;
  }
  if (root_->right) {
    root_->right = splay(root_->right, key);
  }
  return root_->right;
}

}  // namespace halyard::detail
