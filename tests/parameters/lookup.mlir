// Indices of i32, in a program whose declarations and kernels name only f32.
util.global private @order = #flow.parameter.named<"order"> : tensor<4xi32>

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %order = util.global.load @order : tensor<4xi32>
  %empty = tensor.empty() : tensor<4xf32>
  %y = iree_linalg_ext.gather dimension_map = [0] ins(%x, %order : tensor<4xf32>, tensor<4xi32>)
                              outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
