// What layers learn of objects, of the host's accesses, and of time.
#include <future>
#include <set>

#include "core/mock_driver.hpp"
#include "halyard/extend.hpp"

namespace halyard::testing {
namespace {

using Notes = std::vector<std::string>;

// Writes events as lines, with objects by name. It fails the test if one was not introduced.
class Diary {
 public:
  explicit Diary(uint32_t timing = HY_TIMING_NONE) {
    hy_layer table = {.size = sizeof(hy_layer), .version = HY_LAYER_VERSION, .self = this};
    table.introduce = hook<&Diary::introduce>;
    table.renamed = hook<&Diary::renamed>;
    table.destroyed = hook<&Diary::destroyed>;
    table.submit = hook<&Diary::submit>;
    table.call_begin = hook<&Diary::call_begin>;
    table.complete = hook<&Diary::complete>;
    table.host_signal = hook<&Diary::host_signal>;
    table.timed = hook<&Diary::timed>;
    table.observed = hook<&Diary::observed>;
    table.access = hook<&Diary::access>;
    table.scope_begin = hook<&Diary::scope_begin>;
    table.scope_end = hook<&Diary::scope_end>;
    table.activity = hook<&Diary::activity>;
    table.memory = hook<&Diary::memory>;
    table.timing = timing;
    layer_ = attach_layer(table).value();
  }

  // What follows the topic, in each of its lines.
  Notes on(const std::string& topic) {
    const std::lock_guard lock(mutex_);
    return lines_[topic];
  }

  hy_layer_object object(const std::string& name) {
    const std::lock_guard lock(mutex_);
    for (const auto& [id, each] : objects_) {
      if (each.first == name) {
        return each.second;
      }
    }
    ADD_FAILURE() << "nothing is called " << name;
    return {};
  }

  std::vector<hy_layer_interval> intervals;  // of the last operation that was timed

 private:
  template <auto method, class Answer, class... Arguments>
  static Answer hook(void* self, Arguments... arguments) {
    Diary& diary = *static_cast<Diary*>(self);
    const std::lock_guard lock(diary.mutex_);
    return (diary.*method)(arguments...);
  }

  std::string& name_of(uint64_t id) {
    EXPECT_TRUE(objects_.contains(id)) << "an object is unknown, or was destroyed";
    return objects_[id].first;
  }

  void introduce(const hy_layer_object* object) {
    EXPECT_TRUE(objects_.try_emplace(object->id, object->name, *object).second);
    if (object->device != 0) {
      name_of(object->device);
    }
  }

  void renamed(uint64_t id, const char* name) { name_of(id) = name; }

  void destroyed(uint64_t id) {
    if (!name_of(id).empty()) {
      lines_["destroyed"].push_back(name_of(id));
    }
    objects_.erase(id);
  }

  hy_status submit(const hy_layer_operation* operation) {
    for (const hy_layer_range& slot : std::span(operation->slots, operation->slot_count)) {
      name_of(slot.buffer);
    }
    for (const hy_layer_kernel& kernel : std::span(operation->kernels, operation->command_count)) {
      if (kernel.entry) {
        lines_[operation->flags & HY_OPERATION_BY_CORE ? "core kernel" : "kernel"].push_back(
            name_of(kernel.executable) + " " + std::to_string(kernel.index) + kernel.entry->name);
      }
    }
    return HY_OK;
  }

  void call_begin(uint64_t /*operation*/) { lines_["call"].emplace_back(); }

  void complete(uint64_t /*operation*/, hy_layer_outcome outcome) {
    lines_["end"].emplace_back(outcome.flags & HY_OUTCOME_REFUSED ? "refused" : "ended");
  }

  void host_signal(hy_layer_timepoint timepoint, hy_layer_outcome /*outcome*/) {
    lines_["signal"].push_back(std::to_string(timepoint.value));
  }

  void timed(uint64_t /*operation*/, const hy_layer_interval* first, uint32_t count) {
    intervals.assign(first, first + count);
  }

