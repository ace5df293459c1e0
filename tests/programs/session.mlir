// Derived weights beside state: a cache that a kernel updates in place, and its length.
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
util.global private mutable @cache = dense<0.0> : tensor<4x2xf32>
util.global private mutable @steps = 0 : i32

// 1 and 2 times the input.
func.func @weigh(%x: tensor<2xf32>) -> tensor<2xf32> {
  %weights = util.global.load @weights : tensor<512x512xf32>
  %row = tensor.extract_slice %weights[3, 1] [1, 2] [1, 1] : tensor<512x512xf32> to tensor<2xf32>
  %y = arith.mulf %x, %row : tensor<2xf32>
  return %y : tensor<2xf32>
}

// Adds the weighed input to the cache's second row.
func.func @step(%x: tensor<2xf32>) {
  %y = func.call @weigh(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %cache = util.global.load @cache : tensor<4x2xf32>
  %row = tensor.extract_slice %cache[1, 0] [1, 2] [1, 1] : tensor<4x2xf32> to tensor<2xf32>
  %sum = arith.addf %row, %y : tensor<2xf32>
  %new = tensor.insert_slice %sum into %cache[1, 0] [1, 2] [1, 1]
      : tensor<2xf32> into tensor<4x2xf32>
  util.global.store %new, @cache : tensor<4x2xf32>
  %steps = util.global.load @steps : i32
  %one = arith.constant 1 : i32
  %more = arith.addi %steps, %one : i32
  util.global.store %more, @steps : i32
  return
}

func.func @row() -> tensor<2xf32> {
  %cache = util.global.load @cache : tensor<4x2xf32>
  %row = tensor.extract_slice %cache[1, 0] [1, 2] [1, 1] : tensor<4x2xf32> to tensor<2xf32>
  return %row : tensor<2xf32>
}

func.func @count() -> i32 {
  %steps = util.global.load @steps : i32
  return %steps : i32
}
