// The `record` layer: its options, and hooks that put all threads' events into one order.
#include <fmt/ranges.h>

#include "common/adapter.hpp"
#include "formats/layer_output/layer_file.hpp"
#include "recorder.hpp"

namespace halyard::record {
namespace {

// Gives the index of the option's value among `values`, the first of which is the default.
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
  Settings settings{formats::with_process_id(file)};
  settings.policy = static_cast<FilePolicy>(
      choose(options, "file_policy", {"reference", "capture-ranges", "capture-all", "fail"}));
  if (choose(options, "file_validation", {"identity", "digest"}) == 1) {
    settings.check = capture::FileCheck::digest;
  }
  return settings;
}

// A failure to record does not disturb the program, and is reported when the layer is detached.
class RecordLayer {
 public:
  static constexpr const char* name = "record";

  explicit RecordLayer(const hy_layer_options& options) : settings_(read_settings(&options)) {
    attempt([&] { recorder_.emplace(settings_); });
  }

  static hy_layer table() {
    using Hooks = plugin::Adapter<RecordLayer>;
    return {.introduce = Hooks::notify<Pass<&Recorder::introduce>{}>,
            .renamed = Hooks::notify<Pass<&Recorder::renamed>{}>,
            .destroyed = Hooks::notify<Pass<&Recorder::destroyed>{}>,
            .submit = Hooks::allow<Pass<&Recorder::submit>{}>,
            .hand_over = Hooks::allow<Pass<&Recorder::hand_over>{}>,
            .complete = Hooks::notify<Pass<&Recorder::complete>{}>,
            .host_signal = Hooks::notify<Pass<&Recorder::host_signal>{}>,
            .wait_begin = Hooks::notify<Pass<&Recorder::wait_begin>{}>,
            .access = Hooks::notify<Pass<&Recorder::access>{}>,
            .scope_begin = Hooks::notify<Pass<&Recorder::scope_begin>{}>,
            .scope_end = Hooks::notify<Pass<&Recorder::scope_end>{}>,
            .load = Hooks::allow<Pass<&Recorder::load>{}>};
  }

  void finish() {
    Pass<&Recorder::finish>()(*this);
    if (!recorder_) {
      throw plugin::Error(HY_IO_ERROR, fmt::format("recording {}: {}", settings_.path, failure_));
    }
  }

 private:
  // Gives an event to the recorder, unless recording has ended or failed.
  template <auto method>
  struct Pass {
    void operator()(RecordLayer& layer, auto... arguments) const {
      if (layer.recorder_) {
        layer.attempt([&] { (*layer.recorder_.*method)(arguments...); });
      }
    }
  };

  // If the step fails, the file and the copies of the program's memory are released at once.
  void attempt(const auto& step) {
    try {
      step();
    } catch (const std::exception& error) {
      recorder_.reset();
      failure_ = error.what();
    }
  }

  Settings settings_;
  std::optional<Recorder> recorder_;
  std::string failure_;
};

}  // namespace
}  // namespace halyard::record

const hy_layer_plugin* halyard_layer_entry(const hy_host* host, const char* /*name*/) {
  static constexpr const char* keys[] = {"file", "file_policy", "file_validation", nullptr};
  static constexpr hy_layer_plugin plugin = {
      sizeof(plugin), HY_LAYER_VERSION, keys,
      halyard::plugin::Adapter<halyard::record::RecordLayer>::create};
  halyard::plugin::host = host;
  return &plugin;
}
