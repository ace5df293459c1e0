// Reads both halves of `whole`, and the second half of `shared`, at start-up. It has only f32.
util.global private @first : tensor<4xf32>
util.global private @second : tensor<4xf32>
util.global private @own : tensor<4xf32>

util.initializer {
  %whole = util.buffer.constant : !util.buffer = "whole"
  %shared = util.buffer.constant : !util.buffer = "shared"
  %c0 = arith.constant 0 : i64
  %c16 = arith.constant 16 : i64
  %0 = flow.parameter.load %whole[%c0] : tensor<4xf32>
  %1 = flow.parameter.load %whole[%c16] : tensor<4xf32>
  %2 = flow.parameter.load %shared[%c16] : tensor<4xf32>
  util.global.store %0, @first : tensor<4xf32>
  util.global.store %1, @second : tensor<4xf32>
  util.global.store %2, @own : tensor<4xf32>
  util.return
}

func.func @sum() -> tensor<4xf32> {
  %first = util.global.load @first : tensor<4xf32>
  %second = util.global.load @second : tensor<4xf32>
  %own = util.global.load @own : tensor<4xf32>
  %0 = arith.addf %first, %second : tensor<4xf32>
  %1 = arith.addf %0, %own : tensor<4xf32>
  return %1 : tensor<4xf32>
}

func.func @late() -> tensor<4xf32> {
  %key = util.buffer.constant : !util.buffer = "late"
  %c0 = arith.constant 0 : i64
  %0 = flow.parameter.load %key[%c0] : tensor<4xf32>
  return %0 : tensor<4xf32>
}
