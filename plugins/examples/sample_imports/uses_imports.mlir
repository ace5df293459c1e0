// A kernel that calls bit_reverse, from sample_imports.c, once in each workgroup.

stream.executable private @words {
  stream.executable.export public @reverse workgroups(%count: index) -> (index, index, index) {
    %one = arith.constant 1 : index
    stream.return %count, %one, %one : index, index, index
  }
  builtin.module {
    func.func private @bit_reverse(i32) -> i32

    func.func @reverse(%in: !stream.binding, %out: !stream.binding, %count: index) {
      %start = arith.constant 0 : index
      %source = stream.binding.subspan %in[%start] : !stream.binding -> memref<?xi32>{%count}
      %target = stream.binding.subspan %out[%start] : !stream.binding -> memref<?xi32>{%count}
      %i = stream.dispatch.workgroup.id[0] : index
      %word = memref.load %source[%i] : memref<?xi32>
      %reversed = func.call @bit_reverse(%word) : (i32) -> i32
      memref.store %reversed, %target[%i] : memref<?xi32>
      return
    }
  }
}

func.func @reverse_bits(%words: tensor<?xi32>) -> tensor<?xi32> {
  %axis = arith.constant 0 : index
  %count = tensor.dim %words, %axis : tensor<?xi32>
  %reversed = flow.dispatch @words::@reverse[%count](%words, %count)
      : (tensor<?xi32>{%count}, index) -> tensor<?xi32>{%count}
  return %reversed : tensor<?xi32>
}
