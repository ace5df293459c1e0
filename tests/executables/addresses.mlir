// Copies one word, through the addresses of its two bindings.

#layout = #hal.pipeline.layout<bindings = [
  #hal.pipeline.binding<storage_buffer, ReadOnly>,
  #hal.pipeline.binding<storage_buffer>
]>
#alone = #iree_codegen.translation_info<pipeline = #iree_codegen.no_pipeline workgroup_size = [1, 1, 1]>
!word = memref<1xf32, #hal.descriptor_type<storage_buffer>>

hal.executable.source public @addresses {
  hal.executable.export public @copy ordinal(0) layout(#layout)
  builtin.module {
    func.func @copy() attributes {translation_info = #alone} {
      %in = hal.interface.binding.subspan layout(#layout) binding(0) : !word
      %out = hal.interface.binding.subspan layout(#layout) binding(1) : !word
      %first = arith.constant 0 : index
      %value = memref.load %in[%first] : !word
      memref.store %value, %out[%first] : !word
      return
    }
  }
}
