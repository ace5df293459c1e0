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

// Arithmetic on scalars stays in the VM.
func.func @loop(%count: i32) -> i32 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c7 = arith.constant 7 : i32
  %c31 = arith.constant 31 : i32
  %hash = scf.for %i = %c0 to %count step %c1 iter_args(%before = %c1) -> i32 : i32 {
    %scaled = arith.muli %before, %c31 : i32
    %sum = arith.addi %scaled, %i : i32
    %high = arith.shrui %sum, %c7 : i32
    %after = arith.xori %sum, %high : i32
    scf.yield %after : i32
  }
  return %hash : i32
}
