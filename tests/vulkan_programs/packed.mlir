// For the default target, which has no i8. At this size each kernel loads its bytes four to a word.
!i8 = tensor<32x32xi8>
!i32 = tensor<32x32xi32>

func.func @plain(%a: !i8, %b: !i8) -> !i32 {
  %zero = arith.constant dense<0> : !i32
  %y = linalg.matmul ins(%a, %b : !i8, !i8) outs(%zero : !i32) -> !i32
  return %y : !i32
}

// Alone in a file, it compiles to the same bytes as @plain.
func.func @undeclared(%a: !i8, %b: !i8) -> !i32 {
  %zero = arith.constant dense<0> : !i32
  %y = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}
       ins(%a, %b : !i8, !i8) outs(%zero : !i32) -> !i32
  return %y : !i32
}

func.func @declared(%a: tensor<16x16xi8> {iree.abi.encoding = tensor<16x16xui8>},
                    %b: tensor<16x16xi8> {iree.abi.encoding = tensor<16x16xui8>})
    -> tensor<16x16xi32> {
  %zero = arith.constant dense<0> : tensor<16x16xi32>
  %y = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}
       ins(%a, %b : tensor<16x16xi8>, tensor<16x16xi8>) outs(%zero : tensor<16x16xi32>)
       -> tensor<16x16xi32>
  return %y : tensor<16x16xi32>
}

// The name of this kernel has no i8.
func.func @signed_bias(%a: !i32, %bias: !i8 {iree.abi.encoding = tensor<32x32xsi8>}) -> !i32 {
  %zero = arith.constant dense<0> : !i32
  %product = linalg.matmul ins(%a, %a : !i32, !i32) outs(%zero : !i32) -> !i32
  %wide = arith.extsi %bias : !i8 to !i32
  %y = arith.addi %product, %wide : !i32
  return %y : !i32
}

func.func @undeclared_bias(%a: !i32, %bias: !i8) -> !i32 {
  %zero = arith.constant dense<0> : !i32
  %product = linalg.matmul ins(%a, %a : !i32, !i32) outs(%zero : !i32) -> !i32
  %wide = arith.extsi %bias : !i8 to !i32
  %y = arith.subi %product, %wide : !i32
  return %y : !i32
}

// The operands are signed and the bias is not.
func.func @unsigned_bias(%a: !i8, %b: !i8, %bias: !i8) -> !i32 {
  %zero = arith.constant dense<0> : !i32
  %product = linalg.matmul ins(%a, %b : !i8, !i8) outs(%zero : !i32) -> !i32
  %wide = arith.extui %bias : !i8 to !i32
  %y = arith.addi %product, %wide : !i32
  return %y : !i32
}

// At this size the compiler packs one operand, and addresses the other as if it had 32 bits.
func.func @half_packed(%a: tensor<32x4xi8>, %b: tensor<4x32xi8>) -> !i32 {
  %zero = arith.constant dense<0> : !i32
  %y = linalg.matmul ins(%a, %b : tensor<32x4xi8>, tensor<4x32xi8>) outs(%zero : !i32) -> !i32
  return %y : !i32
}
