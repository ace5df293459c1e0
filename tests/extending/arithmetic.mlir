// Arithmetic on which back ends and execution models have to agree.

func.func @twice(%x: tensor<2xf32>) -> tensor<2xf32> {
  %sum = arith.addf %x, %x : tensor<2xf32>
  return %sum : tensor<2xf32>
}

// Any x86-64 target with FMA4 or AVX-512 uses them for this.
func.func @fused(%x: tensor<64xf32>) -> tensor<64xf32> {
  %y = math.fma %x, %x, %x : tensor<64xf32>
  return %y : tensor<64xf32>
}

func.func @cut(%x: tensor<2xf32>, %y: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xi32>) {
  %rest = arith.remf %x, %y : tensor<2xf32>
  %whole = arith.fptosi %x : tensor<2xf32> to tensor<2xi32>
  return %rest, %whole : tensor<2xf32>, tensor<2xi32>
}

func.func @cut_scalar(%x: f32, %y: f32) -> (f32, i32, i32, f32) {
  %rest = arith.remf %x, %y : f32
  %whole = arith.fptosi %x : f32 to i32
  %unsigned = arith.fptoui %x : f32 to i32
  %rounded = math.round %x : f32
  return %rest, %whole, %unsigned, %rounded : f32, i32, i32, f32
}
