// A program that takes a parameter, and keeps no input.
util.global private @scale = #flow.parameter.named<"model"::"scale"> : tensor<4xf32>

func.func @main(%a: tensor<4xf32>) -> tensor<4xf32> {
  %scale = util.global.load @scale : tensor<4xf32>
  %product = arith.mulf %a, %scale : tensor<4xf32>
  return %product : tensor<4xf32>
}

func.func @same(%view: !hal.buffer_view) -> !hal.buffer_view {
  return %view : !hal.buffer_view
}

func.func @buffer_of(%view: !hal.buffer_view) -> !hal.buffer {
  %buffer = hal.buffer_view.buffer<%view : !hal.buffer_view> : !hal.buffer
  return %buffer : !hal.buffer
}
