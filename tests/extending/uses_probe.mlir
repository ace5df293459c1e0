// Calls probe_module.cpp with what only a program can pass. It needs no device.

vm.module public @uses_probe {
  vm.import private @probe.greet(%name: !vm.buffer) -> !vm.buffer
      attributes {minimum_version = 3 : i32}
  vm.import private @probe.as_tensor(%bytes: !vm.buffer) -> !vm.ref<!hal.buffer_view>
  vm.import private @probe.overwrite(%bytes: !vm.buffer)
  vm.import private @probe.broken_fence() -> !vm.ref<!hal.fence>
  vm.import private @probe.await(%fence: !vm.ref<!hal.fence>)
  vm.import private @probe.is_token(%token: !vm.buffer) -> i32

  vm.rodata private @name "you"

  vm.export @greeting
  vm.func @greeting() -> !vm.ref<!hal.buffer_view> {
    %name = vm.const.ref.rodata @name : !vm.buffer
    %text = vm.call @probe.greet(%name) : (!vm.buffer) -> !vm.buffer
    %tensor = vm.call @probe.as_tensor(%text) : (!vm.buffer) -> !vm.ref<!hal.buffer_view>
    vm.return %tensor : !vm.ref<!hal.buffer_view>
  }

  vm.export @write_to_a_constant
  vm.func @write_to_a_constant() {
    %name = vm.const.ref.rodata @name : !vm.buffer
    vm.call @probe.overwrite(%name) : (!vm.buffer) -> ()
    vm.return
  }

  vm.export @await_a_broken_fence
  vm.func @await_a_broken_fence() {
    %fence = vm.call @probe.broken_fence() : () -> !vm.ref<!hal.fence>
    vm.call @probe.await(%fence) : (!vm.ref<!hal.fence>) -> ()
    vm.return
  }

  vm.export @pass_another_type
  vm.func @pass_another_type() -> i32 {
    %name = vm.const.ref.rodata @name : !vm.buffer
    %answer = vm.call @probe.is_token(%name) : (!vm.buffer) -> i32
    vm.return %answer : i32
  }
}
