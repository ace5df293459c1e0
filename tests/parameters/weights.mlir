// Constants of two scopes, with sizes that are no multiple of any alignment, and a variable.
util.global private @weight = #flow.parameter.named<"model"::"layer.0.weight"> : tensor<3x5xf32>
util.global private @bias = #flow.parameter.named<"model"::"layer.0.bias"> : tensor<5xf32>
util.global private @codes = #flow.parameter.named<"model"::"codes"> : tensor<7xi8>
util.global private @table = #flow.parameter.named<"model"::"table"> : tensor<512x1024xi32>
util.global private @step = #flow.parameter.named<"step"> : tensor<5xf32>
util.global private mutable @total = #flow.parameter.named<"total"> : tensor<5xf32>

func.func @main() -> (tensor<3x5xf32>, tensor<5xf32>, tensor<7xi8>, tensor<512x1024xi32>) {
  %weight = util.global.load @weight : tensor<3x5xf32>
  %bias = util.global.load @bias : tensor<5xf32>
  %codes = util.global.load @codes : tensor<7xi8>
  %table = util.global.load @table : tensor<512x1024xi32>
  %step = util.global.load @step : tensor<5xf32>
  %before = util.global.load @total : tensor<5xf32>
  %after = arith.addf %before, %step : tensor<5xf32>
  util.global.store %after, @total : tensor<5xf32>
  %0 = arith.mulf %weight, %weight : tensor<3x5xf32>
  %1 = arith.addf %bias, %after : tensor<5xf32>
  %2 = arith.addi %codes, %codes : tensor<7xi8>
  %3 = arith.addi %table, %table : tensor<512x1024xi32>
  return %0, %1, %2, %3 : tensor<3x5xf32>, tensor<5xf32>, tensor<7xi8>, tensor<512x1024xi32>
}
