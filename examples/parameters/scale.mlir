util.global private @weight = #flow.parameter.named<"model"::"layer.weight"> : tensor<4xf32>

func.func @scale(%x: tensor<4xf32>) -> tensor<4xf32> {
  %weight = util.global.load @weight : tensor<4xf32>
  %y = arith.mulf %x, %weight : tensor<4xf32>
  return %y : tensor<4xf32>
}
