// With microkernels, each of these operations becomes a call of one.

!f32 = tensor<3x4xf32>
!i32 = tensor<3x4xi32>

func.func @reals(%a: tensor<3x4xf32>, %b: tensor<3x4xf32>) -> (
    !f32, !f32, !f32, !f32, !f32,
    !f32, !f32, !f32, !f32, !f32,
    !f32) {
  %0 = arith.addf %a, %b : !f32
  %1 = arith.subf %a, %b : !f32
  %2 = arith.mulf %a, %b : !f32
  %3 = arith.divf %a, %b : !f32
  %4 = arith.negf %a : !f32
  %5 = math.absf %a : !f32
  %6 = math.ceil %a : !f32
  %7 = math.floor %a : !f32
  %8 = math.exp %a : !f32
  %9 = math.log %b : !f32
  %10 = math.rsqrt %b : !f32
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10
      : !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32
}

func.func @integers(%a: tensor<3x4xi32>, %b: tensor<3x4xi32>) -> (
    !i32, !i32, !i32, !i32, !i32,
    !i32, !i32, !i32, !i32, !i32,
    !i32, !i32) {
  %0 = arith.addi %a, %b : !i32
  %1 = arith.subi %a, %b : !i32
  %2 = arith.muli %a, %b : !i32
  %3 = arith.divsi %a, %b : !i32
  %4 = arith.divui %a, %b : !i32
  %5 = arith.andi %a, %b : !i32
  %6 = arith.ori %a, %b : !i32
  %7 = arith.xori %a, %b : !i32
  %8 = arith.shli %a, %b : !i32
  %9 = arith.shrsi %a, %b : !i32
  %10 = arith.shrui %a, %b : !i32
  %11 = math.ctlz %a : !i32
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11
      : !i32, !i32, !i32, !i32, !i32, !i32, !i32, !i32, !i32, !i32, !i32, !i32
}

func.func @matmul_i8(%a: tensor<?x?xi8>, %b: tensor<?x?xi8>, %c: tensor<?x?xi32>)
    -> tensor<?x?xi32> {
  %product = linalg.matmul ins(%a, %b : tensor<?x?xi8>, tensor<?x?xi8>)
                           outs(%c : tensor<?x?xi32>) -> tensor<?x?xi32>
  return %product : tensor<?x?xi32>
}
