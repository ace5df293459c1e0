// An output of odd width makes the compiler size a workgroup along an axis that the kernel ignores,
// as in the last convolutions of ResNet-18.

// The sums are made in the result.
func.func @odd(%x: tensor<1x2x9x9xf32>, %w: tensor<64x2x3x3xf32>) -> tensor<1x64x7x7xf32> {
  %zero = arith.constant dense<0.0> : tensor<1x64x7x7xf32>
  %y = linalg.conv_2d_nchw_fchw ins(%x, %w : tensor<1x2x9x9xf32>, tensor<64x2x3x3xf32>)
       outs(%zero : tensor<1x64x7x7xf32>) -> tensor<1x64x7x7xf32>
  return %y : tensor<1x64x7x7xf32>
}

// The sums are made in workgroup memory.
func.func @odd_squared(%x: tensor<1x2x9x9xf32>, %w: tensor<64x2x3x3xf32>) -> tensor<1x64x7x7xf32> {
  %zero = arith.constant dense<0.0> : tensor<1x64x7x7xf32>
  %y = linalg.conv_2d_nchw_fchw ins(%x, %w : tensor<1x2x9x9xf32>, tensor<64x2x3x3xf32>)
       outs(%zero : tensor<1x64x7x7xf32>) -> tensor<1x64x7x7xf32>
  %square = arith.mulf %y, %y : tensor<1x64x7x7xf32>
  return %square : tensor<1x64x7x7xf32>
}

// The kernel uses one axis of its workgroup, and ignores another.
func.func @even_height(%x: tensor<1x2x6x9xf32>, %w: tensor<64x2x3x3xf32>) -> tensor<1x64x4x7xf32> {
  %zero = arith.constant dense<0.0> : tensor<1x64x4x7xf32>
  %y = linalg.conv_2d_nchw_fchw ins(%x, %w : tensor<1x2x6x9xf32>, tensor<64x2x3x3xf32>)
       outs(%zero : tensor<1x64x4x7xf32>) -> tensor<1x64x4x7xf32>
  return %y : tensor<1x64x4x7xf32>
}

// The sums are added to what is there, so that repeated work shows in the result even on a device
// that runs one subgroup after another.
func.func @odd_onto(%x: tensor<1x2x9x9xf32>, %w: tensor<64x2x3x3xf32>, %start: tensor<1x64x7x7xf32>)
    -> tensor<1x64x7x7xf32> {
  %y = linalg.conv_2d_nchw_fchw ins(%x, %w : tensor<1x2x9x9xf32>, tensor<64x2x3x3xf32>)
       outs(%start : tensor<1x64x7x7xf32>) -> tensor<1x64x7x7xf32>
  return %y : tensor<1x64x7x7xf32>
}
