// How a layer ends. tests/end_to_end/test_layers.py covers finding and loading it.
#include <sys/wait.h>

#include <condition_variable>
#include <thread>

#include "core/fixtures.hpp"
#include "halyard/extend.hpp"
#include "support/fork.hpp"

namespace halyard::testing {
namespace {

class LoadedLayers : public ::testing::Test {
 protected:
  static Layer load_tally(const std::filesystem::path& file) {
    return load_layer("tally?file=" + file.string(), {HALYARD_TALLY_LAYER}).value();
  }

  static void submit() { open_device("local-sync")->queue().barrier({}, {}).check(); }

  // The child ends by calling exit, with whatever it holds still on its stack.
  static void in_a_child(const std::function<void()>& function) {
    const pid_t child = fork_child();
    if (child == 0) {
      function();
      _exit(1);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
  }

  const ScratchFolder folder;
  const std::filesystem::path first = folder.path() / "first";
  const std::filesystem::path second = folder.path() / "second";
};

TEST_F(LoadedLayers, EachHasItsOwnOptionsAndEndsOnce) {
  const Layer detached = load_tally(first);
  submit();
  Layer dropped = load_tally(second);
  submit();
  ASSERT_OK(detached.detach());
  submit();
  submit();
  EXPECT_OK(detached.detach());
  EXPECT_EQ(contents_of(second), "");
  dropped = {};
  EXPECT_EQ(contents_of(first), "2\n");
  EXPECT_EQ(contents_of(second), "3\n");
}

TEST_F(LoadedLayers, AFailureToFinishIsReturnedOrElseLogged) {
  const CapturedLog log;
  EXPECT_ERROR(load_tally("/dev/full").detach(), Code::io_error, "writing the tally");
  EXPECT_EQ(log.text(), "");
  load_tally("/dev/full");
  EXPECT_CONTAINS(log.text(), "0 core: a layer ended with an error: writing the tally");
}

TEST_F(LoadedLayers, AnEmptyHandleGivesAnError) {
  EXPECT_ERROR(Layer().detach(), Code::invalid_argument, "empty");
}

TEST_F(LoadedLayers, AChildEndsItsOwnAtExitAndLeavesItsParents) {
  const Layer parents = load_tally(first);
  submit();
  in_a_child([&] {
    const Layer own = load_tally(second);
    submit();
    submit();
    std::exit(parents.detach().ok() ? 0 : 1);
  });
  EXPECT_EQ(contents_of(second), "2\n");
  ASSERT_OK(parents.detach());
  EXPECT_EQ(contents_of(first), "1\n");
}

// Keeps some hook running at all times, for as long as the core lets new ones begin.
struct Relay {
  void carry() {
    std::unique_lock lock(mutex);
    const int place = ++arrivals;
    arrived.notify_all();
    arrived.wait_for(lock, std::chrono::milliseconds(100), [&] { return arrivals > place; });
  }

  std::mutex mutex;
  std::condition_variable arrived;
  int arrivals = 0;
};

TEST(BusyLayers, ConstantEventsDoNotPutOffADetach) {
  Relay relay;
  const Layer layer =
      attach_layer({.size = sizeof(hy_layer),
                    .version = HY_LAYER_VERSION,
                    .self = &relay,
                    .host_signal = [](void* self, hy_layer_timepoint,
                                      hy_layer_outcome) { static_cast<Relay*>(self)->carry(); }})
          .value();
  const auto give_up = std::chrono::steady_clock::now() + patience;
  const auto signal_constantly = [give_up](const std::stop_token& stop) {
    while (!stop.stop_requested() && std::chrono::steady_clock::now() < give_up) {
      EXPECT_OK(Semaphore::create().signal(1));
    }
  };
  const std::jthread one(signal_constantly);
  const std::jthread other(signal_constantly);
  std::unique_lock lock(relay.mutex);
  ASSERT_TRUE(relay.arrived.wait_until(lock, give_up, [&] { return relay.arrivals > 1; }));
  lock.unlock();
  EXPECT_OK(layer.detach());
  EXPECT_TRUE(std::chrono::steady_clock::now() < give_up) << "it waited for the events to end";
}

}  // namespace
}  // namespace halyard::testing
