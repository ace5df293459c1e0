// What StableHLO has no operation for.

func.func private @everyone() -> !hal.channel {
  %any = arith.constant -1 : i64
  %default = arith.constant -1 : i32
  %none = util.null : !util.buffer
  %device = stream.context.resolve : !hal.device
  %channel = hal.channel.create device(%device : !hal.device) affinity(%any) flags(None) id(%none)
      group(%none) rank(%default) count(%default) : !hal.channel
  return %channel : !hal.channel
}

func.func @count_with_color(%color: i32) -> i32 {
  %key = arith.constant 0 : i32
  %channel = call @everyone() : () -> !hal.channel
  %part = hal.channel.split<%channel : !hal.channel> color(%color) key(%key) flags(None) : !hal.channel
  %rank, %count = hal.channel.rank_and_count<%part : !hal.channel> : i32, i32
  return %count : i32
}

// The color is the rank times the round, so it starts as a constant and stays 0 on rank 0.
func.func @sum_of_counts(%rounds: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %channel = call @everyone() : () -> !hal.channel
  %rank, %all = hal.channel.rank_and_count<%channel : !hal.channel> : i32, i32
  %total = scf.for %round = %zero to %rounds step %one iter_args(%sum = %zero) -> i32 : i32 {
    %color = arith.muli %rank, %round : i32
    %part = hal.channel.split<%channel : !hal.channel> color(%color) key(%zero) flags(None) : !hal.channel
    %place, %count = hal.channel.rank_and_count<%part : !hal.channel> : i32, i32
    %next = arith.addi %sum, %count : i32
    scf.yield %next : i32
  }
  return %total : i32
}

// Rank 0 gets the maximum of four bytes, in place. No tensor's type tells their sign.
func.func @largest_on_rank_0(%view: !hal.buffer_view) -> !hal.buffer_view {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %any = arith.constant -1 : i64
  %target = arith.constant 0 : i32
  %forever = arith.constant -1 : i32
  %none = util.null : !hal.fence
  %device = stream.context.resolve : !hal.device
  %channel = call @everyone() : () -> !hal.channel
  %buffer = hal.buffer_view.buffer<%view : !hal.buffer_view> : !hal.buffer
  %list = hal.command_buffer.create device(%device : !hal.device) mode(OneShot)
      categories(Dispatch) affinity(%any) : !hal.command_buffer
  hal.command_buffer.collective<%list : !hal.command_buffer> channel(%channel : !hal.channel)
      op(<reduce with maximum : ui8>) param(%target : i32) send(%buffer : !hal.buffer)[%c0, %c4]
      recv(%buffer : !hal.buffer)[%c0, %c4] count(%c4)
  hal.command_buffer.finalize<%list : !hal.command_buffer>
  %done = hal.fence.create device(%device : !hal.device) flags(None) : !hal.fence
  hal.device.queue.execute<%device : !hal.device> affinity(%any) wait(%none) signal(%done)
      commands(%list) flags(None)
  %status = hal.fence.await until([%done]) timeout_millis(%forever) flags(None) : i32
  util.status.check_ok %status, "the reduce failed"
  return %view : !hal.buffer_view
}
