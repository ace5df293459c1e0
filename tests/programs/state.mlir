// State that is replaced, state that is changed in place, and a number beside them.
util.global private mutable @total = dense<0.0> : tensor<4xf32>
util.global private mutable @count = 0 : i32

func.func @add(%x: tensor<4xf32>) -> tensor<4xf32> {
  %total = util.global.load @total : tensor<4xf32>
  %sum = arith.addf %total, %x : tensor<4xf32>
  util.global.store %sum, @total : tensor<4xf32>
  %count = util.global.load @count : i32
  %one = arith.constant 1 : i32
  %more = arith.addi %count, %one : i32
  util.global.store %more, @count : i32
  return %sum : tensor<4xf32>
}

func.func @additions() -> i32 {
  %count = util.global.load @count : i32
  return %count : i32
}

func.func @put(%x: tensor<2xf32>) {
  %total = util.global.load @total : tensor<4xf32>
  %y = tensor.insert_slice %x into %total[0] [2] [1] : tensor<2xf32> into tensor<4xf32>
  util.global.store %y, @total : tensor<4xf32>
  return
}

func.func @set(%x: tensor<4xf32>) {
  util.global.store %x, @total : tensor<4xf32>
  return
}

// A dispatch of its own, so the callers need room for all of its result.
func.func private @twice(%x: tensor<?xf32>) -> tensor<?xf32> {
  %axis = arith.constant 0 : index
  %length = tensor.dim %x, %axis : tensor<?xf32>
  %y = flow.dispatch.region -> (tensor<?xf32>{%length}) {
    %room = tensor.empty(%length) : tensor<?xf32>
    %sum = linalg.elementwise <add> ins(%x, %x : tensor<?xf32>, tensor<?xf32>)
                                    outs(%room : tensor<?xf32>) -> tensor<?xf32>
    flow.return %sum : tensor<?xf32>
  }
  return %y : tensor<?xf32>
}

func.func @replace(%x: tensor<?xf32>) {
  %held = func.call @twice(%x) : (tensor<?xf32>) -> tensor<?xf32>
  %part = tensor.extract_slice %held[0] [4] [1] : tensor<?xf32> to tensor<4xf32>
  %total = util.global.load @total : tensor<4xf32>
  %sum = arith.addf %total, %part : tensor<4xf32>
  util.global.store %sum, @total : tensor<4xf32>
  return
}

func.func @patch(%x: tensor<?xf32>) {
  %held = func.call @twice(%x) : (tensor<?xf32>) -> tensor<?xf32>
  %part = tensor.extract_slice %held[0] [2] [1] : tensor<?xf32> to tensor<2xf32>
  %total = util.global.load @total : tensor<4xf32>
  %z = tensor.insert_slice %part into %total[0] [2] [1] : tensor<2xf32> into tensor<4xf32>
  util.global.store %z, @total : tensor<4xf32>
  return
}

func.func @get() -> tensor<4xf32> {
  %total = util.global.load @total : tensor<4xf32>
  return %total : tensor<4xf32>
}
