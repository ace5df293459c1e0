// The operations that a device offers, beside halyard/operations_reference.h.
#include <algorithm>

#include "conformance/harness/fixture.hpp"
#include "conformance/operations/loaded.hpp"
#include "halyard/target.hpp"
#include "support/operation_names.hpp"

namespace halyard::conformance {
namespace {

class Operations : public DeviceCase {
 protected:
  static constexpr uint32_t any_kind = 0;

  Check agrees_with_reference(OperationCase trial) const {
    return LoadedOperation(device, std::move(trial)).agrees_with_reference(device);
  }

  void check_long_axes(uint32_t length, uint64_t seeds) const {
    for (const hy_offer& offer : offered_operations(device)) {
      for (uint64_t i = 0; i < every_axis * seeds; ++i) {
        ASSERT_TRUE(agrees_with_reference(
            generate_long_case(offer, i % every_axis, length, configuration().seed * 100 + i)));
      }
    }
  }

  void check_wide_values(uint64_t count) const {
    for (const hy_offer& offer : offered_operations(device)) {
      for (uint32_t bit = 0; bit <= HY_ACTIVATION_HARD_SWISH; bit = std::max(2 * bit, 1U)) {
        hy_offer narrowed = offer;
        narrowed.activations &= bit;
        for (uint64_t i = 0; narrowed.activations == bit && i < (bit == 0 ? 2 : 1) * count; ++i) {
          const uint64_t seed = (configuration().seed * 32 + bit) * count + i;
          ASSERT_TRUE(agrees_with_reference(generate_case(narrowed, CaseValues::wide, seed)));
        }
      }
    }
  }

  void check_offers(uint32_t kind, CaseValues values, uint64_t count) const {
    bool has_kind = false;
    for (const hy_offer& offer : offered_operations(device)) {
      if (kind != any_kind && offer.kind != kind) {
        continue;
      }
      has_kind = true;
      for (uint64_t i = 0; i < count; ++i) {
        ASSERT_TRUE(
            agrees_with_reference(generate_case(offer, values, configuration().seed * count + i)));
      }
    }
    if (!has_kind) {
      skip("needs an offer of " + std::string(detail::name_of_kind(kind)));
    }
  }
};

CASE(Operations, MatmulsMatchTheReference, "operation-result") {
  check_offers(HY_OPERATION_MATMUL, CaseValues::finite, 48);
}

CASE(Operations, ConvolutionsMatchTheReference, "operation-result") {
  check_offers(HY_OPERATION_CONVOLUTION, CaseValues::finite, 48);
}

CASE(Operations, AttentionsMatchTheReference, "operation-result") {
  check_offers(HY_OPERATION_ATTENTION, CaseValues::finite, 48);
}

CASE(Operations, SoftmaxesMatchTheReference, "operation-result") {
  check_offers(HY_OPERATION_SOFTMAX, CaseValues::finite, 48);
}

CASE(Operations, NormalizationsMatchTheReference, "operation-result") {
  check_offers(HY_OPERATION_NORMALIZATION, CaseValues::finite, 48);
}

CASE(Operations, MaxPoolsMatchTheReference, "operation-result") {
  check_offers(HY_OPERATION_MAX_POOL, CaseValues::finite, 48);
}

CASE(Operations, PassOnInfinitiesAndNans, "operation-result") {
  check_offers(any_kind, CaseValues::special, 12);
}

CASE(Operations, TakeEmptyOperands, "operation-result") {
  check_offers(any_kind, CaseValues::empty, 8);
}

CASE(Operations, KeepTheRangeOfTheirTypes, "operation-result") {
  check_offers(any_kind, CaseValues::scaled, 8);
}

CASE(Operations, TakeLargeAndTinyValuesThroughEachActivation, "operation-result") {
  check_wide_values(8);
}

CASE(Operations, ReachTheirLimitOrALargeExtentOnEachAxis, "operation-result") {
  check_long_axes(4099, 1);
}

CASE(Operations, TakeOperandsFromDifferentBlocks, "operation-result") {
  for (const hy_offer& offer : offered_operations(device)) {
    for (uint64_t i = 0; i < 6; ++i) {
      const LoadedOperation loaded(
          device, generate_case(offer, CaseValues::finite, configuration().seed * 6 + i));
      std::vector<Range> ranges;
      for (const Bytes& binding : loaded.trial.bindings) {
        const bool is_odd = (ranges.size() + i) % 2 == 1;
        ranges.emplace_back(*device.upload(binding, is_odd ? Memory::mappable : Memory::device));
      }
      ASSERT_OK(run(CommandRecorder(device).dispatch(loaded.kernel, {1}, ranges,
                                                     constants_of(loaded.trial.call))));
      Bytes after = loaded.image;
      model_write(after, loaded.offsets[0], bytes_of(ranges[0].buffer));
      ASSERT_TRUE(loaded.gave(after));
    }
  }
}

using StressOperations = Operations;

CASE(StressOperations, MatchTheReferenceOnManyMoreCases, "operation-result") {
  check_offers(any_kind, CaseValues::finite, 600);
  check_offers(any_kind, CaseValues::special, 100);
  check_wide_values(48);
}

CASE(StressOperations, ReachTheirLimitOrPassSixteenBitsOnEachAxis, "operation-result") {
  check_long_axes(65'536, 1);
  check_long_axes(70'001, 2);
}

// A longer limit than this would take the reference too long.
CASE(StressOperations, ReachTheirStatedLimitOnEachAxis, "operation-result") {
  const std::span<const hy_offer> offers = offered_operations(device);
  if (std::ranges::none_of(offers, &hy_offer::max_extent)) {
    skip("needs an offer with a max_extent");
  }
  for (const hy_offer& offer : offers) {
    for (uint32_t axis = 0; axis < every_axis && offer.max_extent != 0; ++axis) {
      ASSERT_TRUE(agrees_with_reference(
          generate_long_case(offer, axis, 1 << 20, configuration().seed + axis)));
    }
  }
}

// These pass the size of any tile, cache or scratch memory in every direction at once.
CASE(StressOperations, TakeTheSizesOfRealModels, "operation-result") {
  for (const hy_offer& offer : offered_operations(device)) {
    const bool is_cubic = offer.kind <= HY_OPERATION_ATTENTION;
    for (const uint32_t length : {is_cubic ? 128 : 512, is_cubic ? 261 : 1031}) {
      const uint32_t most = offer.kind == HY_OPERATION_CONVOLUTION ? length / 3 : length;
      ASSERT_TRUE(agrees_with_reference(
          generate_long_case(offer, every_axis, most, configuration().seed + length)));
    }
  }
}

// A driver's scratch memory must belong to one dispatch at a time.
CASE(Operations, RunBesideEachOther, "operation-result") {
  in_parallel(3, [&](uint32_t index) {
    for (const hy_offer& offer : offered_operations(device)) {
      const uint64_t seed = configuration().seed * 3 + index;
      EXPECT_TRUE(agrees_with_reference(generate_case(offer, CaseValues::finite, seed)));
    }
  });
}

}  // namespace
}  // namespace halyard::conformance
