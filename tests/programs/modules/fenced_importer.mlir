// The library works while this module goes on, and a fence orders the product after it.
func.func private @library.twice(tensor<4xf32>) -> tensor<4xf32>
    attributes {iree.abi.model = "coarse-fences", nosideeffects}

func.func @main(%a: tensor<4xf32>) -> tensor<4xf32> {
  %squared = arith.mulf %a, %a : tensor<4xf32>
  %doubled = call @library.twice(%squared) : (tensor<4xf32>) -> tensor<4xf32>
  %product = arith.mulf %doubled, %a : tensor<4xf32>
  return %product : tensor<4xf32>
}
