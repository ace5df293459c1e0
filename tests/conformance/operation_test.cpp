// The operations that a device offers, beside halyard/operations_reference.h.
#include "conformance/harness/fixture.hpp"
#include "conformance/operations/cases.hpp"
#include "halyard/target.hpp"
#include "support/operation_names.hpp"

namespace halyard::conformance {
namespace {

class Operations : public DeviceCase {
 protected:
  static constexpr uint32_t any_kind = 0;

  Operations() { need_ability("operations"); }

  Kernel load(const hy_operation& operation) const {
    return *device.load_executable(table_of(operation), {.format = HY_OPERATIONS_FORMAT})->kernel();
  }

  // All the bindings share one buffer, with guard bytes around each.
  Check agrees_with_reference(const OperationCase& trial) const {
    const uint64_t guard = binding_stride(64);
    Bytes memory(guard, std::byte{0xff});
    std::vector<uint64_t> offsets;
    for (const Bytes& binding : trial.bindings) {
      offsets.push_back(memory.size());
      memory.resize(memory.size() + binding_stride(binding.size()) + guard, std::byte{0xff});
      model_write(memory, offsets.back(), binding);
    }
    const Buffer buffer = *device.upload(memory);
    std::vector<Range> ranges;
    for (size_t i = 0; i < offsets.size(); ++i) {
      ranges.push_back(buffer.range(offsets[i], trial.bindings[i].size()));
    }
    run(CommandRecorder(device).dispatch(load(trial.operation), {1}, ranges,
                                         constants_of(trial.call)))
        .check();

    const Bytes after = bytes_of(buffer);
    const auto result = slice(after, offsets[0], trial.bindings[0].size());
    if (const std::string seen = first_difference(trial, result); !seen.empty()) {
      return mismatch("the reference's result", seen);
    }
    model_write(memory, offsets[0], result);
    return same_bytes(after, memory);
  }

  void check_offers(uint32_t kind, CaseValues values, uint64_t count) const {
    bool has_kind = false;
    for (const hy_offer& offer : offered_operations(device)) {
      if (kind != any_kind && offer.kind != kind) {
        continue;
      }
      has_kind = true;
      for (uint64_t i = 0; i < count; ++i) {
        const OperationCase trial = generate_case(offer, values, configuration().seed * count + i);
        ASSERT_TRUE(agrees_with_reference(trial))
            << detail::to_text(detail::narrowest_offer(trial.operation)) << " with "
            << describe_case(trial);
      }
    }
    if (!has_kind) {
      skip("needs an offer of " + std::string(detail::name_of_kind(kind)));
    }
  }
};

CASE(Operations, MatmulsMatchTheReference, "operation-result") {
  check_offers(HY_OPERATION_MATMUL, CaseValues::finite, 24);
}

CASE(Operations, ConvolutionsMatchTheReference, "operation-result") {
  check_offers(HY_OPERATION_CONVOLUTION, CaseValues::finite, 24);
}

CASE(Operations, AttentionsMatchTheReference, "operation-result") {
  check_offers(HY_OPERATION_ATTENTION, CaseValues::finite, 24);
}

CASE(Operations, SoftmaxesMatchTheReference, "operation-result") {
  check_offers(HY_OPERATION_SOFTMAX, CaseValues::finite, 24);
}

CASE(Operations, NormalizationsMatchTheReference, "operation-result") {
  check_offers(HY_OPERATION_NORMALIZATION, CaseValues::finite, 24);
}

CASE(Operations, MaxPoolsMatchTheReference, "operation-result") {
  check_offers(HY_OPERATION_MAX_POOL, CaseValues::finite, 24);
}

CASE(Operations, PassOnInfinitiesAndNans, "operation-result") {
  check_offers(any_kind, CaseValues::special, 12);
}

CASE(Operations, TakeEmptyOperands, "operation-result") {
  check_offers(any_kind, CaseValues::empty, 8);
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
