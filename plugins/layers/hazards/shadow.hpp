// Shadow memory: for each byte, the earlier accesses with which a later access could race.
#pragma once

#include <functional>
#include <map>

#include "hazards/event.hpp"

namespace halyard::hazards {

class Shadow {
 public:
  using Test = std::function<bool(const Access&)>;

  // Calls `visitor` with each recorded access that overlaps the range, perhaps more than once.
  void visit(uint64_t begin, uint64_t end, const std::function<void(const Access&)>& visitor) const;
  // Records an access to the range. There, it replaces the accesses that `is_replaced` selects.
  void record(uint64_t begin, uint64_t end, const Access& access, const Test& is_replaced);
  void forget(uint64_t begin, uint64_t end);
  // Forgets the accesses that the test selects, and returns how many are left.
  size_t forget_if(const Test& is_obsolete);

 private:
  struct Segment {
    uint64_t end;
    std::vector<Access> accesses;
  };
  using Segments = std::map<uint64_t, Segment>;  // by their first bytes; they never overlap

  // Splits the segment that contains the offset, and returns the first segment from the offset on.
  Segments::iterator split_at(uint64_t offset);
  // Merges a segment into its predecessor if they touch and have the same accesses. It returns the
  // segment that then holds its bytes.
  Segments::iterator merge_backward(Segments::iterator segment);

  Segments segments_;
};

// Counts, for each byte, how many ranges contain it. The ranges may overlap.
class Coverage {
 public:
  void add(uint64_t begin, uint64_t end);
  // Removes a range that was added, and returns the parts of it that no other range contains.
  std::vector<std::pair<uint64_t, uint64_t>> remove(uint64_t begin, uint64_t end);

 private:
  struct Edge {
    size_t holders = 0;  // the ranges that contain the bytes from here to the next edge
    size_t users = 0;    // the ranges that begin or end here
  };
  using Edges = std::map<uint64_t, Edge>;

  Edges::iterator use_edge(uint64_t offset);

  Edges edges_;
};

// The bytes of a buffer that may have been written. To stay small, it may include other bytes too.
class WrittenBytes {
 public:
  bool overlap(uint64_t begin, uint64_t end) const;
  void add(uint64_t begin, uint64_t end);

 private:
  std::vector<std::pair<uint64_t, uint64_t>> ranges_;
};

}  // namespace halyard::hazards
