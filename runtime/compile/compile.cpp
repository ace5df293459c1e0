// One request for a compiled model: its key, the search of the cache, and the compile step's run.
#include <sys/stat.h>

#include <algorithm>
#include <thread>

#include "compile/compiled_model.hpp"
#include "compile/installation.hpp"
#include "compile/progress_line.hpp"
#include "compile/step_process.hpp"
#include "compile/trial.hpp"
#include "formats/tensor/conversion.hpp"
#include "halyard/description.hpp"
#include "halyard/log.hpp"
#include "halyard/origin.hpp"
#include "program/devices.hpp"
#include "support/text.hpp"

namespace halyard {
namespace compile {
namespace {

Status check_compile_options(const ModelSource& source, const Device& device,
                             const CompileOptions& options) {
  if (source.key.empty() != !source.write) {
    return invalid("a source has either both a key and a function that writes it, or neither");
  }
  if (options.tune && !device) {
    return invalid("tuning times programs on the device, so a description of it is not enough");
  }
  for (const auto& [name, size] : options.sizes) {
    if (size < 0) {
      return invalid("the size {} cannot be {}", quote(name), size);
    }
  }
  for (const auto& [name, shape] : options.shapes) {
    if (std::ranges::any_of(shape, [](int64_t extent) { return extent < dynamic_extent; })) {
      return invalid("the shape of {} has a negative extent", quote(name));
    }
  }
  return std::ranges::count(options.examples, Tensor()) > 0 ? detail::empty_handle("Tensor")
                                                            : Status();
}

// The options that change the program, as the request holds them.
Json options_to_json(const CompileOptions& options) {
  Json sizes = Json::object();
  for (const auto& [name, size] : options.sizes) {
    sizes[encode_bytes(name)] = size;
  }
  Json shapes = Json::object();
  for (const auto& [name, shape] : options.shapes) {
    shapes[encode_bytes(name)] = shape;
  }
  std::vector<std::string> flags(options.flags.size());
  std::ranges::transform(options.flags, flags.begin(), encode_bytes);
  return {{"sizes", std::move(sizes)},
          {"shapes", std::move(shapes)},
          {"flags", flags},
          {"portable", options.portable},
          {"allow_tf32", options.allow_tf32},
          {"separate_weights", options.separate_weights}};
}

// Such a flag means another file in another working folder.
bool names_relative_file(const std::string& flag) {
  const fs::path value = flag.substr(flag.rfind('=') + 1);
  std::error_code error;
  return value.is_relative() && fs::is_regular_file(value, error);
}

std::pair<dev_t, ino_t> place_of(const fs::path& path) {
  struct stat facts{};
  ::stat(path.c_str(), &facts);
  return {facts.st_dev, facts.st_ino};
}

class Compilation {
 public:
  // The device is empty if it is not at hand.
  Compilation(const ModelSource& source, const Device& device, Json description,
              const CompileOptions& options)
      : source_(source),
        device_(device),
        options_(options),
        description_(std::move(description)),
        path_(fs::absolute(source.path)),
        progress_(options.show_progress, source.path.filename()) {}

  Result<CompiledModel> run() {
    HALYARD_TRY(check_compile_options(source_, device_, options_));
    HALYARD_TRY(open_cache());
    source_place_ = place_of(path_.parent_path());
    HALYARD_ASSIGN(source_digest_, digest_source());
    HALYARD_ASSIGN(python_, find_python(options_.default_python));
    key_ = make_key();
    effort_ = make_effort();
    HALYARD_ASSIGN(Entry entry, find_or_compile());
    progress_.erase();

    CompileReport& report = entry.report;
    report.explanation.insert(
        report.explanation.begin(),
        fmt::format("recipe {}, {}{}", report.recipe,
                    report.checked ? "checked against the CPU" : "not checked",
                    report.from_cache ? ", from the cache" : ""));
    std::vector<std::string>& notes = report.notes;
    if (!device_ && options_.check && !report.checked) {
      notes.emplace_back("the file is unchecked, since its device is not at hand");
    }
    if (!not_cached_.empty() && !report.from_cache) {
      notes.push_back("the program is not kept for next time: " + not_cached_);
    }
    for (const std::string& note : notes) {
      log_message(LogLevel::warning, source_.path.filename().native(), note);
    }
    if (!source_.write) {
      report.files_read.push_back(path_);
    }
    for (Dependency& dependency : entry.dependencies) {
      fs::path& path = dependency.path;
      report.files_read.push_back(path.is_absolute() ? std::move(path)
                                                     : path_.parent_path() / path);
    }
    return to_compiled_model(std::move(entry), path_.filename().native(), options_.module_mode);
  }

