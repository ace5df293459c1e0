#include "replay/pass.hpp"

#include "console.hpp"
#include "replay/comparison.hpp"
#include "replay/wording.hpp"

namespace halyard::tools::replay {
namespace {

// The most findings of each kind to print. Later ones are mostly consequences of the first.
constexpr uint64_t most_findings = 5;

bool runs_on_device(const capture::Operation& operation) {
  using enum capture::OperationKind;
  return operation.kind == commands || operation.kind == allocate || operation.kind == free;
}

}  // namespace

Pass::Pass(const PassInputs& inputs, std::span<Environment> environments)
    : inputs_(inputs), reader_(inputs.file, capture::Reader::Contents::skip) {
  for (Environment& environment : environments) {
    players_.emplace_back(environment, reader_, inputs.file, /*zeroed=*/environments.size() > 1);
  }
}

Tally Pass::run() {
  while (!stopped_) {
    const std::optional<capture::Record> record = reader_.next();
    if (!record) {
      break;
    }
    std::visit([this](const auto& each) { this->play(each); }, *record);
    if (reader_.position() >= inputs_.last_position) {
      break;
    }
  }
  // These operations were running when the capture or the scope ended, so one of them may have
  // crashed the program.
  for (const auto& [id, operation] : reader_.operations()) {
    if (!stopped_ && unfinished_.contains(id)) {
      judge(operation, finish(operation), nullptr);
    }
  }
  // A load that never returned may have crashed the program too.
  if (!stopped_ && !reader_.ended() && inputs_.selection.everything()) {
    for (const auto& [id, executable] : reader_.executables()) {
      if (executable.kernels.empty()) {
        std::ignore = players_[0].environment().try_load(executable, false, inputs_.file);
      }
    }
  }
  return tally_;
}

void Pass::play(const capture::Device& record) {
  for (Player& player : players_) {
    player.environment().open(record);
  }
}

void Pass::play(const capture::Buffer& record) {
  for (Player& player : players_) {
    player.add(record);
  }
}

void Pass::play(const capture::Loaded& record) {
  for (Player& player : players_) {
    player.environment().load(reader_.executable(record.executable), record, inputs_.file);
  }
}

void Pass::play(const capture::Name& record) {
  for (Player& player : players_) {
    player.rename(record);
  }
}

void Pass::play(const capture::Release& record) {
  for (Player& player : players_) {
    player.release(record);
  }
}

std::string_view Pass::load(const capture::Piece& piece) {
  return piece.file == 0 ? inputs_.file.load(piece)
                         : inputs_.external.load(reader_.file(piece.file), piece);
}

void Pass::play(const capture::Write& record) {
  const std::string_view bytes = load(record.data);
  for (Player& player : players_) {
    player.write(record.buffer, record.offset, bytes);
  }
}

void Pass::play(const capture::Read& record) {
  if (!inputs_.selection.has(record.scope)) {
    return;
  }
  const std::string_view recorded = load(record.data);
  ++tally_.reads;
  tally_.bytes_read += recorded.size();
  for (Player& player : players_) {
    const auto found =
        first_difference(recorded, player.read({record.buffer, record.offset, recorded.size()}),
                         record.offset, inputs_.tolerance);
    if (!found) {
      continue;
    }
    if (++tally_.differing_reads <= most_findings) {
      print(fmt::format(
                "what the host reads differs in {} at offset {}{}\n  recorded: {}\n  on {}: {}\n",
                describe_buffer(reader_, record.buffer), found->offset,
                record.operation == 0 ? "" : fmt::format(", after operation {}", record.operation),
                found->expected, player.environment().uri(reader_.buffer(record.buffer).device),
                found->actual))
          .check();
    }
    return;
  }
}

void Pass::play(const capture::Start& record) {
  const capture::Operation& operation = reader_.operation(record.operation);
  const bool selected = inputs_.selection.has(operation.scope);
  tally_.operations += selected ? 1 : 0;
  // The effects of a host call or a file transfer are in the Write and Read records that follow.
  if (!runs_on_device(operation)) {
    return;
  }
  Status& outcome = unfinished_[operation.id];
  if (players_.size() == 1) {
    players_[0].prepare(operation);
    if (selected && in_flight_++ == 0) {
      busy_since_ = Clock::now();
    }
    players_[0].start(operation);
  } else if (operation.kind == capture::OperationKind::allocate) {
    players_[0].start(operation);
    players_[1].start(operation);
  } else {
    Comparison comparison(players_[0], players_[1], reader_, operation, inputs_.tolerance);
    if (!selected) {
      comparison.run_unchecked();
    } else if (const std::optional<std::string> report = comparison.run()) {
      print(*report).check();
      stopped_ = tally_.devices_differ = true;
    }
    outcome = comparison.outcome();
  }
}

void Pass::play(const capture::Complete& record) {
  if (unfinished_.contains(record.operation)) {
    const capture::Operation& operation = reader_.operation(record.operation);
    judge(operation, finish(operation), &record);
  }
}

Status Pass::finish(const capture::Operation& operation) {
  Status outcome = std::move(unfinished_.extract(operation.id).mapped());
  for (Player& player : players_) {
    if (Status ended = player.finish(operation.id); outcome.ok()) {
      outcome = std::move(ended);
    }
  }
  if (players_.size() == 1 && inputs_.selection.has(operation.scope) && --in_flight_ == 0) {
    tally_.busy += Clock::now() - busy_since_;
  }
  return outcome;
}

void Pass::judge(const capture::Operation& operation, const Status& outcome,
                 const capture::Complete* recorded) {
  const bool failed_before = recorded && recorded->code != 0;
  if (outcome.ok()) {
    if (failed_before && ++recoveries_ <= most_findings) {
      print(fmt::format("{} succeeds, but failed when it was recorded: {}\n",
                        describe_operation(reader_, operation), printable(recorded->message)))
          .check();
    }
    return;
  }
  if (++tally_.failures <= most_findings || !failed_before) {
    print(fmt::format("{} fails{}: {}\n", describe_operation(reader_, operation),
                      failed_before ? ", as it did when it was recorded" : "",
                      printable(outcome.message())))
        .check();
  }
  // The rest of the capture depends on this operation, unless it also failed when recorded.
  stopped_ = !failed_before;
}

}  // namespace halyard::tools::replay
