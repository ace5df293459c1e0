// GoogleTest's assertions, reworded so that each says what was expected and what was seen. The
// value that was seen comes first.
#pragma once

#include <functional>
#include <vector>

#include "support/expect.hpp"

namespace halyard::conformance {

using Check = ::testing::AssertionResult;

// Every failure has this form, which the worker takes apart again.
inline constexpr std::string_view expected_label = "expected: ";
inline constexpr std::string_view seen_label = "\nseen: ";
inline constexpr std::string_view check_label = "\ncheck: ";
Check mismatch(const std::string& expected, const std::string& seen);

// "success", or the code's name and the message.
std::string describe(const Status& status);
Check succeeds(const Status& status);
// The message must contain `text`.
Check fails_with(const Status& status, Code code, std::string_view text = {});

// These end the case from any depth, a fixture's constructor included. The first is for what the
// device does not claim. After the second, the case's level is not reached.
[[noreturn]] void skip(const std::string& reason);
[[noreturn]] void skip_required(const std::string& reason);
inline constexpr std::string_view required_label = "required: ";

Check check_true(const char* text, const Check& result);
Check check_true(const char* text, bool value);
Check check_false(const char* text, bool value);

Check check_equal(const char* text, const char* other_text, const std::vector<uint32_t>& seen,
                  const std::vector<uint32_t>& expected);

template <class Relation>
auto check_relation(const char* words) {
  return
      [words](const char* text, const char* /*other_text*/, const auto& seen, const auto& other) {
        return Relation()(seen, other)
                   ? Check(true)
                   : check_true(text, mismatch(words + ::testing::PrintToString(other),
                                               ::testing::PrintToString(seen)));
      };
}

template <class Seen, class Expected>
Check check_equal(const char* text, const char* other_text, const Seen& seen,
                  const Expected& expected) {
  return check_relation<std::equal_to<>>("")(text, other_text, seen, expected);
}

}  // namespace halyard::conformance

#undef ASSERT_EQ
#undef ASSERT_FALSE
#undef ASSERT_NE
#undef ASSERT_OK
#undef ASSERT_TRUE
#undef EXPECT_EQ
#undef EXPECT_ERROR
#undef EXPECT_FALSE
#undef EXPECT_GE
#undef EXPECT_GT
#undef EXPECT_LE
#undef EXPECT_LT
#undef EXPECT_NE
#undef EXPECT_OK
#undef EXPECT_TRUE

#define ASSERT_TRUE(value) ASSERT_PRED_FORMAT1(conformance::check_true, value)
#define EXPECT_TRUE(value) EXPECT_PRED_FORMAT1(conformance::check_true, value)
#define ASSERT_FALSE(value) ASSERT_PRED_FORMAT1(conformance::check_false, value)
#define EXPECT_FALSE(value) EXPECT_PRED_FORMAT1(conformance::check_false, value)
#define ASSERT_EQ(a, b) ASSERT_PRED_FORMAT2(conformance::check_equal, a, b)
#define EXPECT_EQ(a, b) EXPECT_PRED_FORMAT2(conformance::check_equal, a, b)

#define HALYARD_RELATION(relation, words) conformance::check_relation<std::relation<>>(words)
#define ASSERT_NE(a, b) ASSERT_PRED_FORMAT2(HALYARD_RELATION(not_equal_to, "anything but "), a, b)
#define EXPECT_NE(a, b) EXPECT_PRED_FORMAT2(HALYARD_RELATION(not_equal_to, "anything but "), a, b)
#define EXPECT_GE(a, b) EXPECT_PRED_FORMAT2(HALYARD_RELATION(greater_equal, "at least "), a, b)
#define EXPECT_GT(a, b) EXPECT_PRED_FORMAT2(HALYARD_RELATION(greater, "more than "), a, b)
#define EXPECT_LE(a, b) EXPECT_PRED_FORMAT2(HALYARD_RELATION(less_equal, "at most "), a, b)
#define EXPECT_LT(a, b) EXPECT_PRED_FORMAT2(HALYARD_RELATION(less, "less than "), a, b)

// These take a Status or a Result.
#define ASSERT_OK(...) ASSERT_TRUE(succeeds(testing::status_of(__VA_ARGS__)))
#define EXPECT_OK(...) EXPECT_TRUE(succeeds(testing::status_of(__VA_ARGS__)))
#define EXPECT_CODE(value, code) EXPECT_TRUE(fails_with(testing::status_of(value), code))
#define EXPECT_ERROR(value, code, text) \
  EXPECT_TRUE(fails_with(testing::status_of(value), code, text))
