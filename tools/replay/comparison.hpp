// Runs one operation on two players, and finds the first command whose results differ.
#pragma once

#include "replay/difference.hpp"
#include "replay/player.hpp"

namespace halyard::tools::replay {

class Comparison {
 public:
  Comparison(Player& first, Player& second, const capture::Reader& reader,
             const capture::Operation& operation, const FloatTolerance& tolerance)
      : first_(first),
        second_(second),
        reader_(reader),
        operation_(operation),
        tolerance_(tolerance) {}

  // Gives a report if the players differ. Otherwise both are left with identical bytes, so that
  // tolerated differences do not add up over later operations.
  std::optional<std::string> run();
  // Runs an operation outside the selected scope. The second player gets the first one's bytes.
  void run_unchecked();
  // The operation's outcome on both players, if they did not differ.
  const Status& outcome() const { return outcome_; }

 private:
  using Ranges = std::vector<capture::BufferRange>;

  Ranges surroundings(std::span<const capture::Command> commands) const;
  std::optional<std::string> compare_outcomes(const Status& on_first,
                                              const Status& on_second) const;
  std::optional<std::string> compare_bytes(const Ranges& ranges, bool tolerant);
  Status run_on(Player& player) const;
  void copy_to_second(const Ranges& ranges);
  std::optional<std::string> find_command();
  std::string sides(std::string_view on_first, std::string_view on_second) const;

  Player& first_;
  Player& second_;
  const capture::Reader& reader_;
  const capture::Operation& operation_;
  const FloatTolerance& tolerance_;
  Status outcome_;
};

}  // namespace halyard::tools::replay
