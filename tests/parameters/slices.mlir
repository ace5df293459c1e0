// Reads and writes parts of the parameter p, as the call goes. The offsets and lengths are
// constants, because the compiler fails on any others.
func.func @whole() -> tensor<20000xi8> {
  %key = util.buffer.constant : !util.buffer = "p"
  %offset = arith.constant 0 : i64
  %bytes = flow.parameter.load %key[%offset] : tensor<20000xi8>
  return %bytes : tensor<20000xi8>
}

func.func @parts() -> (tensor<3xi8>, tensor<9001xi8>, tensor<64xi8>) {
  %key = util.buffer.constant : !util.buffer = "p"
  %c5 = arith.constant 5 : i64
  %c19 = arith.constant 19 : i64
  %c128 = arith.constant 128 : i64
  %0 = flow.parameter.load %key[%c5] : tensor<3xi8>
  %1 = flow.parameter.load %key[%c19] : tensor<9001xi8>
  %2 = flow.parameter.load %key[%c128] : tensor<64xi8>
  return %0, %1, %2 : tensor<3xi8>, tensor<9001xi8>, tensor<64xi8>
}

func.func @large() -> tensor<1xi8> {
  %key = util.buffer.constant : !util.buffer = "p"
  %offset = arith.constant 0 : i64
  %bytes = flow.parameter.load %key[%offset] : tensor<268435456xi8>
  %all = util.optimization_barrier %bytes : tensor<268435456xi8>
  %last = tensor.extract_slice %all[268435455] [1] [1] : tensor<268435456xi8> to tensor<1xi8>
  return %last : tensor<1xi8>
}

func.func @write(%bytes: tensor<5xi8>) -> tensor<5xi8> {
  %key = util.buffer.constant : !util.buffer = "p"
  %offset = arith.constant 3 : i64
  %written = flow.parameter.write %bytes -> %key[%offset] : tensor<5xi8>
  return %written : tensor<5xi8>
}
