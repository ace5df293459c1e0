// A weight of f16, and a table whose type shows in no kernel's name.
util.global private @weight = #flow.parameter.named<"weight"> : tensor<4xf16>
util.global private @table = #flow.parameter.named<"table"> : tensor<6xbf16>

#each = affine_map<(i) -> (i)>
func.func @main(%places: tensor<4xi32>) -> tensor<4xf32> {
  %weight = util.global.load @weight : tensor<4xf16>
  %table = util.global.load @table : tensor<6xbf16>
  %empty = tensor.empty() : tensor<4xf32>
  %result = linalg.generic {indexing_maps = [#each, #each, #each], iterator_types = ["parallel"]}
      ins(%places, %weight : tensor<4xi32>, tensor<4xf16>) outs(%empty : tensor<4xf32>) {
  ^bb0(%place: i32, %factor: f16, %unused: f32):
    %index = arith.index_cast %place : i32 to index
    %found = tensor.extract %table[%index] : tensor<6xbf16>
    %a = arith.extf %found : bf16 to f32
    %b = arith.extf %factor : f16 to f32
    %product = arith.mulf %a, %b : f32
    linalg.yield %product : f32
  } -> tensor<4xf32>
  return %result : tensor<4xf32>
}
