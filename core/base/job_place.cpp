// Reads this process's position in its job from the launcher's environment variables.
#include <cstdlib>

#include "halyard/channel.hpp"
#include "support/text.hpp"

namespace halyard {
namespace {

struct Launcher {
  const char* rank;
  const char* count;
  const char* local_rank;
  const char* local_count;
};

// mpirun's variables are checked before srun's, because mpirun may run inside an srun step.
constexpr Launcher launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", nullptr, nullptr},
};

std::optional<std::pair<uint32_t, uint32_t>> read_place(const char* rank, const char* count) {
  const auto read = [](const char* name) {
    const char* text = name ? secure_getenv(name) : nullptr;
    return text ? parse_unsigned(text) : std::nullopt;
  };
  const std::optional<uint64_t> index = read(rank);
  const std::optional<uint64_t> total = read(count);
  if (!index || !total || *index >= *total || *total > INT32_MAX) {
    return std::nullopt;
  }
  return std::pair<uint32_t, uint32_t>(*index, *total);
}

}  // namespace

JobPlace job_place() {
  for (const Launcher& launcher : launchers) {
    if (const auto place = read_place(launcher.rank, launcher.count)) {
      const auto local =
          read_place(launcher.local_rank, launcher.local_count).value_or(std::pair(0U, 1U));
      return {place->first, place->second, local.first, local.second};
    }
  }
  return {};
}

std::string expand_rank(std::string_view text) {
  constexpr std::string_view mark = "{rank}";
  std::string expanded(text);
  for (size_t at = expanded.find(mark); at != std::string::npos; at = expanded.find(mark, at)) {
    expanded.replace(at, mark.size(), std::to_string(job_place().rank));
  }
  return expanded;
}

}  // namespace halyard
