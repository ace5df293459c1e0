// What the Python tests need besides tests/programs/tour.mlir.

util.global private mutable @kept = dense<0.0> : tensor<16384xf32>

func.func @keep(%a: tensor<16384xf32>) {
  util.global.store %a, @kept : tensor<16384xf32>
  return
}

func.func @kept_value() -> tensor<16384xf32> {
  %a = util.global.load @kept : tensor<16384xf32>
  return %a : tensor<16384xf32>
}

// One kernel that takes as long as the caller likes.
func.func @spin(%seed: tensor<1xi64>, %rounds: i64) -> tensor<1xi64> {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %result = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
                           outs(%seed : tensor<1xi64>) {
  ^body(%first: i64):
    %last = scf.for %i = %zero to %rounds step %one iter_args(%x = %first) -> i64 : i64 {
      %square = arith.muli %x, %x : i64
      %next = arith.addi %square, %i : i64
      scf.yield %next : i64
    }
    linalg.yield %last : i64
  } -> tensor<1xi64>
  return %result : tensor<1xi64>
}

// The bytes change between the two traces.
func.func @overwrite(%view: !hal.buffer_view) {
  %zero = arith.constant 0 : index
  %value = arith.constant 99 : i32
  %buffer = hal.buffer_view.buffer<%view : !hal.buffer_view> : !hal.buffer
  hal.buffer_view.trace "../old one" = %view : !hal.buffer_view
  hal.buffer.store<%buffer : !hal.buffer>[%zero] value(%value : i32)
  hal.buffer_view.trace "new" = %view : !hal.buffer_view
  return
}

func.func @device() -> !hal.device {
  %zero = arith.constant 0 : index
  %device = hal.devices.get %zero : !hal.device
  return %device : !hal.device
}

func.func @is_first(%device: !hal.device) -> i1 {
  %zero = arith.constant 0 : index
  %first = hal.devices.get %zero : !hal.device
  %same = util.cmp.eq %device, %first : !hal.device
  return %same : i1
}

func.func @same_list(%list: !util.list<?>) -> !util.list<?> {
  return %list : !util.list<?>
}

func.func @f8_twice(%a: tensor<4xf8E4M3FN>) -> tensor<4xf8E5M2> {
  %wide = arith.extf %a : tensor<4xf8E4M3FN> to tensor<4xf32>
  %twice = arith.addf %wide, %wide : tensor<4xf32>
  %narrow = arith.truncf %twice : tensor<4xf32> to tensor<4xf8E5M2>
  flow.tensor.trace "narrow" = [%narrow : tensor<4xf8E5M2>]
  return %narrow : tensor<4xf8E5M2>
}
