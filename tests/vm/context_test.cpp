// Linking, the life of a context, errors, traces and threads.
#include <gmock/gmock.h>

#include <thread>

#include "host.hpp"
#include "support/expect.hpp"
#include "vm/list.hpp"

namespace halyard::vm::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using Values = std::vector<Value>;

Result<Values> call(Context& context, std::string_view name, const Values& arguments = {}) {
  return context.call(*context.find("program", name), arguments);
}

class Contexts : public ::testing::Test {
 protected:
  Result<std::unique_ptr<Context>> create(const ContextOptions& options = {}) {
    return Context::create({program, library, host}, options);
  }

  Export& host_export(std::string_view name) {
    return *std::ranges::find(host->exports, name, &Export::name);
  }

  std::vector<int32_t> events;
  std::shared_ptr<Module> host = host_module(&events);
  std::shared_ptr<Module> library = std::make_shared<Module>(*compiled("library"));
  ModulePtr program = compiled("program");
};

TEST_F(Contexts, StartModulesAfterTheirDependenciesAndEndThemBefore) {
  auto context = *create();
  EXPECT_THAT(events, ElementsAre(1, 2));
  context.reset();
  EXPECT_THAT(events, ElementsAre(1, 2, -2, -1));
}

TEST_F(Contexts, EndOnlyTheModulesThatStarted) {
  const auto refuse = [](const Step& step) {
    return step.text.starts_with("[program.") ? Status(Code::aborted, "no") : Status();
  };
  EXPECT_ERROR(create({.trace = refuse}), Code::aborted, "initialising module program: no");
  EXPECT_THAT(events, ElementsAre(1, -1));
}

TEST_F(Contexts, NameWhatIsMissing) {
  EXPECT_ERROR(Context::create({program, host}), Code::not_found,
               "module program needs module library, which is not loaded");
  EXPECT_ERROR(Context::create({host, host}), Code::invalid_argument, "two modules are named host");
  EXPECT_ERROR((*create())->find("program", "main"), Code::not_found, "exports no function main");
  EXPECT_ERROR((*create())->find("model", "main"), Code::not_found, "no module is named model");
  host_export("wait").name = "linger";
  EXPECT_ERROR(create(), Code::not_found, "imports host.wait, but module host lacks it");
}

TEST_F(Contexts, CompareVersions) {
  EXPECT_EQ(library->version, 3U);
  library->version = 2;
  EXPECT_OK(create());
  library->version = 1;
  EXPECT_ERROR(create(), Code::unsupported,
               "needs version 2 or later of module library, which has version 1");
}

TEST_F(Contexts, BindImportsByNameAndSignature) {
  const Export right = std::exchange(host_export("wait"), native<Host::wait_all>("wait"));
  EXPECT_ERROR(create(), Code::unsupported,
               "imports host.wait as (i32) -> (i32), but in version 0 of module host it is "
               "((i32)...) -> (i32)");
  host->exports.push_back(right);
  EXPECT_EQ(*call(**create(), "pauses", {1}), Values{12});
}

TEST_F(Contexts, NameACycle) {
  host->dependencies = {{"program"}};
  EXPECT_ERROR(create(), Code::invalid_argument, "in a cycle: program -> host -> program");
  host->dependencies = {{"library"}};
  EXPECT_ERROR(create(), Code::invalid_argument, "in a cycle: host -> library -> host");
}

TEST_F(Contexts, LeaveOutAnOptionalImportThatWouldCloseACycle) {
  library->imports.push_back({"program.resolved", "0v_ii", /*optional=*/true});
  ASSERT_OK(Context::create({library, host, program}));
  ASSERT_OK(create());
  EXPECT_THAT(events, ElementsAre(1, 2, -2, -1, 1, 2, -2, -1));
}

TEST_F(Contexts, UseAnOptionalImportThatIsThere) {
  host->exports.push_back(native<Host::tokens_alive>("missing"));
  const auto context = *create();
  const Ref<Token> token = make<Token>();
  EXPECT_EQ(*call(*context, "resolved"), Values({1, 0}));
  EXPECT_EQ(*call(*context, "call_missing"), Values{1});
}

TEST_F(Contexts, ShowTheSignatureForAWrongCall) {
  const auto context = *create();
  EXPECT_ERROR(
      call(*context, "use_library", {1L, 2.0F}), Code::invalid_argument,
      "program.use_library is (i64, i64) -> (i64, i32), but it was called with (i64, f32)");
  EXPECT_ERROR(call(*context, "table"), Code::invalid_argument, "called with ()");
  EXPECT_ERROR(context->call(*context->find("program", "resolved"), {}, {}), Code::invalid_argument,
               "room for 0 results");
}

TEST_F(Contexts, GiveErrorsTheirCallStack) {
  const auto context = *create();
  EXPECT_THAT(call(*context, "use_library", {1L, 0L}).status().message(),
              MatchesRegex("an integer was divided by zero\n"
                           "  in library.divide\\+0x[0-9a-f]+ at library.py:12:5\n"
                           "  in program.use_library\\+0x[0-9a-f]+ at model.py:40:9"));
  EXPECT_ERROR(call(*context, "length", {*Buffer::allocate(0)}), Code::unavailable,
               "the buffer is empty\n  in host.length\n  in program.length+");
  EXPECT_ERROR(call(*context, "length", {Value()}), Code::invalid_argument,
               "expected a vm.buffer, but got null\n  in host.length");
}

