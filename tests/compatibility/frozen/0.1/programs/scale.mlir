// Multiplies any number of rows by a weight for each column.
func.func @scale(%rows: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %weights = arith.constant dense<[1.0, 10.0, 100.0]> : tensor<3xf32>
  %spread = linalg.broadcast ins(%weights : tensor<3xf32>) outs(%rows : tensor<?x3xf32>)
                             dimensions = [0]
  %scaled = arith.mulf %rows, %spread : tensor<?x3xf32>
  return %scaled : tensor<?x3xf32>
}
