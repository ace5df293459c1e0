// Finding, describing and opening the device.
#include <algorithm>
#include <cmath>
#include <set>

#include "conformance/harness/fixture.hpp"
#include "conformance/harness/gauges.hpp"
#include "halyard/target.hpp"

namespace halyard::conformance {
namespace {

Check runs_a_fill(const Device& device) {
  const Buffer buffer = device.allocate(256).value();
  const Fence filled = new_fence();
  device.queue().fill({}, filled, buffer, 7U).check();
  filled.wait(patience).check();
  return check_equal("what a fill wrote", "", words_of(buffer), Words(64, 7));
}

class Discovery : public DeviceCase {
 protected:
  // Opens another device of the same driver, with the same options.
  Result<Device> open_choice(const std::string& choice) const {
    return open_device(uri_of(choice), configuration().driver_path);
  }

  // As open_choice, in place of the case's own device.
  Device reopen_as(const std::string& choice) {
    queue = {};
    device = {};
    return open_uri(uri_of(choice));
  }

  const DeviceInfo info = device.info();

 private:
  std::string uri_of(const std::string& choice) const {
    const std::string& uri = configuration().device_uri;
    return info.driver + "://" + choice + uri.substr(std::min(uri.find('?'), uri.size()));
  }
};

CASE(Discovery, TheDescriptionIsUsable, "describe-valid") {
  EXPECT_FALSE(info.name.empty());
  ASSERT_FALSE(info.queues.empty());
  EXPECT_TRUE(info.queues[0].dispatch);
  EXPECT_EQ(device.queue_statistics().size(), info.queues.size());
  EXPECT_TRUE(std::has_single_bit(info.limits.binding_alignment));
  for (const QueueInfo& described : info.queues) {
    EXPECT_TRUE(described.dispatch || !described.dispatch_indirect);
  }
}

CASE(Discovery, EveryHeapHasRoomAndOneIsMappable, "describe-valid") {
  EXPECT_TRUE(std::ranges::any_of(info.heaps, &HeapInfo::mappable));
  for (const HeapInfo& heap : info.heaps) {
    EXPECT_GT(heap.capacity, 0U);
    EXPECT_GT(heap.max_allocation, 0U);
  }
}

CASE(Discovery, FormatsAndIdsAreNotEmptyOrRepeated, "describe-valid") {
  for (const std::vector<std::string>& names : {info.formats, info.ids, info.shared_types}) {
    std::set<std::string> seen{""};
    for (const std::string& name : names) {
      EXPECT_TRUE(seen.insert(name).second) << "the name '" << name << "'";
    }
  }
}

CASE(Discovery, TheLimitsAreEnoughForTheTestKernels, "limits-least") {
  EXPECT_GE(info.limits.max_workgroups[0], 65'535U);
  EXPECT_GE(info.limits.max_workgroups[1], 32U);
  EXPECT_GE(info.limits.max_workgroups[2], 32U);
  EXPECT_GE(info.limits.max_bindings, 3U);
  EXPECT_GE(info.limits.max_constants, 8U);
}

// The core checks each offer when it opens the device.
CASE(Discovery, AnOperationsExtensionHasOffers, "offers-valid") {
  EXPECT_FALSE(offered_operations(device).empty());
  EXPECT_EQ(info.formats.back(), HY_OPERATIONS_FORMAT);
}

CASE(Discovery, ADriversNameAloneGivesItsFirstDevice, "device-present") {
  EXPECT_EQ(reopen_as("").info().uri, info.driver + "://0");
}

CASE(Discovery, TheIndexNamesTheSameDevice, "enumerate-stable") {
  const Device again = reopen_as(info.uri.substr(info.uri.find("://") + 3));
  EXPECT_EQ(again.info().uuid, info.uuid);
  EXPECT_EQ(again.info().name, info.name);
}

CASE(Discovery, TheUuidNamesTheSameDevice, "enumerate-stable") {
  EXPECT_EQ(reopen_as(info.uuid).info().uuid, info.uuid);
}

// The error for an absent device lists those that there are.
CASE(Discovery, EveryThreadGetsTheSameList, "enumerate-stable") {
  const Status first = open_choice("99999").status();
  EXPECT_ERROR(first, Code::not_found, info.uri);
  in_parallel(3, [&](uint32_t /*index*/) {
    EXPECT_EQ(open_choice("99999").status().message(), first.message());
  });
}

CASE(Discovery, AnUnknownOptionIsRefusedByName, "calls-checked") {
  EXPECT_ERROR(open_device(with_option(configuration().device_uri, "no_such_option", "1"),
                           configuration().driver_path),
               Code::invalid_argument, "no_such_option");
}

using Opening = DeviceCase;

KERNEL_CASE(Opening, GivesADeviceThatAllocatesLoadsAndRuns, "tables-complete") {
  const Buffer total = upload({0});
  ASSERT_OK(queue.dispatch({}, done, kernel("count"), {3}, {total}));
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(total), Words{3});
}

CASE(Opening, WorksWithEveryAbilityOffAtOnce, "open-many") {
  std::string uri = configuration().device_uri;
  std::vector<std::string> left;
  for (const std::string& ability : device.info().abilities) {
    if (!can_be_disabled(ability)) {
      left.push_back(ability);
    } else {
      uri = with_option(uri, "disable", ability);
    }
  }
  queue = {};
  device = {};
  const Device plain = open_uri(uri);
  EXPECT_EQ(plain.info().abilities, left);
  EXPECT_TRUE(runs_a_fill(plain));
}

CASE(Opening, ASecondInstanceOutlivesTheFirst, "open-many") {
  need_second_client();
  const Device second = open_tested_device();
  const Buffer kept = upload_words(second, {42});
  EXPECT_TRUE(runs_a_fill(device));
  queue = {};
  device = {};
  EXPECT_TRUE(runs_a_fill(second));
  EXPECT_EQ(words_of(kept), Words{42});
}

CASE(Opening, ADeviceMayBeUsedAndClosedOnOtherThreads, "submit-threads") {
  queue = {};
  device = {};
  Device passed;
  in_parallel(1, [&](uint32_t /*index*/) { passed = open_tested_device(); });
  EXPECT_TRUE(runs_a_fill(passed));
  in_parallel(1, [&](uint32_t /*index*/) { passed = {}; });
}

class Reopening : public Case {
 protected:
  // A backend may set things up on first use, so the count starts after that. Each leak adds at
  // least `rounds`.
  static void expect_no_growth(int64_t (*count)()) {
    constexpr int64_t rounds = 6;
    EXPECT_TRUE(runs_a_fill(open_tested_device()));
    const int64_t before = count();
    for (int64_t round = 0; round < rounds; ++round) {
      EXPECT_TRUE(runs_a_fill(open_tested_device()));
    }
    if (!eventually([&] { return count() < before + rounds; })) {
      EXPECT_LT(count(), before + rounds) << "after opening and closing " << rounds << " times";
    }
  }
};

CASE(Reopening, LeavesNoDescriptorBehind, "close-clean") { expect_no_growth(open_descriptors); }

CASE(Reopening, LeavesNoThreadBehind, "close-clean") { expect_no_growth(threads_outside_the_core); }

CASE(Reopening, LeavesNoProcessBehind, "close-clean") { expect_no_growth(child_processes); }

class Counters : public DeviceCase {
 protected:
  Counters() { need_ability("counters"); }
};

CASE(Counters, HaveDistinctNamesAndFiniteValuesWhileWorkRuns, "counters-true") {
  const Buffer busy = *device.allocate(4 * mib);
  ASSERT_OK(queue.fill({}, done, busy, 1U));
  const std::vector<Counter> counters = *device.counters();
  std::set<std::string> names{""};
  for (const Counter& counter : counters) {
    EXPECT_TRUE(names.insert(counter.name).second) << "the name '" << counter.name << "'";
    EXPECT_TRUE(std::isfinite(counter.value)) << counter.name;
  }
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(busy), Words(mib, 1));
}

// Other programs may use the device too, so one good round is enough.
CASE(Counters, ShowMemoryThatIsTakenAndGivenBack, "counters-true") {
  constexpr int64_t size = 32 * mib;
  need_memory(size, size);
  if (!counter_of(device, "memory_used")) {
    skip("needs the counter memory_used");
  }
  int64_t taken = 0;
  int64_t given_back = 0;
  for (int round = 0; round < 8 && std::min(taken, given_back) < size / 2; ++round) {
    const int64_t before = device_memory_used(device);
    Buffer buffer = *device.allocate(size);
    ASSERT_OK(run(CommandRecorder(device).fill(buffer, 1U)));
    const int64_t during = device_memory_used(device);
    EXPECT_LE(during, counter_of(device, "memory_total").value_or(INT64_MAX));
    buffer = {};
    device.trim();
    taken = during - before;
    given_back = during - device_memory_used(device);
  }
  EXPECT_GE(taken, size / 2) << "after allocating " << size << " bytes";
  EXPECT_GE(given_back, size / 2) << "after freeing " << size << " bytes";
}

}  // namespace
}  // namespace halyard::conformance
