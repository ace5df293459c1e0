// Native modules in C++: `probe`, which uses the services that the sample does not, and one with
// each flaw. They are told apart by their entries.
#include <atomic>
#include <stdexcept>
#include <string>
#include <utility>

#include "halyard/module.h"

namespace {

const hy_module_host* host;
std::atomic<int64_t> live = 0;  // states and tokens

constexpr hy_type types[] = {{sizeof(hy_type), 0, "token", [](void*) { --live; }},
                             {sizeof(hy_type), 0, "other"}};

using Call = const hy_call*;

hy_object* argument(Call call, int index) { return call->arguments[index].object; }

hy_status mix(Call call) {
  call->results[0].f64 = call->arguments[3].f64 + 1;
  call->results[1].f32 = call->arguments[2].f32 + 1;
  call->results[2].i64 = call->arguments[1].i64 + 1;
  call->results[3].i32 = call->arguments[0].i32 + 1;
  return HY_OK;
}

// The option `greeting`, and then the argument.
hy_status greet(Call call) {
  std::string text = *static_cast<std::string*>(call->state);
  const size_t start = text.size();
  text.resize(start + host->layout(argument(call, 0)).length);
  hy_status status = host->read(argument(call, 0), 0, &text[start], text.size() - start);
  return status ? status : host->create_bytes(text.data(), text.size(), &call->results[0].object);
}

hy_status as_tensor(Call call) {
  const uint64_t length = host->layout(argument(call, 0)).length;
  void* data = nullptr;
  hy_status status = host->map(call, argument(call, 0), HY_MAP_READ, &data);
  if (!status) {
    status = host->create_tensor(call, HY_ELEMENT_I8, 1, &length, &call->results[0].object);
  }
  return status ? status : host->write(call->results[0].object, 0, data, length);
}

hy_status increment(Call call) {
  call->results[0].object = host->retain(argument(call, 0));
  void* data = nullptr;
  hy_status status = host->map(call, argument(call, 0), HY_MAP_READ | HY_MAP_WRITE, &data);
  for (uint64_t i = 0; !status && i < host->layout(argument(call, 0)).length / 4; ++i) {
    ++static_cast<int32_t*>(data)[i];
  }
  return status;
}

// Also gives the first element, as the device has it while the function still runs.
hy_status increment_and_peek(Call call) {
  hy_status status = increment(call);
  status = status ? status : host->unmap(call);
  return status ? status : host->read(argument(call, 0), 0, &call->results[1].i32, 4);
}

hy_status token(Call call) {
  ++live;
  return host->wrap(call, types, &live, &call->results[0].object);
}

// A fence that is pending, and then fails.
hy_status broken_fence(Call call) {
  hy_object*& fence = call->results[0].object;
  hy_status status = host->create_fence(&fence);
  if (status || !(status = host->wait(fence, 1000))) {
    return status;
  }
  const bool timed_out = host->code(status) == HY_DEADLINE_EXCEEDED && *host->cause(status) != 0;
  host->discard(status);
  return host->signal(fence, host->error(HY_ABORTED, "timed out: %d", timed_out));
}

// Makes the mistake with this number.
hy_status misuse(Call call) {
  hy_object*& result = call->results[0].object;
  hy_status status = token(call);
  const uint64_t huge[] = {uint64_t{1} << 40, uint64_t{1} << 40};
  hy_object* unused = nullptr;
  void* data = nullptr;
  switch (call->arguments[0].i32) {
    case 0:
      return status;
    case 1:
      host->release(std::exchange(result, nullptr));
      return status;
    case 2:
      throw std::runtime_error("out of ideas");
    case 3:
      return host->wrap(call, nullptr, nullptr, &unused);
    case 4:
      return host->create_tensor(call, HY_ELEMENT_F32, 2, huge, &unused);
    case 5:
      return host->read(argument(call, 1), 6, &data, 4);
    case 6:
      return host->map(call, result, HY_MAP_READ, &data);
    case 7:
      return host->map(call, argument(call, 1), 0, &data);
    case 8:
      return host->wait(result, 0);
    default:
      return host->error(HY_NOT_FOUND, "no mistake has the number %d", call->arguments[0].i32);
  }
}

hy_status nothing(Call) { return HY_OK; }

constexpr hy_function function(const char* name, const char* arguments, const char* results,
                               hy_status (*call)(Call), hy_status (*finish)(Call) = nullptr,
                               uint32_t flags = 0) {
  return {sizeof(hy_function), flags, name, arguments, results, call, finish};
}

constexpr hy_function functions[] = {
    function("mix", "i32, i64, f32, f64", "f64,f32,i64,i32", mix),
    function("greet", "bytes", "bytes", greet),
    function("as_tensor", "object", "tensor", as_tensor),
    function("increment", "tensor", "tensor", increment),
    function("increment_and_peek", "tensor", "tensor, i32", increment_and_peek),
    function("token", nullptr, "token", token),
    function("misuse", "i32, tensor", "tensor", misuse),
    function("broken_fence", "", "fence", broken_fence),
    function("live", "", "i64",
             [](Call call) {
               call->results[0].i64 = live;
               return HY_OK;
             }),
    function("is_token", "token?", "i32",
             [](Call call) {
               call->results[0].i32 = host->unwrap(argument(call, 0), &types[0]) == &live &&
                                      !host->unwrap(argument(call, 0), &types[1]);
               return HY_OK;
             }),
    function("overwrite", "bytes", "",
             [](Call call) { return host->write(argument(call, 0), 0, "x", 1); }),
    function("await", "fence", "",
             [](Call call) { return host->wait(argument(call, 0), UINT64_MAX); }),
    function(
        "relay", "fence, fence", "",
        [](Call call) {
          return host->signal(argument(call, 1), host->wait(argument(call, 0), UINT64_MAX));
        },
        nullptr, HY_FUNCTION_ASYNCHRONOUS),
    function("pair", "fence, fence", "", nothing),
    function(
        "later", "fence, fence", "",
        [](Call call) {
          ++live;
          return host->wrap(call, types, &live, call->context);
        },
        [](Call call) {
          return host->unwrap(*call->context, types) ? HY_OK
                                                     : host->error(HY_INTERNAL, "no context");
        }),
    function("too_late", "fence, fence", "", nothing,
             [](Call call) {
               hy_object* unused = nullptr;
               return host->create_tensor(call, HY_ELEMENT_F32, 0, nullptr, &unused);
             }),
};

constexpr const char* options[] = {"greeting", nullptr};

constexpr hy_module probe = {
    .size = sizeof(hy_module),
    .abi_version = HY_MODULE_ABI_VERSION,
    .name = "probe",
    .version = 3,
    .options = options,
    .functions = functions,
    .types = types,
    .function_count = std::size(functions),
    .type_count = std::size(types),
    .create =
        [](const hy_options* given, void** state) {
          const char* greeting = host->option_text(given, "greeting");
          *state = new std::string(greeting ? greeting : "");
          ++live;
          return HY_OK;
        },
    .destroy =
        [](void* state) {
          delete static_cast<std::string*>(state);
          --live;
        },
};

constexpr hy_function bad_type[] = {function("f", "i32, float", "", nothing)};
constexpr hy_function no_call[] = {function("f", "", "", nullptr)};
constexpr hy_function new_flag[] = {function("f", "", "", nothing, nullptr, 2)};
constexpr hy_function no_fences[] = {function("f", "fence", "", nothing, nothing)};
constexpr hy_function twice[] = {function("f", "", "", nothing), function("f", "i32", "", nothing)};
constexpr hy_function other_ticket[] = {function("ticket", "i32", "f32", nothing)};
constexpr hy_type reserved_name[] = {{sizeof(hy_type), 0, "tensor"}};

// As a later release might have it.
struct LongerFunction {
  hy_function start;
  uint64_t later_fields[3];
};
constexpr LongerFunction longer_functions[] = {
    {{sizeof(LongerFunction), 0, "first", "", "", nothing}, {1, 1, 1}},
    {{sizeof(LongerFunction), 0, "mix", "i32,i64,f32,f64", "f64,f32,i64,i32", mix}, {1, 1, 1}}};

}  // namespace

