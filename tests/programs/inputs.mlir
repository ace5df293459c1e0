// Functions for which the compiler works in place on an input, and some that only read theirs.
func.func @stamp(%x: tensor<?xf32>, %v: tensor<2xf32>) -> tensor<?xf32> {
  %y = tensor.insert_slice %v into %x[0] [2] [1] : tensor<2xf32> into tensor<?xf32>
  return %y : tensor<?xf32>
}

// The sum is made in %c, but is no result.
func.func @accumulate(%c: tensor<2x2xf32>, %a: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %sum = linalg.matmul ins(%a, %a : tensor<2x2xf32>, tensor<2x2xf32>)
                       outs(%c : tensor<2x2xf32>) -> tensor<2x2xf32>
  %zero = arith.constant dense<0.0> : tensor<2x2xf32>
  %y = linalg.matmul ins(%sum, %a : tensor<2x2xf32>, tensor<2x2xf32>)
                     outs(%zero : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}

func.func @sort(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = iree_linalg_ext.sort dimension(0) ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    %less = arith.cmpf olt, %a, %b : f32
    iree_linalg_ext.yield %less : i1
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

func.func @twice(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.addf %x, %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

func.func @square_into(%a: tensor<2x2xf32>, %out: tensor<2x2xf32> {iree.abi.output = 0 : index})
    -> tensor<2x2xf32> {
  %zero = arith.constant dense<0.0> : tensor<2x2xf32>
  %y = linalg.matmul ins(%a, %a : tensor<2x2xf32>, tensor<2x2xf32>)
                     outs(%zero : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}
