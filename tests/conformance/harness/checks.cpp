#include "conformance/harness/checks.hpp"

#include <algorithm>
#include <array>

namespace halyard::conformance {
namespace {

std::string name_of(Code code) {
  static constexpr std::array names{"ok",
                                    "invalid_argument",
                                    "not_found",
                                    "out_of_range",
                                    "out_of_memory",
                                    "unsupported",
                                    "unavailable",
                                    "failed_precondition",
                                    "deadline_exceeded",
                                    "cancelled",
                                    "aborted",
                                    "device_lost",
                                    "io_error",
                                    "internal"};
  const auto number = static_cast<size_t>(code);
  return number < names.size() ? names.at(number) : std::to_string(number);
}

}  // namespace

Check mismatch(const std::string& expected, const std::string& seen) {
  return Check(false) << expected_label << expected << seen_label << seen;
}

std::string describe(const Status& status) {
  return status.ok() ? "success" : "the error " + name_of(status.code()) + ": " + status.message();
}

Check succeeds(const Status& status) {
  return status.ok() ? Check(true) : mismatch("success", describe(status));
}

Check fails_with(const Status& status, Code code, std::string_view text) {
  if (status.code() == code && status.message().find(text) != std::string::npos) {
    return Check(true);
  }
  return mismatch(
      "the error " + name_of(code) + (text.empty() ? "" : " with \"" + std::string(text) + '"'),
      describe(status));
}

void skip(const std::string& reason) {
  [&] { GTEST_SKIP() << reason; }();
  // GoogleTest takes this exception to mean that the result has been reported.
  throw ::testing::AssertionException({::testing::TestPartResult::kSkip, "", 0, reason.c_str()});
}

void skip_required(const std::string& reason) { skip(std::string(required_label) + reason); }

Check check_true(const char* text, const Check& result) {
  return result ? Check(true) : Check(result) << check_label << text;
}

Check check_true(const char* text, bool value) {
  return value ? Check(true) : check_true(text, mismatch(text + std::string(" is true"), "false"));
}

Check check_false(const char* text, bool value) {
  return value ? check_true(text, mismatch(text + std::string(" is false"), "true")) : Check(true);
}

Check check_equal(const char* text, const char* /*other_text*/, const std::vector<uint32_t>& seen,
                  const std::vector<uint32_t>& expected) {
  if (seen == expected) {
    return Check(true);
  }
  if (seen.size() != expected.size() || seen.size() <= 8) {
    return check_true(text,
                      mismatch(::testing::PrintToString(expected), ::testing::PrintToString(seen)));
  }
  const auto [found, wanted] = std::ranges::mismatch(seen, expected);
  return check_true(text,
                    mismatch("word " + std::to_string(found - seen.begin()) + " of " +
                                 std::to_string(seen.size()) + " is " + std::to_string(*wanted),
                             std::to_string(*found)));
}

}  // namespace halyard::conformance
