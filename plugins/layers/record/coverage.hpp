// Holds a count for every byte of a buffer. Only the offsets at which the count changes are stored.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

namespace halyard::record {

struct Span {
  uint64_t begin = 0;
  uint64_t end = 0;

  static Span of(uint64_t offset, uint64_t length) { return {offset, offset + length}; }
  bool empty() const { return begin >= end; }
  uint64_t length() const { return end - begin; }
  Span within(Span other) const { return {std::max(begin, other.begin), std::min(end, other.end)}; }
};

class Coverage {
 public:
  void set(Span span, int64_t count) {
    change(span, [count](int64_t) { return count; });
  }
  void add(Span span, int64_t step) {
    change(span, [step](int64_t count) { return count + step; });
  }

  // `covered` gives the parts of the span whose count is not zero, and `uncovered` gives the rest.
  std::vector<Span> covered(Span span) const { return parts(span, true); }
  std::vector<Span> uncovered(Span span) const { return parts(span, false); }

 private:
  using Steps = std::map<uint64_t, int64_t>;

  int64_t count_before(Steps::const_iterator step) const {
    return step == steps_.begin() ? 0 : std::prev(step)->second;
  }

  Steps::iterator split(uint64_t offset) {
    const auto after = steps_.upper_bound(offset);
    return steps_.try_emplace(after, offset, count_before(after));
  }

  void change(Span span, const auto& new_count) {
    if (span.empty()) {
      return;
    }
    const auto last = split(span.end);
    for (auto step = split(span.begin); step != last;) {
      step->second = new_count(step->second);
      step = step->second == count_before(step) ? steps_.erase(step) : std::next(step);
    }
    if (last->second == count_before(last)) {
      steps_.erase(last);
    }
  }

  std::vector<Span> parts(Span span, bool nonzero) const {
    std::vector<Span> found;
    for (uint64_t at = span.begin; at < span.end;) {
      const auto after = steps_.upper_bound(at);
      const uint64_t end = after == steps_.end() ? span.end : std::min(span.end, after->first);
      if ((count_before(after) != 0) == nonzero) {
        found.push_back({at, end});
      }
      at = end;
    }
    return found;
  }

  Steps steps_;
};

}  // namespace halyard::record
