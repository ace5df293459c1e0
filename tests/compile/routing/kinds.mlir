// StableHLO as JAX spells it, with channels last, einsums and functions of their own.
func.func private @relu(%x: tensor<2x4x3x6xf32>) -> tensor<2x4x3x6xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<2x4x3x6xf32>
  %y = stablehlo.maximum %x, %zero : tensor<2x4x3x6xf32>
  return %y : tensor<2x4x3x6xf32>
}

func.func @convolution(%x: tensor<2x7x5x3xf32>, %w: tensor<3x3x3x6xf32>, %b: tensor<6xf32>)
    -> tensor<2x2x1x6xf32> {
  %y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],
      window = {stride = [2, 2], pad = [[1, 1], [1, 1]]}
      {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
      : (tensor<2x7x5x3xf32>, tensor<3x3x3x6xf32>) -> tensor<2x4x3x6xf32>
  %bias = stablehlo.broadcast_in_dim %b, dims = [3] : (tensor<6xf32>) -> tensor<2x4x3x6xf32>
  %sum = stablehlo.add %y, %bias : tensor<2x4x3x6xf32>
  %r = call @relu(%sum) : (tensor<2x4x3x6xf32>) -> tensor<2x4x3x6xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %pooled = "stablehlo.reduce_window"(%r, %zero) ({
  ^bb0(%p: tensor<f32>, %q: tensor<f32>):
    %s = stablehlo.add %p, %q : tensor<f32>
    stablehlo.return %s : tensor<f32>
  }) {window_dimensions = array<i64: 1, 2, 3, 1>, window_strides = array<i64: 1, 2, 1, 1>}
      : (tensor<2x4x3x6xf32>, tensor<f32>) -> tensor<2x2x1x6xf32>
  return %pooled : tensor<2x2x1x6xf32>
}

!heads = tensor<2x5x3x8xf32>
!scores = tensor<2x3x5x5xf32>
func.func @attention(%q: !heads, %k: !heads, %v: !heads) -> !heads {
  %raw = stablehlo.dot_general %q, %k, batching_dims = [0, 2] x [0, 2],
      contracting_dims = [3] x [3] : (!heads, !heads) -> !scores
  %i = stablehlo.iota dim = 0 : tensor<5x5xi32>
  %j = stablehlo.iota dim = 1 : tensor<5x5xi32>
  %lower = stablehlo.compare GE, %i, %j, SIGNED : (tensor<5x5xi32>, tensor<5x5xi32>) -> tensor<5x5xi1>
  %visible = stablehlo.broadcast_in_dim %lower, dims = [2, 3] : (tensor<5x5xi1>) -> tensor<2x3x5x5xi1>
  %low = stablehlo.constant dense<-2.38197633E+38> : !scores
  %masked = stablehlo.select %visible, %raw, %low : tensor<2x3x5x5xi1>, !scores
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %max = stablehlo.reduce(%masked init: %lowest) applies stablehlo.maximum across dimensions = [3]
      : (!scores, tensor<f32>) -> tensor<2x3x5xf32>
  %floor = stablehlo.broadcast_in_dim %lowest, dims = [] : (tensor<f32>) -> tensor<2x3x5xf32>
  %most = stablehlo.maximum %floor, %max : tensor<2x3x5xf32>
  %shift = stablehlo.broadcast_in_dim %most, dims = [0, 1, 2] : (tensor<2x3x5xf32>) -> !scores
  %shifted = stablehlo.subtract %masked, %shift : !scores
  %powers = stablehlo.exponential %shifted : !scores
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%powers init: %zero) applies stablehlo.add across dimensions = [3]
      : (!scores, tensor<f32>) -> tensor<2x3x5xf32>
  %total = stablehlo.broadcast_in_dim %sum, dims = [0, 1, 2] : (tensor<2x3x5xf32>) -> !scores
  %weights = stablehlo.divide %powers, %total : !scores
  %mixed = stablehlo.dot_general %v, %weights, batching_dims = [0, 2] x [0, 1],
      contracting_dims = [1] x [3] : (!heads, !scores) -> tensor<2x3x8x5xf32>
  %result = stablehlo.transpose %mixed, dims = [0, 3, 1, 2] : (tensor<2x3x8x5xf32>) -> !heads
  return %result : !heads
}

func.func @half(%a: tensor<5x8xf16>, %b: tensor<8x7xf16>) -> tensor<5x7xf16> {
  %c = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
      : (tensor<5x8xf16>, tensor<8x7xf16>) -> tensor<5x7xf16>
  return %c : tensor<5x7xf16>
}

// The compiler's own attention.
func.func @fused(%q: tensor<2x?x8xf32>, %k: tensor<2x?x8xf32>, %mask: tensor<2x?x?xi1>)
    -> tensor<2x?x8xf32> {
  %scale = arith.constant 0.25 : f32
  %r = iree_linalg_ext.attention <indexing_maps = [
      affine_map<(b, l, e, d, s) -> (b, l, d)>, affine_map<(b, l, e, d, s) -> (b, s, d)>,
      affine_map<(b, l, e, d, s) -> (b, s, e)>, affine_map<(b, l, e, d, s) -> ()>,
      affine_map<(b, l, e, d, s) -> (b, l, s)>, affine_map<(b, l, e, d, s) -> (b, l, e)>]>
      ins(%q, %k, %k, %scale, %mask
          : tensor<2x?x8xf32>, tensor<2x?x8xf32>, tensor<2x?x8xf32>, f32, tensor<2x?x?xi1>)
      outs(%q : tensor<2x?x8xf32>) {
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  } -> tensor<2x?x8xf32>
  return %r : tensor<2x?x8xf32>
}

// A product that is added to a tensor, in a loop, and a maximum that drops a NaN as no clamp does.
func.func @loop(%x: tensor<?x9xf32>, %w: tensor<9x9xf32>) -> tensor<?x9xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0.0 : f32
  %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%h = %x) -> tensor<?x9xf32> {
    %y = linalg.matmul ins(%h, %w : tensor<?x9xf32>, tensor<9x9xf32>)
        outs(%x : tensor<?x9xf32>) -> tensor<?x9xf32>
    %z = linalg.generic {indexing_maps = [affine_map<(m, n) -> (m, n)>],
        iterator_types = ["parallel", "parallel"]} outs(%y : tensor<?x9xf32>) {
    ^bb0(%value: f32):
      %most = arith.maxnumf %value, %zero : f32
      linalg.yield %most : f32
    } -> tensor<?x9xf32>
    scf.yield %z : tensor<?x9xf32>
  }
  return %r : tensor<?x9xf32>
}
