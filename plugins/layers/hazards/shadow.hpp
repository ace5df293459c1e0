// For each byte of some memory, the accesses with which a later one could race.
#pragma once

#include <functional>
#include <map>

#include "hazards/event.hpp"

namespace halyard::hazards {

class Shadow {
 public:
  using Test = std::function<bool(const Access&)>;

  // An access may come more than once.
  void visit(uint64_t begin, uint64_t end, const std::function<void(const Access&)>& visitor) const;
  // Within the range, it takes the place of those that `is_replaced` picks.
  void record(uint64_t begin, uint64_t end, const Access& access, const Test& is_replaced);
  void forget(uint64_t begin, uint64_t end);
  // Returns the count of what is left.
  size_t forget_if(const Test& is_settled);

 private:
  struct Segment {
    uint64_t end;
    std::vector<Access> accesses;
  };
  using Segments = std::map<uint64_t, Segment>;  // by their first bytes; they never overlap

  // Gives the first segment from there on.
  Segments::iterator split_at(uint64_t offset);
  // Gives the segment that then holds its bytes.
  Segments::iterator merge_backward(Segments::iterator segment);

  Segments segments_;
};

// How many ranges, which may overlap, hold each byte.
class Coverage {
 public:
  void add(uint64_t begin, uint64_t end);
  // Takes back a range that was added, and gives the parts of it that no other holds.
  std::vector<std::pair<uint64_t, uint64_t>> remove(uint64_t begin, uint64_t end);

 private:
  struct Edge {
    size_t holders = 0;  // of the bytes from here to the next edge
    size_t users = 0;    // the ranges that begin or end here
  };
  using Edges = std::map<uint64_t, Edge>;

  Edges::iterator use_edge(uint64_t offset);

  Edges edges_;
};

// The bytes of a buffer that something may have written. It errs towards more.
class WrittenBytes {
 public:
  bool overlap(uint64_t begin, uint64_t end) const;
  void add(uint64_t begin, uint64_t end);

 private:
  std::vector<std::pair<uint64_t, uint64_t>> ranges_;
};

}  // namespace halyard::hazards
