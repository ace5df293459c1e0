// Doubles on the device a, squares on b, and comes back.
module attributes {stream.topology = #hal.device.topology<links = [
  (@a -> @b = {transparent_access = true}), (@b -> @a = {transparent_access = true})
]>} {
  func.func @main(%x: tensor<4xf32> {iree.abi.affinity = #hal.device.promise<@a>})
      -> (tensor<4xf32> {iree.abi.affinity = #hal.device.promise<@a>}) {
    %doubled = arith.addf %x, %x : tensor<4xf32>
    %there = flow.tensor.transfer %doubled : tensor<4xf32> to #hal.device.promise<@b>
    %squared = arith.mulf %there, %there : tensor<4xf32>
    %back = flow.tensor.transfer %squared : tensor<4xf32> to #hal.device.promise<@a>
    return %back : tensor<4xf32>
  }
}