 private:
  // Once the caller has asked to stop, this keeps failing, and does not ask again.
  Status tick() {
    progress_.update();
    if (folder_) {
      folder_->renew_claim();
    }
    if (interruption_.ok() && options_.interrupt_check) {
      interruption_ = detail::guarded("the interrupt check", options_.interrupt_check);
    }
    return interruption_;
  }

  std::function<Status()> ticker() {
    return [this] { return tick(); };
  }

  FileDigests digests() { return {cache_ ? cache_->digests_folder() : fs::path(), ticker()}; }

  void give_up_cache(const Status& cause) {
    cache_.reset();
    not_cached_ = cause.message() + "; HALYARD_CACHE_DIR can name another folder for the cache";
  }

  Status open_cache() {
    if (!options_.use_cache) {
      return {};
    }
    Result<Cache> cache = Cache::locate();
    if (cache.status().code() == Code::unavailable) {
      give_up_cache(cache.status());
      return {};
    }
    if (cache.ok() && !cache->is_off()) {
      cache_ = *cache;
    }
    return cache.status();
  }

  Result<std::string> digest_source() {
    if (source_.write) {
      return "given " + digest_of(source_.key);
    }
    HALYARD_ASSIGN(const FileIdentity identity, digests().identify(path_));
    return identity.digest;
  }

  std::string make_key() const {
    const bool uses_working_folder = std::ranges::any_of(options_.flags, names_relative_file);
    const std::string places = fmt::format(
        "{}\n{}\n{}\n{}", path_.extension().native(), step_folder().native(),
        uses_working_folder ? fs::current_path().native() : "", describe_python(python_));
    return digest_of(to_line(Json::array({version(), source_digest_, options_to_json(options_),
                                          description_, encode_bytes(places)})));
  }

  Effort make_effort() const {
    Effort effort;
    if (options_.check && device_) {
      effort.check =
          options_.examples.empty() ? Effort::Check::on_seeded_inputs : Effort::Check::complete;
    }
    if (options_.tune) {
      effort.tuned_for.emplace();
      for (const Tensor& example : options_.examples) {
        *effort.tuned_for += formats::type_name(example.element(), example.shape()) + " ";
      }
    }
    return effort;
  }

  Result<std::optional<Entry>> find() {
    return cache_ ? cache_->find(key_, effort_, path_, digests()) : std::optional<Entry>();
  }

  Status claim_work_folder() {
    if (cache_) {
      progress_.set_stage("waiting for another process that is compiling it");
      auto claimed = WorkFolder::claim(cache_->work_folder(), key_, ticker());
      HALYARD_TRY(interruption_);
      if (claimed.ok()) {
        folder_ = *std::move(claimed);
        WorkFolder::remove_abandoned(cache_->work_folder());
        return {};
      }
      give_up_cache(claimed.status());
    }
    HALYARD_ASSIGN(folder_, WorkFolder::make_temporary());
    return {};
  }

  // Of those who want one key at the same time, one compiles, and the others then find its entry.
  Result<Entry> find_or_compile() {
    HALYARD_ASSIGN(std::optional<Entry> found, find());
    if (!found) {
      HALYARD_TRY(claim_work_folder());
      HALYARD_ASSIGN(found, find());
    }
    Result<Entry> entry = found ? *std::move(found) : compile_in(*folder_);
    folder_.reset();
    return entry;
  }

