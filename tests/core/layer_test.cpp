// The hooks for layers, and the shared log.
#include "core/mock_driver.hpp"
#include "halyard/extend.hpp"

namespace halyard::testing {
namespace {

// For use from one thread, as with local-sync.
struct Spy {
  static Spy& of(void* self) { return *static_cast<Spy*>(self); }

  hy_status answer(const std::string& event) {
    events.push_back(event);
    return event == refuse ? host->error(HY_ABORTED, "the layer refused") : HY_OK;
  }

  Layer attach() {
    const hy_layer table = {
        .size = sizeof(hy_layer),
        .version = HY_LAYER_VERSION,
        .self = this,
        .attached = [](void* self, const hy_host* host) { of(self).host = host; },
        .submit =
            [](void* self, const hy_layer_operation* operation) {
              of(self).kinds.push_back(operation->kind);
              of(self).waits.assign(operation->waits, operation->waits + operation->wait_count);
              of(self).slots.assign(operation->slots, operation->slots + operation->slot_count);
              of(self).commands.assign(operation->commands,
                                       operation->commands + operation->command_count);
              return of(self).answer("submit");
            },
        .hand_over = [](void* self, uint64_t) { return of(self).answer("hand_over"); },
        .complete =
            [](void* self, uint64_t, hy_layer_outcome outcome) {
              of(self).events.push_back(std::string("complete ") + outcome.message);
            },
        .host_signal =
            [](void* self, hy_layer_timepoint timepoint, hy_layer_outcome) {
              of(self).signalled = timepoint;
              of(self).events.emplace_back("host_signal");
            },
        .wait_begin = [](void* self, const hy_layer_timepoint*, uint32_t,
                         bool) { of(self).events.emplace_back("wait_begin"); },
        .wait_end = [](void* self, hy_layer_outcome) { of(self).events.emplace_back("wait_end"); },
        .access =
            [](void* self, const hy_layer_access* event) {
              const std::string bytes(static_cast<const char*>(event->bytes), event->range.length);
              of(self).events.push_back(event->kind == HY_HOST_MAP ? "map" : "unmap " + bytes);
            },
    };
    return attach_layer(table).value();
  }

  const hy_host* host = nullptr;
  std::string refuse;
  std::vector<std::string> events;
  std::vector<uint32_t> kinds;
  std::vector<hy_layer_timepoint> waits;
  std::vector<hy_layer_range> slots;
  std::vector<hy_command> commands;
  hy_layer_timepoint signalled{};
};

class Layers : public ::testing::Test {
 protected:
  Device device = open_device("local-sync").value();
  Buffer buffer = device.allocate(4).value();
  Semaphore steps = Semaphore::create();
  Spy spy;
};

TEST_F(Layers, SeeEveryStageInOrder) {
  const Layer layer = spy.attach();
  ASSERT_OK(device.queue().fill(steps.at(1), steps.at(2), buffer, 'x'));
  ASSERT_OK(steps.signal(1));
  ASSERT_OK(steps.wait(2, patience));
  ASSERT_OK(buffer.map());
  EXPECT_EQ(spy.events, (std::vector<std::string>{"submit", "host_signal", "hand_over", "complete ",
                                                  "wait_begin", "wait_end", "map", "unmap xxxx"}));
  ASSERT_EQ(spy.waits.size(), 1U);
  EXPECT_EQ(spy.waits[0].semaphore, spy.signalled.semaphore);
  ASSERT_EQ(spy.commands.size(), 1U);
  EXPECT_EQ(spy.slots.at(spy.commands[0].as.fill.target.slot).length, 4U);
}

TEST_F(Layers, SeeWorkThatNeverReachesTheDriver) {
  const Layer layer = spy.attach();
  const Buffer transient = device.queue().allocate({}, {}, 8).value();
  const uint64_t id = spy.slots.at(0).buffer;
  ASSERT_OK(device.queue().free({}, {}, transient));
  EXPECT_EQ(spy.slots.at(0).buffer, id);
  EXPECT_EQ(spy.kinds, (std::vector<uint32_t>{HY_OPERATION_ALLOCATE, HY_OPERATION_FREE}));
}

TEST_F(Layers, CanRefuseASubmission) {
  const Layer layer = spy.attach();
  spy.refuse = "submit";
  EXPECT_ERROR(device.queue().barrier({}, steps.at(1)), Code::aborted, "the layer refused");
  EXPECT_EQ(steps.query().value(), 0U);
}

TEST_F(Layers, CanFailWorkAtHandOver) {
  const Layer layer = spy.attach();
  spy.refuse = "hand_over";
  ASSERT_OK(device.queue().fill({}, steps.at(1), buffer, 0));
  EXPECT_ERROR(steps.query(), Code::aborted, "the layer refused");
  EXPECT_EQ(device.queue_statistics()[0].submitted, 0U);
}

TEST_F(Layers, SeeNothingOnceDetached) {
  Layer layer = spy.attach();
  ASSERT_OK(device.queue().barrier(steps.at(1), steps.at(2)));
  layer = {};
  ASSERT_OK(steps.signal(1));
  EXPECT_EQ(spy.events, std::vector<std::string>{"submit"});
}

TEST_F(Layers, MustHaveAKnownVersion) {
  EXPECT_ERROR(attach_layer({sizeof(hy_layer), 99}), Code::unsupported, "version 99");
}

TEST(Log, CarriesDriversMessagesToTheSinkByLevel) {
  MockDriver mock;
  const Device device = mock.open();
  const CapturedLog log;
  set_log_level(LogLevel::info);
  mock.host->log(HY_LOG_INFO, "mock", "%d fans", 3);
  mock.host->log(HY_LOG_DEBUG, "mock", "too detailed");
  set_log_level(LogLevel::warning);
  mock.host->log(HY_LOG_INFO, "mock", "hidden now");
  EXPECT_EQ(log.text(), "2 mock: 3 fans\n");
}

TEST(Errors, KeepTheirCauseUnderContext) {
  const Status status = Status(Code::io_error, "disk full").with_context("b").with_context("a");
  EXPECT_EQ(status.code(), Code::io_error);
  EXPECT_EQ(status.cause(), "disk full");
  EXPECT_EQ(status.message(), "a: b: disk full");
  EXPECT_THROW(Result<int>(status).value(), Exception);
  EXPECT_OK(Status().with_context("nothing went wrong"));
}

}  // namespace
}  // namespace halyard::testing
