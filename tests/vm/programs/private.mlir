// The function whose source map the compiler keeps has no export to give it a name.
vm.module @hidden {
  vm.export @outer
  vm.func @outer(%a: i32) -> i32 {
    %0 = vm.call @inner(%a) : (i32) -> i32
    vm.return %0 : i32
  }

  vm.func private @inner(%a: i32) -> i32 attributes {inlining_policy = #util.inline.never} {
    %seven = vm.const.i32 7
    %0 = vm.div.i32.s %seven, %a : i32 loc("inner.py":3:4)
    vm.return %0 : i32
  }
}
