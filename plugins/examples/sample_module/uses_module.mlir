// Imports each function of sample_module.c.

// "sync" matters only with --iree-execution-model=async-external, which would add fences to all.
util.func private @sample.ticket() -> i64 attributes {iree.abi.model = "sync"}
util.func private @sample.mean.create() -> !sample.mean attributes {iree.abi.model = "sync"}
util.func private @sample.mean.add(!sample.mean, tensor<?xf32>) attributes {iree.abi.model = "sync"}
util.func private @sample.mean.print(!sample.mean, !util.buffer) attributes {iree.abi.model = "sync"}
// The compiler adds the two fences, though not to a func.func. With no side effects, the program
// need not wait after the call.
util.func private @sample.sort(tensor<?xf32>) -> tensor<?xf32>
    attributes {iree.abi.model = "coarse-fences", nosideeffects}

util.func public @tickets() -> (i64, i64) {
  %first = util.call @sample.ticket() : () -> i64
  %second = util.call @sample.ticket() : () -> i64
  util.return %first, %second : i64, i64
}

util.func public @average(%a: tensor<?xf32>, %b: tensor<?xf32>) {
  %mean = util.call @sample.mean.create() : () -> !sample.mean
  util.call @sample.mean.add(%mean, %a) : (!sample.mean, tensor<?xf32>) -> ()
  util.call @sample.mean.add(%mean, %b) : (!sample.mean, tensor<?xf32>) -> ()
  %label = util.buffer.constant : !util.buffer = "mean of both"
  util.call @sample.mean.print(%mean, %label) : (!sample.mean, !util.buffer) -> ()
  util.return
}

// A kernel, then the module, then another kernel.
util.func public @sorted_distances(%x: tensor<?xf32>) -> tensor<?xf32> {
  %squares = arith.mulf %x, %x : tensor<?xf32>
  %sorted = util.call @sample.sort(%squares) : (tensor<?xf32>) -> tensor<?xf32>
  %distances = math.sqrt %sorted : tensor<?xf32>
  util.return %distances : tensor<?xf32>
}
