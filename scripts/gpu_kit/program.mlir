// Two kernels in a row, with a number and a shape that are known only at run time. It has only
// integers, so its results are exact and the double of libcuda can run it.
#each = affine_map<(row, column) -> (row, column)>
#column = affine_map<(row, column) -> (column)>

func.func @main(%rows: tensor<?x4xi32>, %weights: tensor<4xi32>, %offset: i32)
    -> (tensor<?x4xi32>, tensor<?x4xi32>) {
  %weighted = linalg.generic {indexing_maps = [#each, #column, #each],
                              iterator_types = ["parallel", "parallel"]}
      ins(%rows, %weights : tensor<?x4xi32>, tensor<4xi32>) outs(%rows : tensor<?x4xi32>) {
  ^element(%value: i32, %weight: i32, %unused: i32):
    %product = arith.muli %value, %weight : i32
    %sum = arith.addi %product, %offset : i32
    linalg.yield %sum : i32
  } -> tensor<?x4xi32>
  %first = arith.constant 0 : index
  %count = tensor.dim %rows, %first : tensor<?x4xi32>
  %difference = flow.dispatch.region -> (tensor<?x4xi32>{%count}) {
    %each = arith.subi %weighted, %rows : tensor<?x4xi32>
    flow.return %each : tensor<?x4xi32>
  }
  return %weighted, %difference : tensor<?x4xi32>, tensor<?x4xi32>
}
