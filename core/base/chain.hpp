// An intrusive doubly linked list. The links live in the elements, so the list never allocates.
#pragma once

#include "base/assert.hpp"

namespace halyard::detail {

// A base class of each element. An element that is in several chains has one Link for each, with a
// different Tag.
template <class Tag>
struct Link {
  Link* previous = nullptr;
  Link* following = nullptr;

  bool linked() const { return following != nullptr; }
  void unlink() {
    HALYARD_ASSERT(linked(), "only an element of a chain can be unlinked");
    previous->following = following;
    following->previous = previous;
    previous = following = nullptr;
  }
};

template <class T, class Tag = T>
class Chain {
 public:
  struct Iterator {
    Link<Tag>* link;
    T& operator*() const { return static_cast<T&>(*link); }
    void operator++() { link = link->following; }
    bool operator==(const Iterator&) const = default;
  };

  Chain() = default;
  Chain(const Chain&) = delete;
  Chain& operator=(const Chain&) = delete;

  bool empty() const { return ends_.following == &ends_; }
  T& front() { return *begin(); }
  Iterator begin() { return {ends_.following}; }
  Iterator end() { return {&ends_}; }

  void push_back(Link<Tag>& link) {
    HALYARD_ASSERT(!link.linked(), "an element is in one chain at a time");
    link = {ends_.previous, &ends_};
    ends_.previous->following = &link;
    ends_.previous = &link;
  }

  T& pop_front() {
    Link<Tag>* first = ends_.following;
    first->unlink();
    return static_cast<T&>(*first);
  }

  // Moves all elements of `other` to the end of this chain.
  void append(Chain& other) {
    if (!other.empty()) {
      other.ends_.following->previous = ends_.previous;
      ends_.previous->following = other.ends_.following;
      other.ends_.previous->following = &ends_;
      ends_.previous = other.ends_.previous;
      other.ends_ = {&other.ends_, &other.ends_};
    }
  }

 private:
  Link<Tag> ends_{&ends_, &ends_};
};

}  // namespace halyard::detail
