// `halyard cache`: lists or removes the compiled models in the user's cache.
#include <fmt/chrono.h>

#include "command.hpp"
#include "console.hpp"
#include "halyard/compile.hpp"
#include "support/text.hpp"

namespace halyard::tools {
namespace {

constexpr std::string_view cache_notes =
    R"(The cache is in $HALYARD_CACHE_DIR, or else in $XDG_CACHE_HOME/halyard or ~/.cache/halyard.
HALYARD_CACHE_LIMIT bounds its size, as in 500M or 20G, and 0 turns it off.)";

Status list_cache() {
  HALYARD_ASSIGN(const CacheInfo cache, describe_cache());
  std::string lines;
  uint64_t bytes = 0;
  for (const CacheEntry& entry : cache.entries) {
    bytes += entry.bytes;
    lines += fmt::format("  {:%F %R}  {:>9}  {} for {}: {}{}{}\n",
                         fmt::localtime(std::chrono::system_clock::to_time_t(entry.last_used)),
                         format_size(entry.bytes), printable(entry.source), printable(entry.device),
                         printable(entry.recipe), entry.checked ? ", checked" : "",
                         entry.tuned ? ", tuned" : "");
  }
  return print(fmt::format("{}: {}, {} of {}\n{}", printable(cache.folder.native()),
                           counted(cache.entries.size(), "program"), format_size(bytes),
                           format_size(cache.limit), lines));
}

}  // namespace

Command cache_command() {
  const auto clears = std::make_shared<bool>(false);
  return {"cache",
          "List or remove the compiled models in the cache",
          std::string(cache_notes),
          {{"clear", "", "Remove them all", turn_on(*clears)}},
          [clears] { return Outcome(*clears ? clear_cache() : list_cache()); }};
}

}  // namespace halyard::tools
