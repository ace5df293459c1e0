#include "builtins.hpp"

#include "spirv/tools.hpp"

namespace halyard::vulkan {
namespace {

// The kernels are assembly so that building the driver needs no shader compiler.

// allowed = requested <= limit on every axis ? requested : 0
constexpr const char* grid_guard_source = R"(
              OpCapability Shader
              OpMemoryModel Logical GLSL450
              OpEntryPoint GLCompute %main "guard_grid"
              OpExecutionMode %main LocalSize 1 1 1
              OpDecorate %Grid Block
              OpMemberDecorate %Grid 0 Offset 0
              OpMemberDecorate %Grid 1 Offset 16
              OpDecorate %grid DescriptorSet 0
              OpDecorate %grid Binding 0
              OpDecorate %Limit Block
              OpMemberDecorate %Limit 0 Offset 0
      %void = OpTypeVoid
  %Function = OpTypeFunction %void
      %bool = OpTypeBool
     %bool3 = OpTypeVector %bool 3
      %uint = OpTypeInt 32 0
     %uint3 = OpTypeVector %uint 3
      %Grid = OpTypeStruct %uint3 %uint3
     %Limit = OpTypeStruct %uint3
   %GridPtr = OpTypePointer StorageBuffer %Grid
 %CountsPtr = OpTypePointer StorageBuffer %uint3
  %LimitPtr = OpTypePointer PushConstant %Limit
   %MostPtr = OpTypePointer PushConstant %uint3
      %zero = OpConstant %uint 0
       %one = OpConstant %uint 1
     %zeros = OpConstantNull %uint3
      %grid = OpVariable %GridPtr StorageBuffer
     %limit = OpVariable %LimitPtr PushConstant
      %main = OpFunction %void None %Function
     %start = OpLabel
     %input = OpAccessChain %CountsPtr %grid %zero
    %output = OpAccessChain %CountsPtr %grid %one
  %constant = OpAccessChain %MostPtr %limit %zero
 %requested = OpLoad %uint3 %input
      %most = OpLoad %uint3 %constant
  %axes_fit = OpULessThanEqual %bool3 %requested %most
      %fits = OpAll %bool %axes_fit
     %fits3 = OpCompositeConstruct %bool3 %fits %fits %fits
   %allowed = OpSelect %uint3 %fits3 %requested %zeros
              OpStore %output %allowed
              OpReturn
              OpFunctionEnd
)";
static_assert(offsetof(GuardedGrid, allowed) == 16);

// time = time * whole + (time >> 32) * fraction + ((time & 0xffffffff) * fraction >> 32)
constexpr const char* tick_scaler_source = R"(
              OpCapability Shader
              OpCapability Int64
              OpMemoryModel Logical GLSL450
              OpEntryPoint GLCompute %main "scale_ticks"
              OpExecutionMode %main LocalSize 1 1 1
              OpDecorate %Time Block
              OpMemberDecorate %Time 0 Offset 0
              OpDecorate %time DescriptorSet 0
              OpDecorate %time Binding 0
              OpDecorate %Period Block
              OpMemberDecorate %Period 0 Offset 0
      %void = OpTypeVoid
  %Function = OpTypeFunction %void
      %uint = OpTypeInt 32 0
     %ulong = OpTypeInt 64 0
     %uint2 = OpTypeVector %uint 2
    %ulong2 = OpTypeVector %ulong 2
      %Time = OpTypeStruct %ulong
    %Period = OpTypeStruct %uint2
   %TimePtr = OpTypePointer StorageBuffer %Time
  %ValuePtr = OpTypePointer StorageBuffer %ulong
 %PeriodPtr = OpTypePointer PushConstant %Period
  %PartsPtr = OpTypePointer PushConstant %uint2
      %zero = OpConstant %uint 0
      %half = OpConstant %uint 32
      %mask = OpConstant %ulong 0xffffffff
      %time = OpVariable %TimePtr StorageBuffer
    %period = OpVariable %PeriodPtr PushConstant
      %main = OpFunction %void None %Function
     %start = OpLabel
     %value = OpAccessChain %ValuePtr %time %zero
  %constant = OpAccessChain %PartsPtr %period %zero
     %ticks = OpLoad %ulong %value
    %narrow = OpLoad %uint2 %constant
     %parts = OpUConvert %ulong2 %narrow
     %whole = OpCompositeExtract %ulong %parts 0
  %fraction = OpCompositeExtract %ulong %parts 1
      %high = OpShiftRightLogical %ulong %ticks %half
       %low = OpBitwiseAnd %ulong %ticks %mask
     %first = OpIMul %ulong %ticks %whole
    %second = OpIMul %ulong %high %fraction
      %fine = OpIMul %ulong %low %fraction
     %third = OpShiftRightLogical %ulong %fine %half
      %most = OpIAdd %ulong %first %second
       %sum = OpIAdd %ulong %most %third
              OpStore %value %sum
              OpReturn
              OpFunctionEnd
)";

}  // namespace

const Kernel& Builtins::compiled(std::optional<Executable>& executable, const char* source) {
  if (!executable) {
    const spirv::Words module = spirv::assemble(source);
    executable.emplace(context_, VK_NULL_HANDLE,
                       hy_executable_source{.size = sizeof(hy_executable_source),
                                            .format = spirv_format,
                                            .data = module.data(),
                                            .length = 4 * module.size()});
  }
  return executable->first_kernel();
}

const Kernel& Builtins::grid_guard() { return compiled(grid_guard_, grid_guard_source); }

const Kernel& Builtins::tick_scaler() { return compiled(tick_scaler_, tick_scaler_source); }

VkDescriptorBufferInfo Builtins::empty_binding() {
  if (context_.features.null_descriptors) {
    return {VK_NULL_HANDLE, 0, VK_WHOLE_SIZE};
  }
  return {placeholder().buffer(), 0, 1};  // too short for any element but a byte
}

const Block& Builtins::placeholder() {
  if (!placeholder_) {
    placeholder_ = Block::allocate_coherent(context_, 256);
  }
  return *placeholder_;
}

}  // namespace halyard::vulkan
