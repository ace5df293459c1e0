// The C functions that MLIR's async dialect lowers to, as of LLVM 19.
#include <algorithm>
#include <cstdio>
#include <sstream>
#include <thread>
#include <vector>

#include "resumption.hpp"

namespace halyard::mlir_async {
namespace {

// Each reference that compiled code counts is a handle, turned into a pointer. This uses one
// without taking it over.
template <class Handle>
class Borrowed : public Handle {
 public:
  explicit Borrowed(void* pointer) : Handle(Completion::from_pointer<Handle>(pointer)) {}
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;
  ~Borrowed() { std::move(*this).into_pointer(); }
};

// A group has more to it than one pointer, so compiled code gets a value that holds it.
using BoxedGroup = AsyncValue<Group>;

// Aligned for the widest vector that compiled code may store.
struct alignas(64) Line {
  std::array<std::byte, 64> bytes;
};
using Payload = AsyncValue<std::vector<Line>>;

const Group& unbox(void* group) { return *Borrowed<BoxedGroup>(group).storage(); }

// A token or a value starts with one reference for its creator, and one that setting it drops.
void* with_two_references(Completion created) {
  Completion(created).into_pointer();
  return std::move(created).into_pointer();
}

// The interface has no way to return an error.
void report(const Status& status) {
  if (!status.ok()) {
    std::fprintf(stderr, "halyard: %s\n", status.message().c_str());
  }
}

template <class Handle>
void set_available(void* object) {
  report(Completion::from_pointer<Handle>(object).set_available());
}

template <class Handle>
void set_error(void* object) {
  report(Completion::from_pointer<Handle>(object).set_error(
      {Code::aborted, "an async region failed"}));
}

bool has_failed(const Completion& completion) { return !completion.query().ok(); }

using Resume = void (*)(void*);

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void mlirAsyncRuntimeAddRef(void* object, int64_t count) {
  const Borrowed<Completion> handle(object);
  for (; count > 0; --count) {
    Completion(handle).into_pointer();
  }
}

void mlirAsyncRuntimeDropRef(void* object, int64_t count) {
  for (; count > 0; --count) {
    Completion::from_pointer<Completion>(object);
  }
}

void* mlirAsyncRuntimeCreateToken() { return with_two_references(Token::create()); }

void* mlirAsyncRuntimeCreateValue(int64_t bytes) {
  Payload value = Payload::create();
  report(value.allocate((bytes + sizeof(Line) - 1) / sizeof(Line)).status());
  return with_two_references(std::move(value));
}

void* mlirAsyncRuntimeCreateGroup(int64_t size) {
  return BoxedGroup::from(Group::create(std::max<int64_t>(size, 0))).into_pointer();
}

void* mlirAsyncRuntimeGetValueStorage(void* value) {
  return Borrowed<Payload>(value).storage()->data();
}

int64_t mlirAsyncRuntimeAddTokenToGroup(void* token, void* group) {
  const Result<size_t> rank = unbox(group).add(Borrowed<Token>(token));
  report(rank.status());
  return rank.ok() ? static_cast<int64_t>(*rank) : -1;
}

void mlirAsyncRuntimeEmplaceToken(void* token) { set_available<Token>(token); }
void mlirAsyncRuntimeEmplaceValue(void* value) { set_available<Payload>(value); }
void mlirAsyncRuntimeSetTokenError(void* token) { set_error<Token>(token); }
void mlirAsyncRuntimeSetValueError(void* value) { set_error<Payload>(value); }

bool mlirAsyncRuntimeIsTokenError(void* token) { return has_failed(Borrowed<Token>(token)); }
bool mlirAsyncRuntimeIsValueError(void* value) { return has_failed(Borrowed<Payload>(value)); }
bool mlirAsyncRuntimeIsGroupError(void* group) { return has_failed(unbox(group)); }

void mlirAsyncRuntimeAwaitToken(void* token) { wait_for(Borrowed<Token>(token)); }
void mlirAsyncRuntimeAwaitValue(void* value) { wait_for(Borrowed<Payload>(value)); }
void mlirAsyncRuntimeAwaitAllInGroup(void* group) { wait_for(unbox(group)); }

void mlirAsyncRuntimeExecute(void* frame, Resume resume) { resume_as_task({frame, resume}); }

void mlirAsyncRuntimeAwaitTokenAndExecute(void* token, void* frame, Resume resume) {
  resume_after(Borrowed<Token>(token), {frame, resume});
}

void mlirAsyncRuntimeAwaitValueAndExecute(void* value, void* frame, Resume resume) {
  resume_after(Borrowed<Payload>(value), {frame, resume});
}

void mlirAsyncRuntimeAwaitAllInGroupAndExecute(void* group, void* frame, Resume resume) {
  resume_after(unbox(group), {frame, resume});
}

// The compiler spells it so.
int64_t mlirAsyncRuntimGetNumWorkerThreads() { return Runner::pool_size(); }

void mlirAsyncRuntimePrintCurrentThreadId() {
  std::ostringstream line;
  line << "Current thread id: " << std::this_thread::get_id() << '\n';
  std::fputs(line.str().c_str(), stdout);
  std::fflush(stdout);
}

// MLIR's execution engine calls the second of these before it unmaps the compiled code, but only if
// it finds both. The first adds nothing to its table, since it also searches the loaded libraries.
// NOLINTBEGIN(bugprone-reserved-identifier)
void __mlir_execution_engine_init(void* /*symbol_table*/) {}
void __mlir_execution_engine_destroy() { wait_until_idle(); }
// NOLINTEND(bugprone-reserved-identifier)

}  // extern "C"
#pragma GCC visibility pop

}  // namespace halyard::mlir_async
