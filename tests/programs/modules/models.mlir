// It is compiled for each execution model and each back end that runs on the host.

util.global private mutable @total = dense<[1, 2]> : tensor<2xi32>

func.func @dynamic(%a: tensor<?x4xf32>, %b: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %product = arith.mulf %a, %b : tensor<?x4xf32>
  return %product : tensor<?x4xf32>
}

func.func @weighted(%a: tensor<2x3xf32>) -> tensor<2x2xf32> {
  %weights = arith.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.5]]> : tensor<3x2xf32>
  %zeros = arith.constant dense<0.0> : tensor<2x2xf32>
  %product = linalg.matmul ins(%a, %weights : tensor<2x3xf32>, tensor<3x2xf32>)
                           outs(%zeros : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// It has many workgroups, and sizes that no tile divides.
func.func @matmul(%a: tensor<131x9xf32>, %b: tensor<9x70xf32>, %c: tensor<131x70xf32>)
    -> tensor<131x70xf32> {
  %product = linalg.matmul ins(%a, %b : tensor<131x9xf32>, tensor<9x70xf32>)
                           outs(%c : tensor<131x70xf32>) -> tensor<131x70xf32>
  return %product : tensor<131x70xf32>
}

func.func @several(%a: tensor<4xf32>) -> (tensor<4xf32>, tensor<2xf32>) {
  %sum = arith.addf %a, %a : tensor<4xf32>
  %middle = tensor.extract_slice %sum[1][2][1] : tensor<4xf32> to tensor<2xf32>
  return %sum, %middle : tensor<4xf32>, tensor<2xf32>
}

func.func @accumulate(%a: tensor<2xi32>) -> tensor<2xi32> {
  %before = util.global.load @total : tensor<2xi32>
  %after = arith.addi %before, %a : tensor<2xi32>
  util.global.store %after, @total : tensor<2xi32>
  return %after : tensor<2xi32>
}

func.func @into(%a: tensor<4xf32>, %storage: !hal.buffer {iree.abi.output = 0 : index})
    -> tensor<4xf32> {
  %sum = arith.addf %a, %a : tensor<4xf32>
  return %sum : tensor<4xf32>
}

func.func @traced(%a: tensor<2xi32>, %b: tensor<2xi32>) -> tensor<2xi32> {
  %quotient = arith.divsi %a, %b : tensor<2xi32>
  flow.tensor.trace "divided" = [%quotient : tensor<2xi32>]
  return %quotient : tensor<2xi32>
}
