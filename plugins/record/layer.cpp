// The `record` layer: its options, and hooks that put all threads' events into one order.
#include <fmt/ranges.h>

#include <mutex>

#include "halyard/driver.hpp"
#include "recorder.hpp"

namespace halyard::record {
namespace {

// The program never hears of a failure to record, until `detached`.
class RecordLayer {
 public:
  explicit RecordLayer(const Settings& settings) : path_(settings.path) {
    attempt([&] { recorder_.emplace(settings); });
  }

  const hy_layer* table() const { return &table_; }

 private:
  void attempt(const auto& step) {
    try {
      step();
    } catch (const std::exception& error) {
      recorder_.reset();
      failure_ = error.what();
    }
  }

  template <auto method, class Result = void, class... Arguments>
  static Result hook(void* self, Arguments... arguments) {
    auto& layer = *static_cast<RecordLayer*>(self);
    const std::lock_guard lock(layer.mutex_);
    if (layer.recorder_) {
      layer.attempt([&] { (*layer.recorder_.*method)(arguments...); });
    }
    return Result();
  }

  static hy_status detached(void* self) {
    const std::unique_ptr<RecordLayer> layer(static_cast<RecordLayer*>(self));
    hook<&Recorder::finish>(self);
    return layer->recorder_ ? HY_OK
                            : plugin::host->error(HY_IO_ERROR, "recording %s: %s",
                                                  layer->path_.c_str(), layer->failure_.c_str());
  }

  std::string path_;
  std::mutex mutex_;
  std::optional<Recorder> recorder_;  // empty after a failure
  std::string failure_;
  hy_layer table_ = {.size = sizeof(hy_layer),
                     .version = HY_LAYER_VERSION,
                     .self = this,
                     .detached = detached,
                     .introduce = hook<&Recorder::introduce>,
                     .renamed = hook<&Recorder::renamed>,
                     .destroyed = hook<&Recorder::destroyed>,
                     .submit = hook<&Recorder::submit, hy_status>,
                     .hand_over = hook<&Recorder::hand_over, hy_status>,
                     .complete = hook<&Recorder::complete>,
                     .host_signal = hook<&Recorder::host_signal>,
                     .wait_begin = hook<&Recorder::wait_begin>,
                     .access = hook<&Recorder::access>,
                     .scope_begin = hook<&Recorder::scope_begin>,
                     .scope_end = hook<&Recorder::scope_end>,
                     .load = hook<&Recorder::load, hy_status>};
};

// The index of the option's value. The first is the default.
size_t choose(const hy_layer_options* options, const char* key,
              std::initializer_list<std::string_view> values) {
  const char* given = options->text(options, key);
  const auto* found = given ? std::ranges::find(values, given) : values.begin();
  if (found == values.end()) {
    throw plugin::Error(HY_INVALID_ARGUMENT, fmt::format("{} cannot be '{}', but is one of: {}",
                                                         key, given, fmt::join(values, ", ")));
  }
  return found - values.begin();
}

Settings read_settings(const hy_layer_options* options) {
  const char* file = options->text(options, "file");
  if (!file || *file == '\0') {
    throw plugin::Error(HY_INVALID_ARGUMENT, "the option file=PATH is required");
  }
  Settings settings{file};
  constexpr std::string_view process = "{pid}";
  if (const size_t at = settings.path.find(process); at != std::string::npos) {
    settings.path.replace(at, process.size(), std::to_string(::getpid()));
  }
  settings.policy = static_cast<FilePolicy>(
      choose(options, "file_policy", {"reference", "capture-ranges", "capture-all", "fail"}));
  if (choose(options, "file_validation", {"identity", "digest"}) == 1) {
    settings.check = capture::FileCheck::digest;
  }
  return settings;
}

hy_status create(const hy_layer_options* options, const hy_layer** layer) {
  return plugin::guarded([&] { *layer = (new RecordLayer(read_settings(options)))->table(); });
}

}  // namespace
}  // namespace halyard::record

const hy_layer_plugin* halyard_layer_entry(const hy_host* host, const char* /*name*/) {
  static constexpr const char* keys[] = {"file", "file_policy", "file_validation", nullptr};
  static constexpr hy_layer_plugin plugin = {sizeof(plugin), HY_LAYER_VERSION, keys,
                                             halyard::record::create};
  halyard::plugin::host = host;
  return &plugin;
}
