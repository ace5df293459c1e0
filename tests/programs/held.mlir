// State that no function stores to a global: a buffer, commands that captured it, and a list.
util.global private @buffer : !hal.buffer
util.global private @commands : !hal.command_buffer
util.global private @list : !util.list<i32>

util.initializer {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %any = arith.constant -1 : i64
  %zero = arith.constant 0 : i32
  %device = hal.devices.get %c0 : !hal.device
  %allocator = hal.device.allocator<%device : !hal.device> : !hal.allocator
  %type = hal.memory_type<"HostVisible|DeviceVisible"> : i32
  %usage = hal.buffer_usage<"Transfer"> : i32
  %buffer = hal.allocator.allocate<%allocator : !hal.allocator> affinity(%any) type(%type)
      usage(%usage) : !hal.buffer{%c8}
  hal.buffer.store<%buffer : !hal.buffer>[%c4] value(%zero : i32)
  util.global.store %buffer, @buffer : !hal.buffer

  %commands = hal.command_buffer.create device(%device : !hal.device) mode("None")
      categories(Transfer) affinity(%any) : !hal.command_buffer
  hal.command_buffer.copy_buffer<%commands : !hal.command_buffer>
      source(%buffer : !hal.buffer)[%c0] target(%buffer : !hal.buffer)[%c4] length(%c4)
      flags("None")
  hal.command_buffer.finalize<%commands : !hal.command_buffer>
  util.global.store %commands, @commands : !hal.command_buffer

  %list = util.list.create %c1 : !util.list<i32>
  util.list.resize %list, %c1 : !util.list<i32>
  util.global.store %list, @list : !util.list<i32>
  util.return
}

func.func @stage(%value: i32) {
  %c0 = arith.constant 0 : index
  %buffer = util.global.load @buffer : !hal.buffer
  hal.buffer.store<%buffer : !hal.buffer>[%c0] value(%value : i32)
  return
}

// Copies the staged number to where @committed reads it.
func.func @commit() {
  %c0 = arith.constant 0 : index
  %any = arith.constant -1 : i64
  %forever = arith.constant -1 : i32
  %none = util.null : !hal.fence
  %device = hal.devices.get %c0 : !hal.device
  %commands = util.global.load @commands : !hal.command_buffer
  %done = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
  hal.device.queue.execute<%device : !hal.device> affinity(%any) wait(%none) signal(%done)
      commands(%commands) flags("None")
  %status = hal.fence.await until([%done]) timeout_millis(%forever) flags("None") : i32
  util.status.check_ok %status, "the copy failed"
  return
}

func.func @committed() -> i32 {
  %c4 = arith.constant 4 : index
  %buffer = util.global.load @buffer : !hal.buffer
  %value = hal.buffer.load<%buffer : !hal.buffer>[%c4] : i32
  return %value : i32
}

// Gives the number that the list held before.
func.func @exchange(%value: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %list = util.global.load @list : !util.list<i32>
  %old = util.list.get %list[%c0] : !util.list<i32> -> i32
  util.list.set %list[%c0], %value : i32 -> !util.list<i32>
  return %old : i32
}
