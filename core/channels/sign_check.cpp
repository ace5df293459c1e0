#include "channels/sign_check.hpp"

#include <algorithm>
#include <bit>

#include "channels/checking.hpp"
#include "support/access.hpp"

namespace halyard {
namespace detail {

// The integer types come first, in a pair for each size. The reductions that compare or divide come
// last.
static_assert(HY_NUMBER_I8 == 0 && HY_NUMBER_U8 == 1 && HY_NUMBER_I16 == 2 && HY_NUMBER_U16 == 3 &&
              HY_NUMBER_I32 == 4 && HY_NUMBER_U32 == 5 && HY_NUMBER_I64 == 6 && HY_NUMBER_U64 == 7);
static_assert(HY_REDUCTION_SUM < HY_REDUCTION_MINIMUM &&
              HY_REDUCTION_PRODUCT < HY_REDUCTION_MINIMUM &&
              HY_REDUCTION_MAXIMUM > HY_REDUCTION_MINIMUM &&
              HY_REDUCTION_AVERAGE > HY_REDUCTION_MINIMUM);

bool depends_on_sign(const hy_collective& call) {
  return reduces(call.kind) && call.type <= HY_NUMBER_U64 && call.reduction >= HY_REDUCTION_MINIMUM;
}

SignCheck::SignCheck(CollectiveCall& reduction, ChannelState& channel,
                     std::shared_ptr<const std::string> remedy)
    : reduction_(reduction),
      channel_(channel),
      remedy_(std::move(remedy)),
      by_rank_(std::make_shared<std::vector<TopBits>>(channel.count())) {
  request = gather_in_place(std::as_writable_bytes(std::span(*by_rank_)), channel.rank(),
                            channel.count());
}

SignCheck::TopBits SignCheck::top_bits_of(const hy_collective& call) {
  static_assert(std::endian::native == std::endian::little);
  const size_t size = size_t{1} << call.type / 2;
  const auto* bytes = static_cast<const uint8_t*>(call.send.host);
  TopBits all;
  for (size_t at = size - 1; at < call.send.length;) {
    // Each block holds the hash so far, followed by the top bits of the next elements.
    std::array<uint64_t, 32> block = {all.hash};
    for (uint64_t& word : std::span(block).subspan(1)) {
      for (int bit = 0; bit < 64 && at < call.send.length; ++bit, at += size) {
        word = word << 1 | bytes[at] >> 7;
      }
      all.any |= word;
    }
    all.hash =
        std::hash<std::string_view>()({reinterpret_cast<const char*>(&block), sizeof(block)});
  }
  return all;
}

void SignCheck::start() {
  (*by_rank_)[channel_.rank()] = top_bits_of(reduction_.request);
  urgent = reduction_.urgent;
  channel_.fulfil(position_, *this);
}

Status SignCheck::verdict() const {
  // An average is rounded towards zero, so its sign matters even where the top bits agree.
  const bool averages = reduction_.request.reduction == HY_REDUCTION_AVERAGE;
  const auto matters = [&](const TopBits& bits) {
    return averages ? bits.any != 0 : bits.hash != by_rank_->front().hash;
  };
  if (std::ranges::none_of(*by_rank_, matters)) {
    return {};
  }
  return error(Code::failed_precondition,
               "it is not known whether these integers are signed or unsigned, and with these "
               "values that changes the result: {}",
               *remedy_);
}

void SignCheck::call_ended(const Status& outcome, bool keeps_memory) {
  if (keeps_memory) {
    keep_forever(by_rank_);
  }
  reduction_.call_ended(outcome.ok() ? verdict() : outcome, false);
}

bool SignCheck::merge(Status& outcome, bool& keeps_memory) {
  failure_.set(outcome);
  if (keeps_memory) {
    keeps_memory_ = true;
  }
  if (!has_one_outcome_.exchange(true)) {
    return false;
  }
  outcome = failure_.get();
  keeps_memory = keeps_memory_;
  return true;
}

}  // namespace detail

void Collective::set_sign_unknown(std::string remedy) {
  sign_remedy = std::make_shared<const std::string>(std::move(remedy));
}

}  // namespace halyard