  void observed(const hy_layer_timepoint* first, uint32_t count) {
    for (const hy_layer_timepoint& seen : std::span(first, count)) {
      lines_["observed"].push_back(name_of(seen.semaphore) + std::to_string(seen.value));
    }
  }

  void access(const hy_layer_access* event) {
    const char* const kinds[] = {"map", "flush", "invalidate", "unmap", "write", "read", "file"};
    lines_["access"].push_back(
        kinds[event->kind] + (" " + name_of(event->range.buffer)) +
        std::to_string(event->range.offset) + " " +
        std::string(static_cast<const char*>(event->bytes), event->range.length));
  }

  void scope_begin(uint64_t id, const char* name) { lines_["scope"].push_back(scopes_[id] = name); }
  void scope_end(uint64_t id) { lines_["scope"].push_back("/" + scopes_.at(id)); }

  void activity(const hy_layer_activity* event) {
    EXPECT_LE(event->time.begin, event->time.end);
    lines_["activity"].push_back(std::to_string(event->kind) + " " + std::to_string(event->amount) +
                                 (event->entry ? " kernel" : ""));
  }

  void memory(const hy_layer_memory* event) {
    if (event->staging == 0) {
      lines_["used"].push_back(std::to_string(event->used));
    }
  }

  std::mutex mutex_;
  std::map<std::string, Notes> lines_;
  std::map<uint64_t, std::pair<std::string, hy_layer_object>> objects_;
  std::map<uint64_t, std::string> scopes_;
  Layer layer_;
};

template <class Object>
Object called(std::string_view name, Object object) {
  object.set_name(name);
  return object;
}

std::span<const std::byte> as_data(std::string_view text) { return std::as_bytes(std::span(text)); }

TEST(LayerEvents, ObjectsAreIntroducedOnceAndDestroyedBeforeTheirDevice) {
  Diary diary;
  {
    const DeviceGroup group = DeviceGroup::open({"local-sync", "local-task?workers=1"}).value();
    const Device& device = group.devices()[0];
    EXPECT_EQ(diary.object("local-sync://0").group, diary.object("local-task://0").group);
    alignas(64) static const char weights[64] = {};
    const Buffer fixed =
        called("fixed", device.import_constant_memory(std::as_bytes(std::span(weights))).value());
    EXPECT_EQ(diary.object("fixed").host, weights);
    EXPECT_EQ(diary.object("fixed").flags, HY_OBJECT_CONSTANT | HY_OBJECT_MAPPABLE);
    EXPECT_ERROR(fixed.write(std::as_bytes(std::span(weights))), Code::failed_precondition,
                 "constant");
    EXPECT_ERROR(fixed.map(MapAccess::write), Code::failed_precondition, "constant");
    const Mapping mapping =
        called("mapped", device.allocate(300).value()).map(MapAccess::read, 0, 0).value();
    EXPECT_EQ(diary.on("destroyed"), Notes());
  }
  Notes destroyed = diary.on("destroyed");
  std::erase(destroyed, "local-task://0");
  EXPECT_EQ(destroyed, (Notes{"mapped", "fixed", "local-sync://0"}));
  EXPECT_EQ(diary.on("used").at(0), "512");
  EXPECT_EQ(diary.on("used").at(1), "0");
}

TEST(LayerEvents, ALateLayerMeetsOlderObjectsAtTheirNextUse) {
  Diary early;
  const Device device = open_device("local-sync").value();
  const Buffer buffer = called("old", device.allocate(4).value());
  const Semaphore steps = called("steps", Semaphore::create(7));
  ASSERT_OK(steps.signal(8));
  Diary late;
  ASSERT_OK(device.queue().fill({}, steps.at(9), buffer, 0));
  EXPECT_EQ(early.object("steps").value, 7U);
  EXPECT_EQ(late.object("steps").value, 8U);
  EXPECT_FALSE(early.object("old").flags & HY_OBJECT_EARLIER);
  EXPECT_TRUE(late.object("old").flags & HY_OBJECT_EARLIER);
}

TEST(LayerEvents, DispatchesNameTheirKernels) {
  MockDriver mock;
  std::ranges::fill(mock.info.max_workgroups, 1);
  int handles[2] = {};
  mock.entries = {{.size = sizeof(hy_entry), .name = "a", .handle = &handles[0]},
                  {.size = sizeof(hy_entry), .name = "b", .handle = &handles[1]}};
  const Device device = mock.open();
  Diary diary;
  const std::vector<Kernel> kernels =
      called("both", device.load_executable(as_data("code")).value()).kernels();
  CommandRecorder recorder(device);
  recorder.dispatch(kernels[1], {}, {}).barrier().dispatch(kernels[0], {}, {});
  ASSERT_OK(device.queue().execute({}, {}, recorder.finish().value()));
  ASSERT_OK(device.queue().dispatch({}, {}, kernels[1], {}, {}));
  mock.finish_all();
  EXPECT_EQ(diary.on("kernel"), (Notes{"both 1b", "both 0a", "both 1b"}));
}

TEST(LayerEvents, OnlyTheApplicationsAccessesAppear) {
  MockDriver mock;
  mock.heaps.insert(mock.heaps.begin(), mock.heaps.back());
  mock.heaps.front().flags = HY_HEAP_DEVICE_LOCAL;
  const Device device = mock.open("mock-polled");
  mock.release_to_poll();
  Diary diary;
  const Buffer far = called("far", device.allocate(8).value());
  ASSERT_FALSE(far.mappable());
  ASSERT_OK(far.write(as_data("abcd"), 4));
  std::array<std::byte, 2> two{};
  ASSERT_OK(far.read(two, 5));
  EXPECT_EQ(diary.on("observed"), Notes());

  const Fence done = Semaphore::create().at(1);
  ASSERT_OK(device.queue().read({}, done, File::from_constant_memory(as_data("wxyz")), 1,
                                far.range(2, 3)));
  ASSERT_OK(done.wait(patience));
  const Buffer near = called("near", device.upload(as_data("1"), Memory::mappable).value());
  {
    const Mapping mapping = near.map().value();
    mapping.as<char>()[0] = '2';
    ASSERT_OK(mapping.flush());
    ASSERT_OK(mapping.invalidate());
  }
  EXPECT_EQ(diary.on("access"),
            (Notes{"write far4 abcd", "read far5 bc", "file far2 xyz", "write 0 1", "map near0 1",
                   "flush near0 2", "invalidate near0 2", "unmap near0 2"}));
  EXPECT_EQ(diary.on("activity"), Notes{std::to_string(HY_ACTIVITY_IO_READ) + " 3"});
}

TEST(LayerEvents, EachWayOfLearningAValueIsObserved) {
  Diary diary;
  const Semaphore s = called("s", Semaphore::create(5));
  const Semaphore never = called("never", Semaphore::create());
  EXPECT_FALSE(Fence(s.at(6)).query().value());
  EXPECT_FALSE(s.wait(6, std::chrono::seconds(0)).ok());
  ASSERT_OK(s.wait(1));
  ASSERT_OK(Fence({never.at(1), s.at(2)}).wait_any());
  ASSERT_OK(Fence(s.at(3)).query());
  ASSERT_OK(Fence(s.at(4)).export_descriptor());
  ASSERT_OK(s.query());
  std::promise<void> called_back;
  Fence(s.at(6)).on_done([&](const Status&) { called_back.set_value(); });
  ASSERT_OK(s.signal(6));
  ASSERT_EQ(called_back.get_future().wait_for(patience), std::future_status::ready);
  never.fail({});
  EXPECT_FALSE(Fence({s.at(7), never.at(1)}).wait().ok());
  EXPECT_EQ(diary.on("observed"), (Notes{"s1", "s2", "s3", "s4", "s5", "s6", "never1"}));
}

TEST(LayerEvents, ScopesEndOnce) {
  const Scope before("unseen");
  Diary diary;
  {
    Scope outer("outer");
    const Scope moved = std::move(outer);
    const Scope inner("inner");
  }
  EXPECT_EQ(diary.on("scope"), (Notes{"outer", "inner", "/inner", "/outer"}));
}

// Two dispatches, a barrier and a third, each of which stores 1.
std::vector<hy_layer_interval> time_three(const std::string& uri, uint32_t timing) {
  const Device device = open_device(uri).value();
  const Kernel kernel = device.load_executable_file(kernel_file("store_one"))->kernel().value();
  std::vector<Buffer> words;
  CommandRecorder recorder(device);
  for (int i = 0; i < 3; ++i) {
    if (i == 2) {
      recorder.barrier();
    }
    recorder.dispatch(kernel, {}, {words.emplace_back(*device.upload(as_data("....")))});
  }
  Diary diary(timing);
  const Fence done = Semaphore::create().at(1);
  EXPECT_OK(device.queue().execute({}, done, recorder.finish().value()));
  EXPECT_OK(done.wait(patience));
  for (const Buffer& word : words) {
    EXPECT_EQ(word.map()->as<uint32_t>()[0], 1U);
  }
  EXPECT_EQ(diary.on("activity"), Notes(3, std::to_string(HY_ACTIVITY_JOB) + " 1 kernel"));
  return diary.intervals;
}

TEST(LayerEvents, CommandsAreTimedAsFinelyAsAsked) {
  EXPECT_TRUE(time_three("local-task", HY_TIMING_NONE).empty());
  EXPECT_TRUE(time_three("local-task?disable=timestamps", HY_TIMING_STAGES).empty());

  const auto whole = time_three("local-task", HY_TIMING_OPERATIONS);
  ASSERT_EQ(whole.size(), 4U);
  EXPECT_EQ(whole[0].begin, whole[3].begin);
  EXPECT_LT(whole[3].begin, whole[0].end);

  const auto stages = time_three("local-task", HY_TIMING_STAGES);
  ASSERT_EQ(stages.size(), 4U);
  EXPECT_EQ(stages[0].begin, stages[1].begin);
  EXPECT_LT(stages[1].begin, stages[0].end);
  EXPECT_EQ(stages[1].end, stages[3].begin);
  EXPECT_LT(stages[3].begin, stages[3].end);

  for (const char* uri : {"local-task", "local-task?disable=timestamps"}) {
    const auto each = time_three(uri, HY_TIMING_COMMANDS);
    ASSERT_EQ(each.size(), 4U);
    for (size_t i = 1; i < each.size(); ++i) {
      EXPECT_LE(each[i - 1].end, each[i].begin);
      EXPECT_EQ(each[i].begin < each[i].end, i != 2);
    }
  }
}

TEST(LayerEvents, AHostCallIsBracketed) {
  const Device device = open_device("local-sync").value();
  Diary diary;
  const Fence done = Semaphore::create().at(1);
  ASSERT_OK(device.queue().host_call({}, done, [&] {
    EXPECT_EQ(diary.on("call").size(), 1U);
    return Status();
  }));
  EXPECT_OK(done.wait(patience));
}

TEST(LayerEvents, TellWhatWasRefusedFromWhatHappened) {
  Diary diary;
  const Device device = open_device("local-sync").value();
  const Semaphore semaphore = Semaphore::create();
  ASSERT_OK(semaphore.signal(2));
  EXPECT_FALSE(semaphore.signal(1).ok());
  ASSERT_OK(device.queue().barrier({}, semaphore.at(3)));
  ASSERT_OK(semaphore.wait(3, testing::patience));
  hy_layer refusing = {.size = sizeof(hy_layer), .version = HY_LAYER_VERSION};
  static const hy_host* host;
  refusing.attached = [](void*, const hy_host* given) { host = given; };
  refusing.submit = [](void*, const hy_layer_operation*) { return host->error(HY_ABORTED, "no"); };
  const Layer layer = attach_layer(refusing).value();
  EXPECT_FALSE(device.queue().barrier({}, semaphore.at(4)).ok());
  EXPECT_EQ(diary.on("signal"), Notes{"2"});
  EXPECT_EQ(diary.on("end"), (Notes{"ended", "refused"}));
}

}  // namespace
}  // namespace halyard::testing
