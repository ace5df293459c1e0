// So little work that its time is the runtime's own.
func.func @tiny(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %product = arith.mulf %a, %b : tensor<4xf32>
  return %product : tensor<4xf32>
}

// Each call has a temporary and a result to allocate, and commands to record.
func.func @cube(%a: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %n = tensor.dim %a, %c0 : tensor<?x?xf32>
  %empty = tensor.empty(%n, %n) : tensor<?x?xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x?xf32>) -> tensor<?x?xf32>
  %square = linalg.matmul ins(%a, %a : tensor<?x?xf32>, tensor<?x?xf32>)
                          outs(%zeros : tensor<?x?xf32>) -> tensor<?x?xf32>
  %cube = linalg.matmul ins(%square, %a : tensor<?x?xf32>, tensor<?x?xf32>)
                        outs(%zeros : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %cube : tensor<?x?xf32>
}
