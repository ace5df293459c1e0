// 64 MiB of weights, which forks share, and 1 MiB of state, which each fork copies.
util.global private @weights = #flow.parameter.named<"model"::"weights"> : tensor<4096x4096xf32>
util.global private mutable @cache = dense<0.0> : tensor<64x4096xf32>

// Adds one row of the weights to the first row of the cache, and returns that sum.
func.func @step(%row: index) -> tensor<1x4096xf32> {
  %weights = util.global.load @weights : tensor<4096x4096xf32>
  %cache = util.global.load @cache : tensor<64x4096xf32>
  %added = tensor.extract_slice %weights[%row, 0] [1, 4096] [1, 1]
      : tensor<4096x4096xf32> to tensor<1x4096xf32>
  %before = tensor.extract_slice %cache[0, 0] [1, 4096] [1, 1]
      : tensor<64x4096xf32> to tensor<1x4096xf32>
  %sum = arith.addf %before, %added : tensor<1x4096xf32>
  %after = tensor.insert_slice %sum into %cache[0, 0] [1, 4096] [1, 1]
      : tensor<1x4096xf32> into tensor<64x4096xf32>
  util.global.store %after, @cache : tensor<64x4096xf32>
  return %sum : tensor<1x4096xf32>
}
