#include "hazards/checker.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>

#include "halyard/driver.hpp"

namespace halyard::hazards {
namespace {

// Whether two uses of the same bytes may run in any order, as far as is known.
bool are_compatible(const Use& one, const Use& other) {
  const auto may_only_read = [](const Use& use) {
    return use.effect == Effect::read || use.effect == Effect::undeclared;
  };
  return (may_only_read(one) && may_only_read(other)) ||
         (one.effect == Effect::atomic && other.effect == Effect::atomic);
}

bool precedes(const Access& earlier, const Access& later, const VectorClock& clock) {
  return earlier.event == later.event ? earlier.use->stage < later.use->stage
                                      : clock.covers(earlier.event->stamp);
}

// Whether the earlier access can be forgotten, because anything that would race with it also races
// with the later access.
bool supersedes(const Access& later, const Access& earlier, const VectorClock& clock) {
  const bool ordered = precedes(earlier, later, clock);
  if (earlier.event == later.event && !ordered && later.use->loose && !earlier.use->loose) {
    return false;
  }
  // Only the latest reader of each chain is kept, which bounds the number of readers.
  return later.use->effect == Effect::write ||
         (are_compatible(*earlier.use, *later.use) &&
          (ordered || earlier.event->stamp.chain == later.event->stamp.chain));
}

}  // namespace

void Checker::introduce(const hy_layer_object& object) {
  const bool is_file = object.kind == HY_OBJECT_FILE;
  if ((!is_file && object.kind != HY_OBJECT_BUFFER) || (object.flags & HY_OBJECT_BY_CORE)) {
    return;
  }
  Memory memory = {.shadow = host_memory_,
                   .base = reinterpret_cast<uintptr_t>(object.host),
                   .length = object.length,
                   .constant = (object.flags & HY_OBJECT_CONSTANT) != 0};
  if (object.host) {
    imported_.add(memory.base, memory.base + memory.length);
  } else {
    memory.shadow = is_file ? shadow_of_file(object.fd) : std::make_shared<Shadow>();
  }
  if (object.host || (object.flags & (HY_OBJECT_EARLIER | HY_OBJECT_SHARED))) {
    memory.written.add(0, object.length);
  }
  if (memory.shadow) {
    memories_.emplace(object.id, std::move(memory));
  }
}

std::shared_ptr<Shadow> Checker::shadow_of_file(int fd) {
  struct statx file{};
  if (::statx(fd, "", AT_EMPTY_PATH, STATX_TYPE | STATX_INO | STATX_BTIME, &file) != 0 ||
      (!S_ISREG(file.stx_mode) && !S_ISBLK(file.stx_mode))) {
    return nullptr;
  }
  // A new file can get the inode of a deleted one, so the generation and the birth time are part of
  // its identity. They stay 0 on a file system that does not record them.
  uint64_t generation = 0;
  if (S_ISREG(file.stx_mode)) {
    ::ioctl(fd, FS_IOC_GETVERSION, &generation);
  }
  std::shared_ptr<Shadow>& shadow =
      files_[{file.stx_dev_major, file.stx_dev_minor, file.stx_ino, generation,
              static_cast<uint64_t>(file.stx_btime.tv_sec), file.stx_btime.tv_nsec}];
  if (!shadow) {
    shadow = std::make_shared<Shadow>();
  }
  return shadow;
}

void Checker::forget(uint64_t object) {
  const auto gone = memories_.extract(object);
  if (!gone || gone.mapped().shadow != host_memory_) {
    return;
  }
  // The application may now reuse the addresses that no other imported buffer covers.
  const Memory& memory = gone.mapped();
  for (const auto& [begin, end] : imported_.remove(memory.base, memory.base + memory.length)) {
    host_memory_->forget(begin, end);
  }
}

Checker::Memory* Checker::memory_of(const Use& use) {
  const auto found = memories_.find(use.object);
  return found == memories_.end() ? nullptr : &found->second;
}

void Checker::expect(const std::shared_ptr<Event>& event) {
  const Use& use = event->uses.front();
  if (Memory* memory = memory_of(use); memory && use.effect == Effect::allocate) {
    memory->allocation = {event, &use};
  }
}

void Checker::withdraw(const Event& event) {
  const Use& use = event.uses.front();
  if (Memory* memory = memory_of(use); memory && use.effect == Effect::allocate) {
    memory->allocation = {};
  }
}

void Checker::check(const std::shared_ptr<Event>& event, const VectorClock& clock, bool succeeded) {
  std::vector<std::pair<Access, Memory*>> checked;
  for (auto next = event->uses.begin(); next != event->uses.end();) {
    const auto first = next;
    // A command cannot race with itself, so all its uses are compared before any is recorded.
    for (const uint32_t command = next->command;
         next != event->uses.end() && next->command == command; ++next) {
      const Access access = {event, &*next};
      Memory* memory = memory_of(*next);
      if (!memory || next->effect == Effect::allocate || !is_alive_for(access, *memory, clock)) {
        continue;
      }
      decide_effect(*next, *memory);
      if (next->begin < next->end) {
        memory->shadow->visit(memory->base + next->begin, memory->base + next->end,
                              [&](const Access& earlier) { compare(earlier, access, clock); });
      }
      checked.emplace_back(access, memory);
    }
    for (const auto& [access, memory] : checked) {
      record(access, *memory, clock, succeeded);
    }
    count_dispatch({first, next});
    checked.clear();
    reported_.clear();
  }
}

void Checker::count_dispatch(std::span<const Use> uses) {
  const auto is_uncertain = [](const Use& use) {
    return use.loose || use.effect == Effect::undeclared;
  };
  if (uses.front().kernel) {
    ++dispatch_count_;
    partly_checked_count_ += std::ranges::any_of(uses, is_uncertain) ? 1 : 0;
  }
}

void Checker::decide_effect(Use& use, const Memory& memory) const {
  if (use.binding != Use::none && memory.constant) {
    use.effect = Effect::read;
  } else if (use.effect == Effect::undeclared &&
             (options_.strict || !memory.written.overlap(use.begin, use.end))) {
    // A binding whose bytes nothing has written yet can only be an output.
    use.effect = Effect::write;
  }
}

bool Checker::is_alive_for(const Access& access, const Memory& memory, const VectorClock& clock) {
  if (memory.allocation && !clock.covers(memory.allocation.event->stamp)) {
    report("a use of {} is not ordered after its allocation", memory.allocation, access);
  }
  if (memory.free) {
    report(clock.covers(memory.free.event->stamp) ? "{} is used after its free"
                                                  : "a use of {} is not ordered before its free",
           memory.free, access);
  }
  return !memory.free;
}

void Checker::compare(const Access& earlier, const Access& later, const VectorClock& clock) {
  const Use& first = *earlier.use;
  const Use& second = *later.use;
  const bool loose = first.loose || second.loose;
  // Kernels with loose bindings touch only parts of them that the compiler chose, so two such
  // commands in one command buffer are trusted not to race.
  if (precedes(earlier, later, clock) || (loose && earlier.event == later.event)) {
    return;
  }
  if (second.effect == Effect::free) {
    report("a use of {} is not ordered before its free", earlier, later);
  } else if (!are_compatible(first, second)) {
    report(earlier.event == later.event ? "no barrier orders two accesses to {}"
                                        : "no semaphore orders two accesses to {}",
           earlier, later);
  } else if (!loose) {
    warn_of_undeclared(first);
    warn_of_undeclared(second);
  }
}

void Checker::record(const Access& access, Memory& memory, const VectorClock& clock,
                     bool succeeded) {
  const Use& use = *access.use;
  if (use.effect == Effect::free) {
    if (succeeded) {
      memory.free = access;
      memory.shadow->forget(memory.base, memory.base + memory.length);
    }
  } else if (use.begin < use.end) {
    if (use.effect != Effect::read) {
      memory.written.add(use.begin, use.end);
    }
    memory.shadow->record(
        memory.base + use.begin, memory.base + use.end, access,
        [&](const Access& earlier) { return supersedes(access, earlier, clock); });
    ++recorded_;
  }
}

void Checker::prune(const VectorClock& horizon) {
  const auto is_obsolete = [&](const Access& access) {
    return horizon.covers(access.event->stamp);
  };
  kept_by_pruning_ = memories_.size() + host_memory_->forget_if(is_obsolete);
  for (auto& [id, memory] : memories_) {
    if (memory.shadow != host_memory_) {
      kept_by_pruning_ += memory.shadow->forget_if(is_obsolete);
    }
    if (memory.allocation && is_obsolete(memory.allocation)) {
      memory.allocation = {};
    }
  }
  for (auto file = files_.begin(); file != files_.end();) {
    const bool is_closed = file->second.use_count() == 1;
    const size_t left = is_closed ? file->second->forget_if(is_obsolete) : 0;
    kept_by_pruning_ += left;
    file = is_closed && left == 0 ? files_.erase(file) : std::next(file);
  }
  recorded_ = kept_by_pruning_;
}

void Checker::report(const char* problem, const Access& earlier, const Access& later) {
  if (!reported_.emplace(earlier.event.get(), earlier.use->command).second ||
      ++hazard_count_ > options_.limit) {
    return;
  }
  std::string subject = names_.of(later.use->object);
  // Different objects can share bytes. Both are named, unless the earlier object is gone or has the
  // same name, as two handles of one file do.
  if (memory_of(*earlier.use) && names_.of(earlier.use->object) != subject) {
    subject =
        fmt::format("the bytes that {} and {} share", names_.of(earlier.use->object), subject);
  }
  plugin::host->log(HY_LOG_ERROR, "hazards", "%s\n  %s\n  %s",
                    fmt::format(fmt::runtime(problem), subject).c_str(), describe(earlier).c_str(),
                    describe(later).c_str());
}

void Checker::warn_of_undeclared(const Use& use) {
  if (use.effect == Effect::undeclared && warned_kernels_.size() < options_.limit &&
      warned_kernels_.insert(*use.kernel).second) {
    plugin::host->log(HY_LOG_WARNING, "hazards",
                      "kernel %s does not say whether it writes binding %u, which shares bytes of "
                      "%s with unordered work",
                      use.kernel->c_str(), use.binding, names_.of(use.object).c_str());
  }
}

}  // namespace halyard::hazards
