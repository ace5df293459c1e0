// The numbers from the SPIR-V specification that the driver uses, under the specification's names.
// Older SPIR-V headers lack several of them, and the driver must recognise those in every build.
#pragma once

#include <cstdint>

namespace halyard::vulkan::spirv {

enum class Op : uint32_t {
  Source = 3,
  Name = 5,
  Extension = 10,
  ExtInstImport = 11,
  ExtInst = 12,
  EntryPoint = 15,
  ExecutionMode = 16,
  Capability = 17,
  TypeBool = 20,
  TypeInt = 21,
  TypeFloat = 22,
  TypeVector = 23,
  TypeMatrix = 24,
  TypeImage = 25,
  TypeSampler = 26,
  TypeSampledImage = 27,
  TypeArray = 28,
  TypeRuntimeArray = 29,
  TypeStruct = 30,
  TypePointer = 32,
  Constant = 43,
  ConstantComposite = 44,
  ConstantNull = 46,
  SpecConstantTrue = 48,
  SpecConstantFalse = 49,
  SpecConstant = 50,
  SpecConstantComposite = 51,
  SpecConstantOp = 52,
  Function = 54,
  FunctionEnd = 56,
  Variable = 59,
  Decorate = 71,
  MemberDecorate = 72,
  DecorationGroup = 73,
  ControlBarrier = 224,
  AtomicLoad = 227,
  AtomicStore = 228,
  AtomicXor = 242,
  ExecutionModeId = 331,
  DecorateId = 332,
  GroupNonUniformElect = 333,
  GroupNonUniformQuadSwap = 366,
  SubgroupBallotKHR = 4421,
  SubgroupFirstInvocationKHR = 4422,
  FmaKHR = 4427,
  SubgroupAllKHR = 4428,
  GroupNonUniformRotateKHR = 4431,
  SubgroupReadInvocationKHR = 4432,
  ExtInstWithForwardRefsKHR = 4433,
  TypeCooperativeMatrixKHR = 4456,
  CooperativeMatrixMulAddKHR = 4459,
  ConstantCompositeReplicateEXT = 4461,
  ReadClockKHR = 5056,
  GroupNonUniformQuadAllKHR = 5110,
  GroupNonUniformQuadAnyKHR = 5111,
  AtomicFMinEXT = 5614,
  AtomicFMaxEXT = 5615,
  DecorateString = 5632,
  MemberDecorateString = 5633,
  AtomicFAddEXT = 6035,
};

namespace language {
enum : uint32_t { Unknown = 0, HLSL = 5, Slang = 11 };
}  // namespace language

namespace model {
enum : uint32_t { GLCompute = 5 };
}  // namespace model

namespace mode {
enum : uint32_t {
  LocalSize = 17,
  LocalSizeId = 38,
  DenormPreserve = 4459,
  DenormFlushToZero = 4460,
  SignedZeroInfNanPreserve = 4461,
  RoundingModeRTE = 4462,
  RoundingModeRTZ = 4463
};
}  // namespace mode

namespace storage {
enum : uint32_t {
  UniformConstant = 0,
  Uniform = 2,
  Workgroup = 4,
  PushConstant = 9,
  Image = 11,
  StorageBuffer = 12,
  PhysicalStorageBuffer = 5349
};
}  // namespace storage

namespace decoration {
enum : uint32_t {
  SpecId = 1,
  Block = 2,
  BufferBlock = 3,
  RowMajor = 4,
  ArrayStride = 6,
  MatrixStride = 7,
  BuiltIn = 11,
  NonWritable = 24,
  Binding = 33,
  DescriptorSet = 34,
  Offset = 35,
  CounterBuffer = 5634,
  UserSemantic = 5635,
  UserTypeGOOGLE = 5636
};
}  // namespace decoration

namespace builtin {
enum : uint32_t {
  WorkgroupSize = 25,
  SubgroupSize = 36,
  NumSubgroups = 38,
  SubgroupId = 40,
  SubgroupLocalInvocationId = 41,
  SubgroupEqMask = 4416,
  SubgroupLtMask = 4420
};
}  // namespace builtin

namespace scope {
enum : uint32_t { Subgroup = 3 };
}  // namespace scope

namespace encoding {
enum : uint32_t { BFloat16KHR = 0, Float8E4M3EXT = 4214, Float8E5M2EXT = 4215 };
}  // namespace encoding

namespace matrix_use {
enum : uint32_t { MatrixAKHR = 0, MatrixBKHR = 1 };
}  // namespace matrix_use

namespace matrix_operand {
enum : uint32_t {
  MatrixASignedComponentsKHR = 0x0001,
  MatrixBSignedComponentsKHR = 0x0002,
  MatrixCSignedComponentsKHR = 0x0004,
  MatrixResultSignedComponentsKHR = 0x0008,
  SaturatingAccumulationKHR = 0x0010
};
}  // namespace matrix_operand

}  // namespace halyard::vulkan::spirv
