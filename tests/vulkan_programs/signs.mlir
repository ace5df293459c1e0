// For a target without dot products, the compiler reads all these operands as unsigned.
!i8 = tensor<16x16xi8>
!i16 = tensor<16x16xi16>
!i32 = tensor<16x16xi32>

func.func @signed_bytes(%a: !i8, %b: !i8) -> !i32 {
  %zero = arith.constant dense<0> : !i32
  %y = linalg.matmul ins(%a, %b : !i8, !i8) outs(%zero : !i32) -> !i32
  return %y : !i32
}

func.func @signed_shorts(%a: !i16 {iree.abi.encoding = tensor<16x16xsi16>},
                         %b: !i16 {iree.abi.encoding = tensor<16x16xsi16>}) -> !i32 {
  %zero = arith.constant dense<0> : !i32
  %y = linalg.matmul ins(%a, %b : !i16, !i16) outs(%zero : !i32) -> !i32
  return %y : !i32
}

func.func @unsigned_bytes(%a: !i8 {iree.abi.encoding = tensor<16x16xui8>},
                          %b: !i8 {iree.abi.encoding = tensor<16x16xui8>}) -> !i32 {
  %zero = arith.constant dense<0> : !i32
  %y = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}
       ins(%a, %b : !i8, !i8) outs(%zero : !i32) -> !i32
  return %y : !i32
}

// Its kernel is the same as it would be with arith.extsi for both operands.
func.func @mixed(%a: !i8, %b: !i8) -> !i32 {
  %zero = arith.constant dense<0> : !i32
  %y = linalg.generic {
      indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                       affine_map<(i, j, k) -> (i, j)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b : !i8, !i8) outs(%zero : !i32) {
  ^bb0(%left: i8, %right: i8, %sum: i32):
    %unsigned = arith.extui %left : i8 to i32
    %signed = arith.extsi %right : i8 to i32
    %product = arith.muli %unsigned, %signed : i32
    %next = arith.addi %sum, %product : i32
    linalg.yield %next : i32
  } -> !i32
  return %y : !i32
}

// This is what the refusal of @mixed advises.
func.func @mixed_and_widened(%a: !i8, %b: !i8) -> !i32 {
  %unsigned = arith.extui %a : !i8 to !i32
  %signed = arith.extsi %b : !i8 to !i32
  %left, %right = util.optimization_barrier %unsigned, %signed : !i32, !i32
  %zero = arith.constant dense<0> : !i32
  %y = linalg.matmul ins(%left, %right : !i32, !i32) outs(%zero : !i32) -> !i32
  return %y : !i32
}

// Its kernel is the same as it would be without the attribute.
func.func @undeclared_shorts(%a: !i16, %b: !i16) -> !i32 {
  %zero = arith.constant dense<0> : !i32
  %y = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}
       ins(%a, %b : !i16, !i16) outs(%zero : !i32) -> !i32
  return %y : !i32
}

// As a quantised model does, it takes unsigned arguments and multiplies signed operands.
func.func @centred_shorts(%a: tensor<16x32xi16> {iree.abi.encoding = tensor<16x32xui16>},
                          %b: tensor<32x16xi16> {iree.abi.encoding = tensor<32x16xui16>}) -> !i32 {
  %wide = arith.constant dense<32768> : tensor<16x32xi16>
  %tall = arith.constant dense<32768> : tensor<32x16xi16>
  %left = arith.subi %a, %wide : tensor<16x32xi16>
  %right = arith.subi %b, %tall : tensor<32x16xi16>
  %zero = arith.constant dense<0> : !i32
  %y = linalg.matmul ins(%left, %right : tensor<16x32xi16>, tensor<32x16xi16>) outs(%zero : !i32)
       -> !i32
  return %y : !i32
}
