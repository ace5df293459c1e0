#include "core/shortage/sweep.hpp"

namespace halyard::testing {
namespace {

void expect_to_work(const char* uri) {
  const Bench bench(uri);
  EXPECT_OK(bench.finish(1, bench.queue.fill({}, bench.steps.at(1), bench.buffer, 9U)));
  EXPECT_OK(bench.expect_word(9));
}

}  // namespace

void sweep(const std::function<Trial(Bench&)>& prepare, const char* uri, int64_t stride) {
  enum { ran_out = 10, had_enough };
  for (const int64_t failures : {int64_t{1}, INT64_MAX}) {
    int64_t allowed = 0;
    for (int answer = ran_out; answer == ran_out; allowed += stride) {
      answer = run_in_new_process([&] {
        set_log_sink([](LogLevel, std::string_view, std::string_view) {});
        std::optional<Bench> bench(std::in_place, uri);
        Trial trial = prepare(*bench);
        fail_allocations(allowed, failures);
        const Status outcome = trial();
        trial = nullptr;
        if (failures > 1) {
          bench.reset();
        }
        const bool failed = restore_allocations();
        if (!failed || outcome.code() != Code::out_of_memory) {
          EXPECT_OK(outcome);
        }
        if (bench) {
          bench->steps = Semaphore::create();
          EXPECT_OK(bench->finish(1, bench->queue.fill({}, bench->steps.at(1), bench->buffer, 8U)));
          EXPECT_OK(bench->expect_word(8));
        } else {
          expect_to_work(uri);
        }
        return failed ? ran_out : had_enough;
      });
      ASSERT_TRUE(answer == ran_out || answer == had_enough)
          << "with " << failures << " failing after " << allowed;
    }
    EXPECT_GT(allowed, stride) << "the trial allocates nothing";
  }
}

}  // namespace halyard::testing
