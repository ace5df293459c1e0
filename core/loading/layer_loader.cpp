#include "loading/layer_loader.hpp"

#include <cstdlib>
#include <map>
#include <ranges>

#include "base/process.hpp"
#include "halyard/channel.hpp"
#include "halyard/extend.hpp"
#include "hooks/layer_list.hpp"
#include "hooks/layers.hpp"
#include "loading/host_services.hpp"
#include "loading/search.hpp"
#include "support/access.hpp"
#include "support/error.hpp"
#include "support/sized.hpp"
#include "support/text.hpp"
#include "support/uri.hpp"

namespace halyard::detail {
namespace {

struct LoadedLayer {
  std::weak_ptr<AttachedLayer> state;
  bool from_environment;
};

struct LoadedLayers {
  Mutex mutex{LockRank::loaded_plugins};
  std::map<PluginIdentity, hy_layer_plugin> plugins;
  std::vector<LoadedLayer> layers;  // oldest first
};

struct EnvironmentLayers {
  Mutex mutex{LockRank::environment_layers};
  bool loaded = false;  // stays false after a failure, so that the next call tries again
  std::vector<Layer> layers;
};

struct OptionReader : hy_layer_options {
  explicit OptionReader(const UriOptions& uri)
      : hy_layer_options{
            .size = sizeof(hy_layer_options),
            .text = [](const hy_layer_options* self,
                       const char* key) { return of(self).option_text(key); },
            .number =
                [](const hy_layer_options* self, const char* key, uint64_t max, uint64_t* value) {
                  return give_away(
                      catch_bad_alloc([&] { return of(self).option_number(key, max, *value); }));
                }},
        uri(uri) {}

  static const UriOptions& of(const hy_layer_options* self) {
    return static_cast<const OptionReader*>(self)->uri;
  }

  const UriOptions& uri;
};

Status detach_remaining_layers() {
  auto& loaded = per_process<LoadedLayers>();
  std::unique_lock lock(loaded.mutex);
  const auto remaining = std::exchange(loaded.layers, {});
  lock.unlock();
  Status failure;
  for (const LoadedLayer& held : std::views::reverse(remaining)) {
    if (const auto layer = Access::wrap<Layer>(held.state.lock())) {
      const Status ended = layer.detach();
      AttachedLayer::log_if_unfinished(ended);
      if (held.from_environment && !ended.ok()) {
        failure = ended;
      }
    }
  }
  return failure;
}

void detach_at_exit(int exit_status, void* /*unused*/) {
  if (!detach_remaining_layers().ok() && exit_status == 0) {
    // A layer from HALYARD_LAYERS failed, so the process must not report success. With glibc, a
    // nested exit still runs the remaining handlers, so the program's own output is complete.
    std::exit(1);
  }
}

Result<hy_layer_plugin> read_plugin(const PluginFile& file) {
  HALYARD_ASSIGN(const void* exported, enter_plugin("layer", file));
  const hy_layer_plugin plugin = read_sized(static_cast<const hy_layer_plugin*>(exported));
  if (plugin.version != HY_LAYER_VERSION) {
    return error(Code::unsupported,
                 "the layer has version {}, but this Halyard has version {}, so rebuild it",
                 plugin.version, HY_LAYER_VERSION);
  }
  if (!plugin.create) {
    return Status(Code::invalid_argument, "the layer lacks the required function create");
  }
  return plugin;
}

Status load_plugin(const PluginFile& file, hy_layer_plugin& plugin) {
  auto& loaded = per_process<LoadedLayers>();
  const std::lock_guard lock(loaded.mutex);
  const PluginIdentity key = file.identity();
  if (!loaded.plugins.contains(key)) {
    const Result<hy_layer_plugin> read = read_plugin(file);
    if (!read.ok()) {
      return as_unavailable(read.status());
    }
    loaded.plugins.emplace(key, *read);
    // Handlers run in reverse order. Registering one after each plugin is loaded makes sure that
    // its layers are detached before its globals are destroyed.
    on_exit(detach_at_exit, nullptr);
  }
  plugin = loaded.plugins.at(key);
  return {};
}

Result<Layer> create_layer(const hy_layer_plugin& plugin, const LayerUri& uri,
                           bool from_environment) {
  HALYARD_TRY(uri.check_keys(read_names(plugin.options)));
  const OptionReader options(uri);
  const hy_layer* table = nullptr;
  HALYARD_TRY(adopt(plugin.create(&options, &table)));
  if (!table) {
    return Status(Code::unavailable, "its create function returned no table");
  }
  HALYARD_ASSIGN(Layer layer, attach_layer(*table));
  auto& loaded = per_process<LoadedLayers>();
  const std::lock_guard lock(loaded.mutex);
  std::erase_if(loaded.layers, [](const auto& earlier) { return earlier.state.expired(); });
  loaded.layers.push_back({Access::state(layer), from_environment});
  return layer;
}

Result<Layer> load_named(std::string_view uri, const DriverPath& driver_path,
                         bool from_environment) {
  HALYARD_ASSIGN(const LayerUri parsed, LayerUri::parse(expand_rank(uri)));
  hy_layer_plugin plugin{};
  HALYARD_TRY(load_first("layer", parsed.name, driver_path,
                         [&](const PluginFile& file) { return load_plugin(file, plugin); }));
  Result<Layer> layer = create_layer(plugin, parsed, from_environment);
  if (!layer.ok()) {
    return layer.status().with_context(fmt::format("loading the layer {}", uri));
  }
  return layer;
}

Result<std::vector<Layer>> load_listed(std::string_view list) {
  std::vector<Layer> layers;
  for (const std::string& uri : split_nonempty(list, ';')) {
    HALYARD_ASSIGN(layers.emplace_back(), load_named(uri, {}, true));
  }
  return layers;
}

}  // namespace

Status load_environment_layers() {
  auto& environment = per_process<EnvironmentLayers>();
  const std::lock_guard lock(environment.mutex);
  if (const char* variable = environment.loaded ? nullptr : secure_getenv("HALYARD_LAYERS")) {
    const Result<std::vector<Layer>> layers = load_listed(variable);
    HALYARD_TRY(layers.status().with_context("HALYARD_LAYERS"));
    environment.layers = *layers;
  }
  environment.loaded = true;
  return {};
}

}  // namespace halyard::detail

namespace halyard {

Status Layer::detach() const {
  return *this ? detail::Access::state(*this)->detach() : detail::empty_handle("layer");
}

Result<Layer> attach_layer(const hy_layer& layer) try {
  if (!detail::layers::built_in) {
    return Status(Code::unsupported, "this Halyard was built with HALYARD_LAYER_HOOKS=OFF");
  }
  const hy_layer table = detail::read_sized(&layer);
  if (table.version != HY_LAYER_VERSION) {
    return detail::error(Code::unsupported,
                         "the layer has version {}, but this Halyard has version {}", table.version,
                         HY_LAYER_VERSION);
  }
  if (table.attached) {
    table.attached(table.self, &detail::host_services());
  }
  return detail::Access::wrap<Layer>(std::make_shared<detail::AttachedLayer>(table));
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Status detach_loaded_layers() { return detail::detach_remaining_layers(); }

Result<Layer> load_layer(std::string_view uri, const DriverPath& driver_path) try {
  return detail::load_named(uri, driver_path, false);
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

}  // namespace halyard
