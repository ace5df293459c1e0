// With no host memory, a C function returns an error that says so. Nothing is thrown, no handle is
// given, and each release callback still runs once.
#include "core/shortage/shortage.hpp"

#include <gmock/gmock.h>

#include "halyard/halyard.h"

namespace halyard::testing {
namespace {

// Fails each allocation of the trial in turn: alone, and then with all those after it.
// `prepare` runs first, with memory, and gives the trial.
void sweep(const std::function<std::function<halyard_error*()>()>& prepare) {
  enum { ran_out = 10, had_enough };
  for (const int64_t failures : {int64_t{1}, INT64_MAX}) {
    int64_t allowed = 0;
    for (int answer = ran_out; answer == ran_out; ++allowed) {
      answer = run_in_new_process([&] {
        const auto trial = prepare();
        fail_allocations(allowed, failures);
        halyard_error* error = trial();
        const bool failed = restore_allocations();
        if (error) {
          EXPECT_TRUE(failed);
          EXPECT_EQ(halyard_error_code(error), HALYARD_OUT_OF_MEMORY)
              << halyard_error_message(error);
          EXPECT_THAT(halyard_error_message(error), ::testing::HasSubstr("memory"));
        }
        halyard_error_release(error);
        return failed ? ran_out : had_enough;
      });
      ASSERT_TRUE(answer == ran_out || answer == had_enough) << "after " << allowed;
    }
    EXPECT_GT(allowed, 1) << "the trial allocates nothing";
  }
}

halyard_device* open_inline_device() {
  halyard_device* device = nullptr;
  EXPECT_EQ(halyard_device_open("local-sync", nullptr, &device), nullptr);
  return device;
}

// Success, if the error is the one that the trial provokes.
halyard_error* unless_invalid(halyard_error* error) {
  EXPECT_NE(error, nullptr);
  if (halyard_error_code(error) != HALYARD_INVALID_ARGUMENT) {
    return error;
  }
  halyard_error_release(error);
  return nullptr;
}

TEST(CWithNoHostMemory, AMistakeStillGivesAnError) {
  sweep([] { return [] { return unless_invalid(halyard_device_trim(nullptr)); }; });
  sweep([] {
    return [] {
      return unless_invalid(
          halyard_error_create(HALYARD_INVALID_ARGUMENT, "a message of some size"));
    };
  });
}

TEST(CWithNoHostMemory, NoHandleIsGiven) {
  sweep([] {
    return [] {
      halyard_semaphore* semaphore = nullptr;
      halyard_error* error = halyard_semaphore_create(0, &semaphore);
      EXPECT_EQ(semaphore == nullptr, error != nullptr);
      return error;
    };
  });
}

TEST(CWithNoHostMemory, ADescriptionCanBeAskedForAgain) {
  sweep([] {
    return [device = open_inline_device()] {
      halyard_device_info info{sizeof(info)};
      halyard_error* error = halyard_device_get_info(device, &info);
      if (error) {
        fail_allocations(-1, 0);  // lets the rest succeed, and still counts as a shortage
        EXPECT_EQ(halyard_device_get_info(device, &info), nullptr);
      }
      EXPECT_TRUE(std::string_view(info.driver) == "local-sync");
      return error;
    };
  });
}

TEST(CWithNoHostMemory, ImportedMemoryIsReleasedOnce) {
  sweep([] {
    return [device = open_inline_device()] {
      alignas(64) static char memory[64];
      int releases = 0;
      halyard_buffer* buffer = nullptr;
      halyard_error* error = halyard_buffer_import(
          device, memory, 64, [](void* count) { ++*static_cast<int*>(count); }, &releases, &buffer);
      EXPECT_EQ(releases, error ? 1 : 0);
      halyard_buffer_release(buffer);
      EXPECT_EQ(releases, 1);
      return error;
    };
  });
}

TEST(CWithNoHostMemory, ACallGivesAllOfItsResultsOrNone) {
  sweep([] {
    halyard_device* device = open_inline_device();
    const halyard_program_options options{
        .size = sizeof(options), .device_count = 1, .devices = &device};
    halyard_program* program = nullptr;
    halyard_function* several = nullptr;
    halyard_value input{HALYARD_VALUE_TENSOR};
    const uint64_t length = 4;
    const float elements[] = {1, 2, 3, 4};
    EXPECT_EQ(halyard_program_open(HALYARD_TEST_PROGRAMS "/tour.vmfb", &options, &program),
              nullptr);
    EXPECT_EQ(halyard_program_find_function(program, "several", &several), nullptr);
    EXPECT_EQ(halyard_tensor_upload(device, HALYARD_ELEMENT_F32, &length, 1, elements,
                                    sizeof(elements), &input.of.tensor),
              nullptr);
    return [=] {
      halyard_value results[3];
      halyard_error* error = halyard_function_call(several, &input, 1, results, 3);
      for (const halyard_value& result : results) {
        EXPECT_EQ(result.kind, error ? HALYARD_VALUE_NULL : HALYARD_VALUE_TENSOR);
      }
      return error;
    };
  });
}

}  // namespace
}  // namespace halyard::testing
