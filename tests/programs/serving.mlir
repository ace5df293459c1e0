// A program with no mutable state. Its initialiser derives 1 MiB of weights, where weights[i][j]
// is j, and each static function has memoised commands.
util.global private @weights : tensor<512x512xf32>
util.initializer {
  %empty = tensor.empty() : tensor<512x512xf32>
  %columns = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>],
                             iterator_types = ["parallel", "parallel"]}
                            outs(%empty : tensor<512x512xf32>) {
  ^body(%unused: f32):
    %j = linalg.index 1 : index
    %integer = arith.index_cast %j : index to i32
    %real = arith.sitofp %integer : i32 to f32
    linalg.yield %real : f32
  } -> tensor<512x512xf32>
  util.global.store %columns, @weights : tensor<512x512xf32>
  util.return
}

// Adds the start of the weights' last row.
func.func @shift(%x: tensor<?xf32> {iree.abi.name = "rows"})
    -> (tensor<?xf32> {iree.abi.name = "shifted"}) {
  %axis = arith.constant 0 : index
  %length = tensor.dim %x, %axis : tensor<?xf32>
  %weights = util.global.load @weights : tensor<512x512xf32>
  %row = tensor.extract_slice %weights[511, 0] [1, %length] [1, 1]
      : tensor<512x512xf32> to tensor<?xf32>
  %y = arith.addf %x, %row : tensor<?xf32>
  return %y : tensor<?xf32>
}

// 1, 2, 3 and 4 times the first input, less the second.
func.func @scale(%x: tensor<4xf32> {iree.abi.name = "input.1: (a, %b>"},
                 %y: tensor<4xf32> {iree.abi.name = "wait"}) -> tensor<4xf32> {
  %weights = util.global.load @weights : tensor<512x512xf32>
  %row = tensor.extract_slice %weights[3, 1] [1, 4] [1, 1] : tensor<512x512xf32> to tensor<4xf32>
  %product = arith.mulf %x, %row : tensor<4xf32>
  %z = arith.subf %product, %y : tensor<4xf32>
  return %z : tensor<4xf32>
}

// The compiler works in place on the first input.
func.func @stamp(%x: tensor<?xf32> {iree.abi.name = "a, b"}, %v: tensor<2xf32>) -> tensor<?xf32> {
  %y = tensor.insert_slice %v into %x[0] [2] [1] : tensor<2xf32> into tensor<?xf32>
  return %y : tensor<?xf32>
}

func.func @same(%x: tensor<?xf32>) -> tensor<?xf32> {
  return %x : tensor<?xf32>
}

func.func @both(%x: tensor<4xf32>, %n: i32) -> (tensor<4xf32>, tensor<4xf32>) {
  %y = arith.addf %x, %x : tensor<4xf32>
  return %y, %y : tensor<4xf32>, tensor<4xf32>
}

func.func @add_into(%x: tensor<4xf32>, %y: tensor<4xf32>,
                    %out: !hal.buffer {iree.abi.output = 0 : index}) -> tensor<4xf32> {
  %sum = arith.addf %x, %y : tensor<4xf32>
  return %sum : tensor<4xf32>
}

// With async-external, the compiled code does not use the fence that it is given to wait for.
func.func @ignore(%x: tensor<?xf32>) -> tensor<2xf32> {
  %constant = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  return %constant : tensor<2xf32>
}
