// Functions that reach a tensor's bytes by themselves, so they do not wait for their fence.
func.func @last(%view: !hal.buffer_view) -> tensor<2xf32> {
  %x = hal.tensor.import %view : !hal.buffer_view -> tensor<1048576xf32>
  %end = tensor.extract_slice %x[1048574] [2] [1] : tensor<1048576xf32> to tensor<2xf32>
  %y = arith.negf %end : tensor<2xf32>
  return %y : tensor<2xf32>
}

func.func @stamp_item(%v: tensor<2xf32>, %outer: !util.list<?>) -> tensor<4xf32> {
  %first = arith.constant 0 : index
  %inner = util.list.get %outer[%first] : !util.list<?> -> !util.list<?>
  %view = util.list.get %inner[%first] : !util.list<?> -> !hal.buffer_view
  %x = hal.tensor.import %view : !hal.buffer_view -> tensor<4xf32>
  %y = tensor.insert_slice %v into %x[0] [2] [1] : tensor<2xf32> into tensor<4xf32>
  return %y : tensor<4xf32>
}

func.func @first_item(%list: !util.list<?>) -> !hal.buffer_view {
  %first = arith.constant 0 : index
  %view = util.list.get %list[%first] : !util.list<?> -> !hal.buffer_view
  return %view : !hal.buffer_view
}

func.func @stamp_through_list(%v: tensor<2xf32>, %given: !hal.buffer_view) -> tensor<4xf32> {
  %first = arith.constant 0 : index
  %one = arith.constant 1 : index
  %list = util.list.create %one : !util.list<?>
  util.list.resize %list, %one : !util.list<?>
  util.list.set %list[%first], %given : !hal.buffer_view -> !util.list<?>
  %view = util.list.get %list[%first] : !util.list<?> -> !hal.buffer_view
  %x = hal.tensor.import %view : !hal.buffer_view -> tensor<4xf32>
  %y = tensor.insert_slice %v into %x[0] [2] [1] : tensor<2xf32> into tensor<4xf32>
  return %y : tensor<4xf32>
}

util.global private mutable @held : !hal.buffer_view

util.func private @hold(%view: !hal.buffer_view) attributes {inlining_policy = #util.inline.never} {
  util.global.store %view, @held : !hal.buffer_view
  util.return
}

util.func private @fetch() -> !hal.buffer_view attributes {inlining_policy = #util.inline.never} {
  %view = util.global.load @held : !hal.buffer_view
  util.return %view : !hal.buffer_view
}

func.func @stamp_through_global(%v: tensor<2xf32>, %given: !hal.buffer_view) -> tensor<4xf32> {
  util.call @hold(%given) : (!hal.buffer_view) -> ()
  %view = util.call @fetch() : () -> !hal.buffer_view
  %x = hal.tensor.import %view : !hal.buffer_view -> tensor<4xf32>
  %y = tensor.insert_slice %v into %x[0] [2] [1] : tensor<2xf32> into tensor<4xf32>
  return %y : tensor<4xf32>
}

// It waits for its fence to read %mask, which is declared and so may come as bytes.
func.func @pick(%mask: tensor<4xi1>, %view: !hal.buffer_view) -> tensor<4xf32> {
  %x = hal.tensor.import %view : !hal.buffer_view -> tensor<4xf32>
  %negative = arith.negf %x : tensor<4xf32>
  %y = arith.select %mask, %x, %negative : tensor<4xi1>, tensor<4xf32>
  return %y : tensor<4xf32>
}