  Result<Entry> compile_in(const WorkFolder& folder) {
    progress_.set_stage("starting");
    const fs::path made = folder.path() / "entry";
    HALYARD_TRY(make_private_folders(made));
    // This comes first, so that the folder is removed even if this process is killed.
    HALYARD_ASSIGN(const std::unique_ptr<StepProcess> step, StepProcess::start(python_, folder));
    HALYARD_ASSIGN(const Json request, make_request(folder.path(), made));
    const auto start = std::chrono::system_clock::now();
    step->send(request);
    HALYARD_ASSIGN(const Json outcome, serve(*step));

    Entry entry{.report = {.recipe = outcome.at("recipe"),
                           .checked = outcome.at("checked"),
                           .explanation = outcome.at("explanation"),
                           .notes = outcome.at("notes")},
                .effort = effort_,
                .source = source_.write ? source_.path : path_,
                .is_tied_to_source = outcome.at("tied") && !source_.write,
                .device = description_.value("name", "")};
    // The step leaves a note if it could not make a check that was due.
    if (effort_.check != Effort::Check::off &&
        (entry.report.checked || entry.report.notes.empty())) {
      entry.effort.check = Effort::Check::complete;
    }
    for (const Json& path : outcome.at("dependencies")) {
      entry.dependencies.push_back({decode_bytes(path)});
    }
    HALYARD_ASSIGN(entry.program, open_to_read(made / program_file));
    if (options_.separate_weights) {
      HALYARD_ASSIGN(entry.weights, open_to_read(made / weights_file));
    }
    if (cache_) {
      progress_.set_stage("saving");
      Status kept = identify_dependencies(entry, start);
      kept = kept.ok() ? cache_->store(key_, entry, made, ticker()) : kept;
      HALYARD_TRY(interruption_);
      not_cached_ = kept.ok() ? "" : kept.message();
    }
    return entry;
  }

  Result<Json> make_request(const fs::path& folder, const fs::path& made) const {
    Json request = options_to_json(options_);
    fs::path source = path_;
    if (source_.write) {
      source = folder / "source" / path_.filename();
      HALYARD_TRY(make_private_folders(source.parent_path()));
      HALYARD_TRY(detail::guarded([&] { return source_.write(source); }));
    }
    Json examples = Json::array();
    for (const Tensor& example : options_.examples) {
      const fs::path file = folder / fmt::format("example{}", examples.size());
      HALYARD_ASSIGN(Json saved, save_tensor(example, file));
      examples.push_back(std::move(saved));
    }
    request.update({{"version", protocol_version},
                    {"source", encode_bytes(source.native())},
                    {"output", encode_bytes((made / program_file).native())},
                    {"weights", encode_bytes((made / weights_file).native())},
                    {"device", description_},
                    {"examples", std::move(examples)},
                    {"tune", options_.tune},
                    {"check", options_.check},
                    {"runner", describe_runner()}});
    return request;
  }

  // Null if nothing can be run. It names no program if trials have to run in this process.
  Json describe_runner() const {
    if (!device_) {
      return {};
    }
    const Result<DeviceOrigin> origin = device_origin(device_);
    if (!origin.ok() || origin->driver_path.empty() || device_.info().one_client ||
        !options_.dependencies.empty() || !options_.executable_plugins.empty() ||
        !options_.parameters.empty()) {
      return Json::object();
    }
    return {{"program", encode_bytes((step_folder() / "trial").native())},
            {"uri", encode_bytes(origin->uri)},
            {"driver", encode_bytes(origin->driver_path.front().native())}};
  }

  // Answers the step's messages until it gives its outcome.
  Result<Json> serve(StepProcess& step) {
    for (;;) {
      HALYARD_ASSIGN(const Json message, step.receive(ticker()));
      if (message.contains("stage")) {
        progress_.set_stage(message.at("stage"));
      } else if (message.contains("trial")) {
        step.send(answer_trial(message.at("trial"), trial_options()));
      } else if (message.contains("failure")) {
        return to_status(message.at("failure"));
      } else {
        return message.at("outcome");
      }
    }
  }

  ProgramOptions trial_options() {
    // A program may run its check on other threads as well.
    const auto check = [this, caller = std::this_thread::get_id()] {
      return std::this_thread::get_id() == caller ? tick() : Status();
    };
    return {.devices = {device_},
            .dependencies = options_.dependencies,
            .executable_plugins = options_.executable_plugins,
            .parameters = options_.parameters,
            .interrupt_check = check};
  }

