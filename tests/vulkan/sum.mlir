func.func @sum(%rows: tensor<4x4096xf32>) -> tensor<4xf32> {
  %zeros = arith.constant dense<0.0> : tensor<4xf32>
  %sums = linalg.reduce { arith.addf } ins(%rows : tensor<4x4096xf32>) outs(%zeros : tensor<4xf32>)
      dimensions = [1]
  return %sums : tensor<4xf32>
}
