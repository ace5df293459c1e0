// A function that can end only if a transfer from b to c arrives while a kernel is running on a.

#a = #hal.device.promise<@a>
#b = #hal.device.promise<@b>
#c = #hal.device.promise<@c>
#layout = #hal.pipeline.layout<bindings = [
  #hal.pipeline.binding<storage_buffer>, #hal.pipeline.binding<storage_buffer>
]>
#alone = #iree_codegen.translation_info<pipeline = #iree_codegen.no_pipeline workgroup_size = [1, 1, 1]>
!word = memref<1xi32, #hal.descriptor_type<storage_buffer>>

// Adds 1 to its first word, and then waits until its second is not 0.
hal.executable.source private @kernels {
  hal.executable.export public @meet ordinal(0) layout(#layout)
      count(%device: !hal.device) -> (index, index, index) {
    %one = arith.constant 1 : index
    hal.return %one, %one, %one : index, index, index
  }
  builtin.module {
    func.func @meet() attributes {translation_info = #alone} {
      %mine = hal.interface.binding.subspan layout(#layout) binding(0) : !word
      %theirs = hal.interface.binding.subspan layout(#layout) binding(1) : !word
      %first = arith.constant 0 : index
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %old = memref.atomic_rmw addi %one, %mine[%first] : (i32, !word) -> i32
      scf.while : () -> () {
        %seen = memref.atomic_rmw maxu %zero, %theirs[%first] : (i32, !word) -> i32
        %absent = arith.cmpi eq, %seen, %zero : i32
        scf.condition(%absent)
      } do {
        scf.yield
      }
      return
    }
  }
}

// The caller gives one word as both %started and %start_seen, and another as both %arrival_seen and
// %arrival. So b computes only once a's kernel has started, and that ends once b's result has come.
// They are buffer views, because a call would copy a tensor that these kernels write.
func.func @main(%started_view: !hal.buffer_view, %arrival_seen_view: !hal.buffer_view,
                %message: tensor<1xi32> {iree.abi.affinity = #b},
                %start_seen_view: !hal.buffer_view,
                %arrival: !hal.buffer {iree.abi.output = 1 : index, iree.abi.affinity = #c})
    -> (tensor<1xi32> {iree.abi.affinity = #a}, tensor<1xi32> {iree.abi.affinity = #c}) {
  %started = hal.tensor.import on(#a) %started_view : !hal.buffer_view -> tensor<1xi32>
  %arrival_seen = hal.tensor.import on(#a) %arrival_seen_view : !hal.buffer_view -> tensor<1xi32>
  %start_seen = hal.tensor.import on(#b) %start_seen_view : !hal.buffer_view -> tensor<1xi32>
  %held = flow.dispatch @kernels::@meet(%started, %arrival_seen) {stream.affinity = #a}
      : (tensor<1xi32>, tensor<1xi32>) -> %started
  %sent = flow.dispatch @kernels::@meet(%message, %start_seen) {stream.affinity = #b}
      : (tensor<1xi32>, tensor<1xi32>) -> %message
  %arrived = flow.tensor.transfer %sent : tensor<1xi32> to #c
  return %held, %arrived : tensor<1xi32>, tensor<1xi32>
}
