// StableHLO clamps the indices of a gather, and drops the updates of a scatter that are outside.
func.func @gather(%a: tensor<4x2xf32>, %at: tensor<3x1xi32>) -> tensor<3x2xf32> {
  %b = "stablehlo.gather"(%a, %at) {
    dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>,
    slice_sizes = array<i64: 1, 2>} : (tensor<4x2xf32>, tensor<3x1xi32>) -> tensor<3x2xf32>
  return %b : tensor<3x2xf32>
}

func.func @scatter(%a: tensor<4x2xf32>, %at: tensor<3x1xi32>, %updates: tensor<3x2xf32>) -> tensor<4x2xf32> {
  %b = "stablehlo.scatter"(%a, %at, %updates) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %sum = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<4x2xf32>, tensor<3x1xi32>, tensor<3x2xf32>) -> tensor<4x2xf32>
  return %b : tensor<4x2xf32>
}

func.func @update(%a: tensor<4xf32>, %at: tensor<i32>, %update: tensor<2xf32>) -> tensor<4xf32> {
  %b = stablehlo.dynamic_update_slice %a, %update, %at : (tensor<4xf32>, tensor<2xf32>, tensor<i32>) -> tensor<4xf32>
  return %b : tensor<4xf32>
}
