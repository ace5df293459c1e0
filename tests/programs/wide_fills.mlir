// Fills 32 bytes with two patterns of 8 bytes, one in a command buffer and one on the queue. The
// hal module takes such patterns, but the compiler's hal dialect cannot express them.
!buffer = !vm.ref<!hal.buffer>
!commands = !vm.ref<!hal.command_buffer>
!device = !vm.ref<!hal.device>
!fence = !vm.ref<!hal.fence>
!view = !vm.ref<!hal.buffer_view>

vm.module @wide_fills {
  vm.import private @hal.buffer_view.buffer(!view) -> !buffer attributes {minimum_version = 7 : i32}
  vm.import private @hal.devices.get(i32) -> !device
  vm.import private @hal.command_buffer.create(!device, i32, i32, i64, i32) -> !commands
  vm.import private @hal.command_buffer.fill_buffer(!commands, !buffer, i64, i64, i32, i64, i32, i64)
  vm.import private @hal.command_buffer.finalize(!commands)
  vm.import private @hal.device.queue.execute(!device, i64, !fence, !fence, !commands, i64)
  vm.import private @hal.device.queue.fill(!device, i64, !fence, !fence, !buffer, i64, i64, i64, i32,
                                           i64)
  vm.import private @hal.fence.create(!device, i64) -> !fence
  vm.import private @hal.fence.await(%timeout : i32, %flags : i64, %fences : !fence ...) -> i32

  vm.export @fill
  vm.func @fill(%view : !view) -> !view {
    %zero = vm.const.i32 0
    %one_shot = vm.const.i32 1
    %width = vm.const.i32 8
    %forever = vm.const.i32 -1
    %c0 = vm.const.i64 0
    %c16 = vm.const.i64 16
    %first = vm.const.i64 0x0000000200000001
    %second = vm.const.i64 0x0000000400000003
    %none = vm.const.ref.zero : !fence
    %buffer = vm.call @hal.buffer_view.buffer(%view) : (!view) -> !buffer
    %device = vm.call @hal.devices.get(%zero) : (i32) -> !device

    %commands = vm.call @hal.command_buffer.create(%device, %one_shot, %zero, %c0, %zero)
        : (!device, i32, i32, i64, i32) -> !commands
    vm.call @hal.command_buffer.fill_buffer(%commands, %buffer, %c0, %c16, %zero, %first, %width, %c0)
        : (!commands, !buffer, i64, i64, i32, i64, i32, i64) -> ()
    vm.call @hal.command_buffer.finalize(%commands) : (!commands) -> ()

    %executed = vm.call @hal.fence.create(%device, %c0) : (!device, i64) -> !fence
    %filled = vm.call @hal.fence.create(%device, %c0) : (!device, i64) -> !fence
    vm.call @hal.device.queue.execute(%device, %c0, %none, %executed, %commands, %c0)
        : (!device, i64, !fence, !fence, !commands, i64) -> ()
    vm.call @hal.device.queue.fill(%device, %c0, %executed, %filled, %buffer, %c16, %c16, %second,
                                   %width, %c0)
        : (!device, i64, !fence, !fence, !buffer, i64, i64, i64, i32, i64) -> ()
    %status = vm.call.variadic @hal.fence.await(%forever, %c0, [%filled])
        : (i32, i64, !fence ...) -> i32
    vm.return %view : !view
  }
}
