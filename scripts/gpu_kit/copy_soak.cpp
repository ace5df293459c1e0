// A soak of a GPU's copy engine. Each round updates a range and then fills part of it, and the fill
// must win. NVIDIA's engine has let the update land later, about once in 30,000 rounds.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdio>
#include <random>
#include <span>
#include <string_view>
#include <vector>

#include "halyard/device.hpp"

namespace {

using halyard::Buffer;
using halyard::Range;
using halyard::Semaphore;
using Words = std::vector<uint32_t>;

constexpr uint64_t word_size = sizeof(uint32_t);
constexpr uint64_t rounds_in_a_batch = 128;
// The most that vkCmdUpdateBuffer takes.
constexpr uint64_t longest_round = 65536 / word_size;

// Positions and lengths count words.
struct Transfer {
  enum class Kind { fill, update, copy };

  Kind kind;
  uint64_t first;
  uint64_t length;
  uint64_t source;  // a position in the noise, which gives the data or the pattern
};

class CopySoak {
 public:
  explicit CopySoak(const halyard::Device& device)
      : device_(device),
        queue_(device.queue(static_cast<uint32_t>(device.info().queues.size() - 1))),
        noise_(2 * longest_round),
        target_(device.allocate(rounds_in_a_batch * longest_round * word_size).value()) {
    std::ranges::generate(noise_, [this] { return static_cast<uint32_t>(random_()); });
    source_ = device.upload(std::as_bytes(std::span(noise_))).value();
  }

  uint32_t queue_index() const { return queue_.index(); }

  // Returns how many of the rounds gave wrong bytes.
  uint64_t run_batch(uint64_t rounds) {
    transfers_.clear();
    std::vector<uint64_t> starts{0};
    for (uint64_t round = 0; round < rounds; ++round) {
      starts.push_back(starts.back() + plan_round(starts.back()));
    }
    // A driver records the three ways differently: as they are, one by one, and merged.
    if (const uint64_t way = batches_++ % 3; way == 0) {
      run_as_a_command_buffer();
    } else {
      run_as_submissions(way == 2);
    }

    const Words expected = model(starts.back());
    Words seen(expected.size());
    target_.read(std::as_writable_bytes(std::span(seen))).check();
    uint64_t wrong = 0;
    for (uint64_t round = 0; round < rounds; ++round) {
      wrong += std::equal(seen.data() + starts[round], seen.data() + starts[round + 1],
                          expected.data() + starts[round])
                   ? 0
                   : 1;
    }
    return wrong;
  }

 private:
  using Kind = Transfer::Kind;

  uint64_t below(uint64_t bound) { return random_() % bound; }

  // Returns the length of the round's range. Most are short.
  uint64_t plan_round(uint64_t first) {
    const uint64_t length = 1 + below(longest_round >> below(11));
    // A driver may choose the engine for merged submissions by the first one alone.
    if (below(2) == 0) {
      transfers_.push_back(
          {below(2) == 0 ? Kind::fill : Kind::copy, first, length, below(longest_round)});
    }
    transfers_.push_back({Kind::update, first, length, below(longest_round)});
    const uint64_t filled = 1 + below(length);
    transfers_.push_back(
        {Kind::fill, first + below(length - filled + 1), filled, below(longest_round)});
    return length;
  }

  Words model(uint64_t length) const {
    Words words(length);
    for (const Transfer& transfer : transfers_) {
      if (transfer.kind == Kind::fill) {
        std::fill_n(&words[transfer.first], transfer.length, noise_[transfer.source]);
      } else {
        std::copy_n(&noise_[transfer.source], transfer.length, &words[transfer.first]);
      }
    }
    return words;
  }

  // `sink` is a recorder or a queue, and `fences` are what a queue's operations take first.
  template <class Sink, class... Fences>
  decltype(auto) issue(const Transfer& transfer, Sink& sink, const Fences&... fences) const {
    const uint64_t size = transfer.length * word_size;
    const Range target = target_.range(transfer.first * word_size, size);
    if (transfer.kind == Kind::fill) {
      return sink.fill(fences..., target, noise_[transfer.source]);
    }
    if (transfer.kind == Kind::update) {
      const auto data = std::span(noise_).subspan(transfer.source, transfer.length);
      return sink.update(fences..., target, std::as_bytes(data));
    }
    return sink.copy(fences..., source_.range(transfer.source * word_size, size), target);
  }

  void run_as_a_command_buffer() const {
    halyard::CommandRecorder recorder(device_);
    for (const Transfer& transfer : transfers_) {
      issue(transfer, recorder);
      recorder.barrier();
    }
    const Semaphore done = Semaphore::create();
    queue_.execute({}, done.at(1), recorder.finish().value()).check();
    done.wait(1).check();
  }

  // If they are held until all are submitted, the driver gets them as one batch.
  void run_as_submissions(bool held) const {
    const Semaphore steps = Semaphore::create(held ? 0 : 1);
    uint64_t step = 1;
    for (const Transfer& transfer : transfers_) {
      issue(transfer, queue_, steps.at(step), steps.at(step + 1)).check();
      ++step;
    }
    if (held) {
      steps.signal(1).check();
    }
    steps.wait(step).check();
  }

  halyard::Device device_;
  halyard::Queue queue_;
  std::mt19937_64 random_;
  Words noise_;
  Buffer source_;
  Buffer target_;
  std::vector<Transfer> transfers_;
  uint64_t batches_ = 0;
};

// Returns 0 unless all of the text is a number.
uint64_t parse_rounds(std::string_view text) {
  uint64_t rounds = 0;
  return std::from_chars(text.begin(), text.end(), rounds).ptr == text.end() ? rounds : 0;
}

int soak(const char* uri, uint64_t rounds) {
  const halyard::Device device = halyard::open_device(uri).value();
  CopySoak copies(device);
  uint64_t wrong = 0;
  for (uint64_t left = rounds; left > 0;) {
    const uint64_t batch = std::min(left, rounds_in_a_batch);
    wrong += copies.run_batch(batch);
    left -= batch;
  }
  fmt::print("{} of {} rounds were wrong on queue {}{}\n", wrong, rounds, copies.queue_index(),
             copies.queue_index() == 0 ? ", as the device has no queue for transfers alone" : "");
  return wrong == 0 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  const uint64_t rounds = argc == 3 ? parse_rounds(argv[2]) : 0;
  if (rounds == 0) {
    std::fputs("usage: halyard_copy_soak DEVICE ROUNDS\n", stderr);
    return 2;
  }
  try {
    return soak(argv[1], rounds);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "halyard_copy_soak: %s\n", error.what());
    return 1;
  }
}
