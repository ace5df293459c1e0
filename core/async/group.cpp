#include "base/process.hpp"
#include "halyard/async.hpp"
#include "support/error.hpp"
#include "support/thread_spares.hpp"

namespace halyard {
namespace detail {
namespace {

// Counts a group's unfinished members. After the last, it completes the group and deletes itself.
class Countdown {
 public:
  Countdown(size_t size, Completion group) : remaining_(size), group_(std::move(group)) {}

  Listener& make_listener() { return *new Member(this); }

  void count(size_t members, const Status& outcome) {
    failure_.set(outcome);
    if (remaining_.fetch_sub(members, std::memory_order_acq_rel) == members) {
      const std::unique_ptr<Countdown> self(this);
      AsyncAccess::offer(group_, failure_.get());
    }
  }

 private:
  struct Member final : Listener, AllocatedFromSpares {
    explicit Member(Countdown* owner) : countdown(owner) {}
    void resolve(const Completion& source) noexcept override {
      const std::unique_ptr<Member> self(this);
      countdown->count(1, read(source));
    }

    Countdown* countdown;
  };

  // This has its own cache line, because one thread usually adds members while other threads
  // complete them.
  alignas(64) std::atomic<size_t> remaining_;
  FirstError failure_;
  Completion group_;
};

}  // namespace

// The state that Group handles share. The countdown stays alive as long as any member has yet to be
// added.
class GroupState {
 public:
  GroupState(size_t size, const Completion& group)
      : size_(size), countdown_(size > 0 ? new Countdown(size, group) : nullptr) {}
  GroupState(const GroupState&) = delete;
  GroupState& operator=(const GroupState&) = delete;
  ~GroupState() {
    if (const size_t added = added_; added < size_ && !process_.inherited()) {
      countdown_->count(
          size_ - added,
          error(Code::cancelled, "the group was dropped with {} of its {} members added", added,
                size_));
    }
  }

  Result<size_t> add(const Completion& member) {
    HALYARD_TRY(process_.check("group"));
    const size_t rank = added_.fetch_add(1, std::memory_order_relaxed);
    if (rank >= size_) {
      return error(Code::out_of_range, "the group is full, since its size is {}", size_);
    }
    if (const Result<bool> available = member.query(); !available.ok() || *available) {
      countdown_->count(1, available.status());
    } else {
      try {
        AsyncAccess::listen(member, countdown_->make_listener());
      } catch (const std::bad_alloc&) {
        // The member's position is taken, so the group must not wait for that member.
        countdown_->count(1, Status::out_of_host_memory());
        return Status::out_of_host_memory();
      }
    }
    return rank;
  }

 private:
  size_t size_;
  Countdown* countdown_;
  std::atomic<size_t> added_ = 0;
  ProcessTag process_;
};

}  // namespace detail

Group Group::create(size_t size) {
  auto group = detail::downcast<Group>(size > 0 ? Token::create() : Token::from(Status()));
  group.members_ = std::make_shared<detail::GroupState>(size, group);
  return group;
}

Result<size_t> Group::add(const Completion& member) const {
  if (!members_) {
    return detail::empty_handle("group");
  }
  if (member == *this) {
    return detail::error(Code::invalid_argument, "a group cannot be its own member");
  }
  return members_->add(member);
}

}  // namespace halyard
