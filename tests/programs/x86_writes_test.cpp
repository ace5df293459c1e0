// Which bindings a CPU kernel writes, for pieces of machine code. rsi points at the dispatch.
#include "executables/x86_writes.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace halyard::runtime::executables {
namespace {

using Code = std::vector<uint8_t>;

// The code follows loads of binding 0 into rax, and of binding 1 into rcx.
BindingWrites writes_after_loads(const Code& body) {
  Code code = {0x48, 0x8b, 0x56, 0x20,   // mov rdx, [rsi + 32]
               0x48, 0x8b, 0x02,         // mov rax, [rdx]
               0x48, 0x8b, 0x4a, 0x08};  // mov rcx, [rdx + 8]
  std::ranges::copy(body, std::back_inserter(code));
  return writes_of_x86_kernel(std::as_bytes(std::span(code)), 0);
}

void expect_writes(const Code& body, Written first, Written second) {
  const BindingWrites writes = writes_after_loads(body);
  EXPECT_EQ(writes.at(0), first) << ::testing::PrintToString(body);
  EXPECT_EQ(writes.at(1), second) << ::testing::PrintToString(body);
}

TEST(X86Kernels, WriteTheBindingThatAStoreGoesThrough) {
  const std::vector<Code> bodies = {
      // mov edx, [rax]; mov [rcx], edx; ret
      {0x8b, 0x10, 0x89, 0x11, 0xc3},
      // vmovups zmm0, [rax + 64]; vmovups [rcx + 64]{k1}, zmm0; ret
      {0x62, 0xf1, 0x7c, 0x48, 0x10, 0x40, 0x01, 0x62, 0xf1, 0x7c, 0x49, 0x11, 0x41, 0x01, 0xc3},
      // mov [rsp - 8], rcx; mov rcx, rax; mov rax, [rsp - 8]; inc dword [rax]; ret
      {0x48, 0x89, 0x4c, 0x24, 0xf8, 0x48, 0x89, 0xc1, 0x48, 0x8b, 0x44, 0x24, 0xf8, 0xff, 0x00,
       0xc3},
      // mov rdi, rcx; call f; ret; f: rep stosb; ret
      {0x48, 0x89, 0xcf, 0xe8, 0x01, 0x00, 0x00, 0x00, 0xc3, 0xf3, 0xaa, 0xc3},
      // je store; ret; store: sete [rcx]; ret
      {0x74, 0x01, 0xc3, 0x0f, 0x94, 0x01, 0xc3},
      // vpbroadcastq zmm1, rcx; vpscatterqd [zmm1]{k1}, ymm0; ret
      {0x62, 0xf2, 0xfd, 0x48, 0x7c, 0xc9, 0x62, 0xf2, 0x7d, 0x49, 0xa1, 0x04, 0x0d, 0x00, 0x00,
       0x00, 0x00, 0xc3},
  };
  for (const Code& body : bodies) {
    expect_writes(body, Written::never, Written::certainly);
  }
}

TEST(X86Kernels, MayWriteWhatCannotBeRuledOut) {
  const std::vector<Code> bodies = {
      {0x48, 0x0f, 0x44, 0xc1, 0x89, 0x10, 0xc3},  // cmove rax, rcx; mov [rax], edx; ret
      {0x48, 0x8b, 0x00, 0x89, 0x10, 0xc3},        // mov rax, [rax]; mov [rax], edx; ret
      {0xff, 0xd3, 0xc3},                          // call rbx; ret
      {0xd9, 0x19, 0xc3},                          // fstp dword [rcx]; ret
      {0x48, 0x8b},                                // cut short
  };
  for (const Code& body : bodies) {
    expect_writes(body, Written::possibly, Written::possibly);
  }
}

}  // namespace
}  // namespace halyard::runtime::executables
