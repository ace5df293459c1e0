// The names, types and shapes of a function's inputs and results.
#include "serving.hpp"

namespace halyard::testing {
namespace {

using Extents = std::vector<int64_t>;

Signature signature_in(const std::string& program, std::string_view function) {
  return load_program(program_path(program))->function(function)->describe();
}

TEST(Signatures, ComeFromTheDeclaration) {
  const Signature shift = signature_in("serving_fences", "shift");
  EXPECT_TRUE(shift.takes_fences);
  ASSERT_EQ(shift.inputs.size(), 1);
  EXPECT_EQ(shift.inputs[0].name, "rows");
  EXPECT_EQ(shift.inputs[0].kind, ValueKind::tensor);
  EXPECT_EQ(shift.inputs[0].type, "tensor<?xf32>");
  EXPECT_EQ(shift.inputs[0].element, Element::f32);
  EXPECT_EQ(shift.inputs[0].shape, Extents{dynamic_extent});
  EXPECT_EQ(shift.results.at(0).name, "shifted");

  const ValueInfo storage = signature_in("serving", "add_into").inputs.at(2);
  EXPECT_EQ(storage.kind, ValueKind::buffer);
  EXPECT_EQ(storage.written, Writes::yes);
  EXPECT_EQ(storage.storage_for, 0U);
  EXPECT_EQ(signature_in("serving", "both").inputs.at(1).kind, ValueKind::i32);
  EXPECT_EQ(signature_in("tour", "complex").inputs.at(0).element, Element::cf64);
  EXPECT_EQ(signature_in("tour", "double_until").inputs.at(0).shape, Extents{});
  EXPECT_EQ(signature_in("indirect", "first_item").inputs.at(0).kind, ValueKind::list);
}

TEST(Signatures, TakeAnyTextAsAName) {
  const Signature scale = signature_in("serving", "scale");
  EXPECT_EQ(scale.inputs.at(0).name, "input.1: (a, %b>");
  EXPECT_EQ(scale.inputs.at(1).name, "wait");
  const ValueInfo stamped = signature_in("serving", "stamp").inputs.at(0);
  EXPECT_EQ(stamped.name, "a, b");
  EXPECT_EQ(stamped.written, Writes::no);
  EXPECT_TRUE(stamped.is_copied);
}

TEST(Signatures, ComeFromTheCodeOfAFileThatDeclaresNothing) {
  const Signature pick = signature_in("torch", "pick");
  EXPECT_EQ(pick.inputs.at(0).element, Element::i1);
  EXPECT_EQ(pick.inputs.at(1).name, "input1");
  EXPECT_EQ(pick.inputs.at(1).type, "tensor<?x4xf32>");
  EXPECT_EQ(pick.results.at(0).shape, (Extents{dynamic_extent, 4}));
  EXPECT_EQ(signature_in("torch_vmvx", "scale").inputs.at(0).written, Writes::maybe);
#ifdef __x86_64__
  EXPECT_EQ(signature_in("torch", "scale").inputs.at(0).written, Writes::yes);
  EXPECT_EQ(signature_in("torch", "scale").inputs.at(1).written, Writes::no);
#endif
}

TEST(Signatures, NeedNoDeviceAndNoOtherModule) {
  const std::vector<Signature> cuda = *Module::open(program_path("torch_cuda"))->signatures();
  ASSERT_EQ(cuda.size(), 2);
  EXPECT_EQ(cuda[0].name, "scale");
  EXPECT_EQ(cuda[0].inputs.at(0).written, Writes::yes);
  EXPECT_EQ(cuda[0].inputs.at(1).written, Writes::no);
  EXPECT_EQ(cuda[1].inputs.at(1).shape, (Extents{dynamic_extent, 4}));
#ifdef __x86_64__
  const Signature cpu = Module::open(program_path("torch"))->signatures()->at(0);
  EXPECT_EQ(cpu.inputs.at(0).written, Writes::yes);
  EXPECT_EQ(cpu.inputs.at(1).written, Writes::no);
#endif
  EXPECT_FALSE(Module::open(program_path("ping"))->signatures()->empty());
  EXPECT_ERROR(Module().signatures(), Code::invalid_argument, "Module handle is empty");
}

}  // namespace
}  // namespace halyard::testing
