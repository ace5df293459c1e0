// An f16 matrix multiply, large enough for a target's cooperative matrices to be used.
func.func @main(%left: tensor<128x128xf16>, %right: tensor<128x128xf16>) -> tensor<128x128xf16> {
  %zeros = arith.constant dense<0.0> : tensor<128x128xf16>
  %product = linalg.matmul ins(%left, %right : tensor<128x128xf16>, tensor<128x128xf16>)
      outs(%zeros : tensor<128x128xf16>) -> tensor<128x128xf16>
  return %product : tensor<128x128xf16>
}
