vm.module @bad_end {
  vm.export @main
  vm.func @main() {
    vm.return
  }

  vm.export @__deinit
  vm.func @__deinit() {
    %aborted = vm.const.i32 10
    vm.fail %aborted, "it would not stop"
  }
}