TEST_F(Contexts, NameAPrivateFunctionThatHasASourceMap) {
  const auto context = *Context::create({compiled("private")});
  EXPECT_THAT(
      context->call(*context->find("hidden", "outer"), Values{0}).status().message(),
      ContainsRegex("\n  in hidden.inner\\+0x[0-9a-f]+ at inner.py:3:4\n  in hidden.outer"));
}

TEST_F(Contexts, NameExportsWhenTheFileHasNoSourceMap) {
  const auto context = *Context::create({host, compiled("stripped")});
  EXPECT_THAT(context->call(*context->find("library", "divide"), Values{1L, 0L}).status().message(),
              ContainsRegex("\n  in library.divide\\+0x[0-9a-f]+$"));
}

TEST_F(Contexts, EndRecursionAtTheStatedDepthAndStayUsable) {
  const auto context = *Context::create({compiled("assembled")});
  const Function descend = *context->find("assembled", "descend");
  constexpr auto limit = static_cast<int32_t>(max_call_depth);
  const Status status = context->call(descend, Values{limit}).status();
  EXPECT_ERROR(status, Code::out_of_range, "nested more than 10000 deep");
  EXPECT_THAT(status.message(), HasSubstr("\n  ... 9984 more calls\n"));
  EXPECT_EQ(std::ranges::count(status.message(), '\n'), 17);
  EXPECT_EQ(*context->call(descend, Values{limit - 1}), Values{limit - 1});
}

void throw_up(Token*) { throw std::domain_error("thrown"); }

TEST_F(Contexts, UnwindWhenANativeFunctionThrows) {
  host_export("consume") = native<throw_up>("consume");
  const auto context = *create();
  EXPECT_THROW((void)call(*context, "lifetimes"), std::domain_error);
  EXPECT_EQ(Token::alive, 0);
  EXPECT_EQ(*call(*context, "table", {1}), Values{20});
}

TEST_F(Contexts, TraceInstructionsWithTheirOperands) {
  std::vector<std::string> lines;
  const auto context = *create({.trace = [&](const Step& step) {
    lines.push_back(step.text);
    return Status();
  }});
  lines.clear();
  ASSERT_OK(call(*context, "remainder", {-7, 4}));
  EXPECT_THAT(
      lines,
      ElementsAre(MatchesRegex(R"(\[program.remainder\+0x1] %i. = rem.i32.s %i0\(-7\), %i1\(4\))"),
                  MatchesRegex(R"(\[program.remainder\+0x8] return %i.\(-3\))")));
}

TEST_F(Contexts, TakeACallFromInsideACall) {
  Context* inside = nullptr;
  Values nested;
  const auto context = *create({.trace = [&](const Step&) {
    if (Context* same = std::exchange(inside, nullptr)) {
      nested = *call(*same, "remainder", {9, 5});
    }
    return Status();
  }});
  inside = context.get();
  EXPECT_EQ(*call(*context, "remainder", {-7, 4}), Values{-3});
  EXPECT_EQ(nested, Values{4});
}

TEST_F(Contexts, RunAtOnceWithStateOfTheirOwnOrWithNone) {
  constexpr int threads = 4;
  constexpr int calls = 500;
  host = host_module();
  const auto shared = *create();
  std::vector<std::jthread> running;
  for (int thread = 0; thread < threads; ++thread) {
    running.emplace_back([&] {
      const auto own = *create();
      for (int count = 1; count <= calls; ++count) {
        EXPECT_EQ(*call(*own, "use_library", {6L, 2L}), Values({3L, 100 + count}));
        EXPECT_OK(call(*own, "constants"));
        EXPECT_EQ(*call(*shared, "remainder", {count, 7}), Values{count % 7});
      }
    });
  }
}

TEST(Lists, ConvertIntegersToTheirWidth) {
  List list({ElementType::Kind::i8});
  ASSERT_OK(list.resize(1));
  ASSERT_OK(list.append(0x1ffL));
  EXPECT_THAT(list.values(), ElementsAre(Value(0), Value(-1)));
  EXPECT_ERROR(list.append(1.0F), Code::invalid_argument, "cannot hold a value of type f32");
}

TEST(Lists, CannotContainThemselves) {
  const Ref<List> a = make<List>();
  const Ref<List> b = make<List>();
  const Ref<List> c = make<List>();
  ASSERT_OK(a->append(b));
  ASSERT_OK(b->append(c));
  EXPECT_OK(a->append(c));
  EXPECT_ERROR(a->append(a), Code::invalid_argument, "contain itself");
  EXPECT_ERROR(c->append(a), Code::invalid_argument, "contain itself");
}

TEST(Lists, AreFreedHoweverDeeplyNested) {
  Value chain = make<Token>();
  for (int depth = 0; depth < 200'000; ++depth) {
    const Ref<List> outer = make<List>();
    outer->append(chain).check();
    chain = outer;
  }
  EXPECT_EQ(Token::alive, 1);
  chain = 0;
  EXPECT_EQ(Token::alive, 0);
}

}  // namespace
}  // namespace halyard::vm::testing
