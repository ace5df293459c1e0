#include "hazards/shadow.hpp"

#include <algorithm>

namespace halyard::hazards {

void Shadow::visit(uint64_t begin, uint64_t end,
                   const std::function<void(const Access&)>& visitor) const {
  auto segment = segments_.upper_bound(begin);
  if (segment != segments_.begin() && std::prev(segment)->second.end > begin) {
    --segment;
  }
  for (; segment != segments_.end() && segment->first < end; ++segment) {
    for (const Access& access : segment->second.accesses) {
      visitor(access);
    }
  }
}

void Shadow::record(uint64_t begin, uint64_t end, const Access& access, const Test& is_replaced) {
  split_at(end);
  auto segment = split_at(begin);
  for (uint64_t offset = begin; offset < end; ++segment) {
    if (segment == segments_.end() || segment->first > offset) {
      const uint64_t gap_end = segment == segments_.end() ? end : std::min(end, segment->first);
      segment = segments_.emplace_hint(segment, offset, Segment{gap_end, {}});
    }
    std::erase_if(segment->second.accesses, is_replaced);
    segment->second.accesses.push_back(access);
    offset = segment->second.end;
    segment = merge_backward(segment);
  }
}

void Shadow::forget(uint64_t begin, uint64_t end) {
  const auto first = split_at(begin);
  segments_.erase(first, begin == end ? first : split_at(end));
}

size_t Shadow::forget_if(const Test& is_obsolete) {
  size_t left = 0;
  for (auto segment = segments_.begin(); segment != segments_.end();) {
    std::vector<Access>& accesses = segment->second.accesses;
    std::erase_if(accesses, is_obsolete);
    left += accesses.size();
    segment = accesses.empty() ? segments_.erase(segment) : std::next(merge_backward(segment));
  }
  return left;
}

Shadow::Segments::iterator Shadow::split_at(uint64_t offset) {
  const auto next = segments_.lower_bound(offset);
  if (next == segments_.begin() || std::prev(next)->second.end <= offset) {
    return next;
  }
  Segment& before = std::prev(next)->second;
  const auto after = segments_.emplace_hint(next, offset, before);
  before.end = offset;
  return after;
}

Shadow::Segments::iterator Shadow::merge_backward(Segments::iterator segment) {
  if (segment == segments_.begin()) {
    return segment;
  }
  const auto before = std::prev(segment);
  if (before->second.end != segment->first || before->second.accesses != segment->second.accesses) {
    return segment;
  }
  before->second.end = segment->second.end;
  segments_.erase(segment);
  return before;
}

void Coverage::add(uint64_t begin, uint64_t end) {
  const auto last = use_edge(end);
  for (auto edge = use_edge(begin); edge != last; ++edge) {
    ++edge->second.holders;
  }
}

std::vector<std::pair<uint64_t, uint64_t>> Coverage::remove(uint64_t begin, uint64_t end) {
  std::vector<std::pair<uint64_t, uint64_t>> uncovered;
  for (auto edge = edges_.find(begin); edge->first != end; ++edge) {
    if (--edge->second.holders == 0) {
      uncovered.emplace_back(edge->first, std::next(edge)->first);
    }
  }
  for (const uint64_t offset : {begin, end}) {
    if (--edges_.at(offset).users == 0) {
      edges_.erase(offset);
    }
  }
  return uncovered;
}

Coverage::Edges::iterator Coverage::use_edge(uint64_t offset) {
  const auto [edge, is_new] = edges_.try_emplace(offset);
  if (is_new && edge != edges_.begin()) {
    edge->second.holders = std::prev(edge)->second.holders;
  }
  ++edge->second.users;
  return edge;
}

bool WrittenBytes::overlap(uint64_t begin, uint64_t end) const {
  return std::ranges::any_of(
      ranges_, [&](const auto& range) { return range.first < end && begin < range.second; });
}

void WrittenBytes::add(uint64_t begin, uint64_t end) {
  constexpr size_t most_ranges = 64;
  const bool full = ranges_.size() == most_ranges;
  std::pair joined(begin, end);
  std::erase_if(ranges_, [&](const auto& range) {
    const bool joins = full || (range.first <= end && begin <= range.second);
    if (joins) {
      joined = {std::min(joined.first, range.first), std::max(joined.second, range.second)};
    }
    return joins;
  });
  ranges_.push_back(joined);
}

}  // namespace halyard::hazards
