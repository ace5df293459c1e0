// The checks of debug and sanitizer builds end the process when an invariant is broken.
#include <gtest/gtest.h>
#include <sys/resource.h>

#include "device/device_state.hpp"

namespace halyard::detail {
namespace {

// It has no work, and does to itself whatever a test asks when it starts.
class ScriptedOperation final : public Operation {
 public:
  using Script = void (*)(ScriptedOperation&);

  ScriptedOperation(const SubmitArgs& args, Arena& arena, Script script)
      : Operation(args, arena), script_(script) {}

  using Operation::add_native_wait;
  using Operation::enqueue;

 private:
  void start() override { script_(*this); }
  void drop_resources() override {}
  Contents contents() const override { return {HY_OPERATION_COMMANDS}; }

  Script script_;
};

class Invariants : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!checks_enabled) {
      GTEST_SKIP() << "an optimised build compiles the checks away";
    }
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const rlimit no_core_files = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core_files);
  }

  static Device open_cpu() { return open_device("local-task", {HALYARD_CPU_DRIVER}).value(); }

  static void run_script(ScriptedOperation::Script script, int submissions = 1) {
    const Device device = open_cpu();
    const Fence nothing;
    const SubmitArgs args = {Access::state(device)->device().scheduler(), 0, nothing, nothing};
    const auto operation = Operation::make<ScriptedOperation>(args, 0, script);
    for (int i = 0; i < submissions; ++i) {
      operation->submit(args).check();
    }
  }

  static void lock_both(LockRank first, LockRank second) {
    Mutex outer(first);
    Mutex inner(second);
    const std::lock_guard outer_lock(outer);
    const std::lock_guard inner_lock(inner);
  }

  Mutex leaf{LockRank::log_sink};
};

TEST_F(Invariants, LocksAreTakenInTheDeclaredOrder) {
  lock_both(LockRank::allocator, LockRank::pool);
  EXPECT_DEATH(lock_both(LockRank::pool, LockRank::allocator),
               "'allocator' is taken under the lock 'pool'");
  EXPECT_DEATH(lock_both(LockRank::semaphore, LockRank::semaphore),
               "'semaphore' is taken under the lock 'semaphore'");
}

TEST_F(Invariants, NoLockIsHeldDuringACallIntoADriver) {
  const auto allocate_under_a_lock = [this] {
    const Device device = open_cpu();
    hy_memory memory{};
    const std::lock_guard lock(leaf);
    std::ignore = Access::state(device)->device().backend().allocate(0, 4096, memory);
  };
  EXPECT_DEATH(allocate_under_a_lock(), "'log_sink' is held during a call into a driver");
}

TEST_F(Invariants, NoLockIsHeldWhileACascadeRunsItsSteps) {
  struct EmptyStep final : CascadeStep {
    void run() override {}
  };
  const auto open_under_a_lock = [this] {
    EmptyStep step;
    const std::lock_guard lock(leaf);
    const Cascade cascade;
    Cascade::schedule(step);
  };
  EXPECT_DEATH(open_under_a_lock(), "is held during a step of a cascade");
}

TEST_F(Invariants, ASignalNeedsAnOpenCascade) {
  EXPECT_DEATH(std::ignore = SemaphoreState(0).signal(1), "the caller must open a cascade");
}

TEST_F(Invariants, AnOperationPassesThroughEachStateOnce) {
  const ScriptedOperation::Script execute = [](auto& operation) { operation.executed({}); };
  const ScriptedOperation::Script execute_twice = [](auto& operation) {
    operation.executed({});
    operation.executed({});
  };
  const ScriptedOperation::Script enqueue_twice = [](auto& operation) {
    operation.enqueue();
    operation.enqueue();
  };
  const ScriptedOperation::Script add_two_waits = [](auto& operation) {
    operation.add_native_wait({1, 0});
    operation.add_native_wait({2, 0});
  };
  run_script(execute);
  EXPECT_DEATH(run_script(execute, 2), "an operation is submitted once");
  EXPECT_DEATH(run_script(execute_twice), "an operation is executed once");
  EXPECT_DEATH(run_script(enqueue_twice), "an operation is queued once");
  EXPECT_DEATH(run_script(add_two_waits), "at most one added wait");
}

#ifndef HALYARD_CHECKS
static_assert(sizeof(Mutex) == sizeof(uint32_t), "a rank takes no room in an optimised build");
#endif

}  // namespace
}  // namespace halyard::detail
