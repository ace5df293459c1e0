// The compiler sorts in the input's own buffer.
func.func @sort(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = iree_linalg_ext.sort dimension(0) ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    %less = arith.cmpf olt, %a, %b : f32
    iree_linalg_ext.yield %less : i1
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// The default target lacks f16. By address, nothing else would stop this kernel at its buffers' ends.
func.func @half_slice(%x: tensor<8x64xf16>) -> tensor<8x32xf16> {
  %y = tensor.extract_slice %x[0, 0] [8, 32] [1, 1] : tensor<8x64xf16> to tensor<8x32xf16>
  return %y : tensor<8x32xf16>
}

// Its length reaches the kernel as a constant, after the table's address.
func.func @twice(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.addf %x, %x : tensor<?xf32>
  return %y : tensor<?xf32>
}