  // It fails if a file changed during the step, which may then have read either version of it.
  Status identify_dependencies(Entry& entry, std::chrono::system_clock::time_point start) {
    const auto changed = [](const fs::path& path) {
      return Status(Code::aborted, path.string() + " changed during the compilation");
    };
    HALYARD_ASSIGN(const std::string digest_now, digest_source());
    if (digest_now != source_digest_ ||
        (!source_.write && place_of(path_.parent_path()) != source_place_)) {
      return changed(path_);
    }
    for (Dependency& dependency : entry.dependencies) {
      const fs::path path = path_.parent_path() / dependency.path;
      const Result<FileIdentity> identity = digests().identify(path);
      HALYARD_TRY(identity.status().with_context(path.string()));
      // A link that was pointed at another file is new, although that file is not.
      const auto latest = std::max(identity->changed, link_changed(path));
      if (latest > start && latest <= std::chrono::system_clock::now()) {
        return changed(path);
      }
      dependency.digest = identity->digest;
      dependency.stamp = identity->stamp;
    }
    return {};
  }

  const ModelSource& source_;
  const Device& device_;
  const CompileOptions& options_;
  const Json description_;
  const fs::path path_;
  ProgressLine progress_;
  Status interruption_;
  std::optional<Cache> cache_;
  std::string not_cached_;  // the reason, if the user expects the program to be kept
  std::string source_digest_;
  std::pair<dev_t, ino_t> source_place_;  // of its folder, which may be swapped for another
  fs::path python_;
  std::string key_;
  Effort effort_;
  std::unique_ptr<WorkFolder> folder_;
};

Result<CompiledModel> compile_described(const ModelSource& source, const Device& device,
                                        std::string_view description,
                                        const CompileOptions& options) {
  if (source.path.empty()) {
    return invalid("the model's path is empty");
  }
  // A description is a few levels deep, and deeper JSON could exhaust the stack when it is written.
  constexpr int deepest = 32;
  bool is_too_deep = false;
  const auto limit_depth = [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    is_too_deep |= depth > deepest;
    return !is_too_deep;
  };
  Json parsed = Json::parse(description, limit_depth, /*allow_exceptions=*/false);
  if (is_too_deep || !parsed.is_object() || !parsed["name"].is_string()) {
    return invalid(
        "the device's description {}; save one with: halyard devices --describe=URI --output=FILE",
        parsed.is_discarded() ? "is not whole, plain JSON in UTF-8"
                              : "is not the JSON that Halyard saves");
  }
  Result<CompiledModel> model = Compilation(source, device, std::move(parsed), options).run();
  HALYARD_TRY(model.status().with_context("compiling " + source.path.string()));
  return model;
}

Result<Program> compile_and_load(const ModelSource& source, ProgramOptions options,
                                 CompileOptions compile_options) {
  HALYARD_TRY(check_device_options(options));
  if (compile_options.separate_weights) {
    return invalid("separate_weights is for a model that is saved, and not for one that is loaded");
  }
  HALYARD_ASSIGN(options.devices, detail::open_devices(options));
  options.device_uris.clear();
  compile_options.dependencies = options.dependencies;
  compile_options.executable_plugins = options.executable_plugins;
  compile_options.parameters = options.parameters;
  if (!compile_options.interrupt_check) {
    compile_options.interrupt_check = options.interrupt_check;
  }
  const Device& lead = options.devices[options.lead_device.value_or(0)];
  HALYARD_ASSIGN(const CompiledModel model, compile_model(source, lead, compile_options));
  return load_program(model.module(), options);
}

}  // namespace
}  // namespace compile

Result<CompiledModel> compile_model(const ModelSource& source, const Device& device,
                                    const CompileOptions& options) {
  return detail::guarded("compiling", [&]() -> Result<CompiledModel> {
    if (!device) {
      return detail::empty_handle("Device");
    }
    return compile::compile_described(source, device, describe_device(device), options);
  });
}

Result<CompiledModel> compile_model_for(const ModelSource& source, std::string_view description,
                                        const CompileOptions& options) {
  return detail::guarded(
      "compiling", [&] { return compile::compile_described(source, {}, description, options); });
}

Result<Program> load_model(const ModelSource& source, const ProgramOptions& options,
                           const CompileOptions& compile_options) {
  return detail::guarded(
      "loading", [&] { return compile::compile_and_load(source, options, compile_options); });
}

Result<Program> load_program(const std::filesystem::path& path, const ProgramOptions& options) try {
  if (is_model_source(path)) {
    return load_model({path}, options, {});
  }
  HALYARD_ASSIGN(const Module module, Module::open(path));
  return load_program(module, options);
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

}  // namespace halyard
