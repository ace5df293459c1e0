// Stores what the host's function `bit_reverse` makes of a constant that is given at load.

#layout = #hal.pipeline.layout<bindings = [#hal.pipeline.binding<storage_buffer>]>
#alone = #iree_codegen.translation_info<pipeline = #iree_codegen.no_pipeline workgroup_size = [1, 1, 1]>
!word = memref<1xi32, #hal.descriptor_type<storage_buffer>>

hal.executable.source public @hosted {
  hal.executable.export public @call_host ordinal(0) layout(#layout)
  hal.executable.constant.block() -> i32 as "seed" {
    %unused = arith.constant 0 : i32
    hal.return %unused : i32
  }
  builtin.module {
    func.func private @bit_reverse(i32) -> i32
    func.func @call_host() attributes {translation_info = #alone} {
      %out = hal.interface.binding.subspan layout(#layout) binding(0) : !word
      %first = arith.constant 0 : index
      %seed = hal.executable.constant.load "seed" : i32
      %result = func.call @bit_reverse(%seed) : (i32) -> i32
      memref.store %result, %out[%first] : !word
      return
    }
  }
}