// An entry whose table is that of `probe`, after these changes to `m`.
#define ENTRY(name, ...)                                           \
  extern "C" [[gnu::visibility("default")]] const hy_module* name( \
      const hy_module_host* services) {                            \
    static const hy_module table = [] {                            \
      hy_module m = probe;                                         \
      __VA_ARGS__;                                                 \
      return m;                                                    \
    }();                                                           \
    host = services;                                               \
    return &table;                                                 \
  }
#define WITH(list) m.functions = (list), m.function_count = std::size(list)

ENTRY(open_probe, )
ENTRY(newer_abi, m.abi_version = 2)
ENTRY(older_probe, m.version = 2)
ENTRY(dotted, m.name = "a.b")
ENTRY(no_array, m.functions = nullptr)
ENTRY(unknown_type, WITH(bad_type))
ENTRY(null_call, WITH(no_call))
ENTRY(unknown_flag, WITH(new_flag))
ENTRY(lone_finish, WITH(no_fences))
ENTRY(repeated, WITH(twice))
ENTRY(taken_name, m.types = reserved_name, m.type_count = 1)
ENTRY(empty_sample, m.name = "sample")
ENTRY(other_sample, m.name = "sample", WITH(other_ticket))
ENTRY(longer, m.functions = &longer_functions[0].start, m.function_count = 2)
ENTRY(
    shorter, m.size = offsetof(hy_module, create), m.create = [](const hy_options*, void**) {
      return host->error(HY_INTERNAL, "the host read past the table's size");
    })

extern "C" [[gnu::visibility("default")]] const hy_module* declining(const hy_module_host*) {
  return nullptr;
}
