// The program that the scripted compile step gives for every model, and tries.

func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %twice = arith.addf %x, %x : tensor<?xf32>
  return %twice : tensor<?xf32>
}

func.func @echo(%a: tensor<2xbf16>, %b: tensor<?x0xi1>, %c: tensor<i64>, %n: i64, %r: f32)
    -> (tensor<2xbf16>, tensor<?x0xi1>, tensor<i64>, i64, f32) {
  return %a, %b, %c, %n, %r : tensor<2xbf16>, tensor<?x0xi1>, tensor<i64>, i64, f32
}

// It never ends for an odd number.
func.func @spin(%start: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %two = arith.constant 2 : i32
  cf.br ^step(%start : i32)
^step(%n: i32):
  %next = arith.subi %n, %two : i32
  %done = arith.cmpi eq, %next, %zero : i32
  cf.cond_br %done, ^end, ^step(%next : i32)
^end:
  return %next : i32
}
