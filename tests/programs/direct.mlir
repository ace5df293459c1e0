// Calls the functions of the hal module that compiled models seldom use.

func.func @describe(%view: !hal.buffer_view) -> (index, i32, i32, index, index) {
  %rank = hal.buffer_view.rank<%view : !hal.buffer_view> : index
  %element = hal.buffer_view.element_type<%view : !hal.buffer_view> : i32
  %encoding = hal.buffer_view.encoding_type<%view : !hal.buffer_view> : i32
  %extent = hal.buffer_view.dim<%view : !hal.buffer_view>[1] : index
  %buffer = hal.buffer_view.buffer<%view : !hal.buffer_view> : !hal.buffer
  %length = hal.buffer.length<%buffer : !hal.buffer> : index
  return %rank, %element, %encoding, %extent, %length : index, i32, i32, index, index
}

func.func @poke(%view: !hal.buffer_view, %offset: index, %value: i16) -> (!hal.buffer_view, i32) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %buffer = hal.buffer_view.buffer<%view : !hal.buffer_view> : !hal.buffer
  %part = hal.buffer.subspan<%buffer : !hal.buffer>[%c4, %c4] : !hal.buffer
  hal.buffer.store<%part : !hal.buffer>[%offset] value(%value : i16)
  %word = hal.buffer.load<%part : !hal.buffer>[%c0] : i32
  return %view, %word : !hal.buffer_view, i32
}

func.func @same(%view: !hal.buffer_view) -> !hal.buffer_view {
  return %view : !hal.buffer_view
}

func.func @owners(%buffer: !hal.buffer) -> (i1, i1, i1, i1) {
  %alone = hal.buffer.allocation.is_terminal<%buffer : !hal.buffer> : i1
  hal.buffer.allocation.preserve<%buffer : !hal.buffer>
  %shared = hal.buffer.allocation.is_terminal<%buffer : !hal.buffer> : i1
  %first = hal.buffer.allocation.discard<%buffer : !hal.buffer> : i1
  %last = hal.buffer.allocation.discard<%buffer : !hal.buffer> : i1
  return %alone, %shared, %first, %last : i1, i1, i1, i1
}

func.func @fences() -> (i32, i32, i32, i32) {
  %c0 = arith.constant 0 : index
  %no_time = arith.constant 0 : i32
  %device = hal.devices.get %c0 : !hal.device
  %fence = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
  %pending = hal.fence.query<%fence : !hal.fence> : i32
  %late = hal.fence.await until([%fence]) timeout_millis(%no_time) flags("None") : i32
  hal.fence.signal<%fence : !hal.fence>
  %reached = hal.fence.query<%fence : !hal.fence> : i32
  %in_time = hal.fence.await until([%fence]) timeout_millis(%no_time) flags("None") : i32
  return %pending, %late, %reached, %in_time : i32, i32, i32, i32
}

func.func @failed_fence(%code: i32, %timeout: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %device = hal.devices.get %c0 : !hal.device
  %fence = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
  hal.fence.fail<%fence : !hal.fence> status(%code)
  %status = hal.fence.await until([%fence]) timeout_millis(%timeout) flags("None") : i32
  return %status : i32
}

// On 16 bytes: a recorded fill and update, then an update and a copy on the queue.
func.func @transfers(%view: !hal.buffer_view) -> !hal.buffer_view {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %c12 = arith.constant 12 : index
  %any = arith.constant -1 : i64
  %forever = arith.constant -1 : i32
  %pattern = arith.constant 258 : i16
  %none = util.null : !hal.fence
  %bytes = util.buffer.constant : !util.buffer = dense<[11, 12, 13, 14, 15]> : tensor<5xi8>
  %device = hal.devices.get %c0 : !hal.device
  %buffer = hal.buffer_view.buffer<%view : !hal.buffer_view> : !hal.buffer

  %list = hal.command_buffer.create device(%device : !hal.device) mode(OneShot)
      categories(Transfer) affinity(%any) : !hal.command_buffer
  hal.command_buffer.begin_debug_group<%list : !hal.command_buffer> label("transfers")
  hal.command_buffer.fill_buffer<%list : !hal.command_buffer>
      target(%buffer : !hal.buffer)[%c0, %c4] pattern(%pattern : i16) flags("None")
  hal.command_buffer.update_buffer<%list : !hal.command_buffer> source(%bytes : !util.buffer{%c4})[%c0]
      target(%buffer : !hal.buffer)[%c4] length(%c4) flags("None")
  hal.command_buffer.end_debug_group<%list : !hal.command_buffer>
  hal.command_buffer.finalize<%list : !hal.command_buffer>

  %executed = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
  %updated = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
  %copied = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
  hal.device.queue.execute<%device : !hal.device> affinity(%any) wait(%none) signal(%executed)
      commands(%list) flags("None")
  hal.device.queue.update<%device : !hal.device> affinity(%any) wait(%executed) signal(%updated)
      source(%bytes : !util.buffer)[%c1] target(%buffer : !hal.buffer)[%c8] length(%c4) flags("None")
  hal.device.queue.copy<%device : !hal.device> affinity(%any) wait(%updated) signal(%copied)
      source(%buffer : !hal.buffer)[%c0] target(%buffer : !hal.buffer)[%c12] length(%c4) flags("None")
  hal.device.queue.flush<%device : !hal.device> affinity(%any)
  %status = hal.fence.await until([%copied]) timeout_millis(%forever) flags("None") : i32
  util.status.check_ok %status, "the transfers failed"
  return %view : !hal.buffer_view
}

func.func @queries() -> (i1, i32, i1, i1) {
  %c0 = arith.constant 0 : index
  %device = hal.devices.get %c0 : !hal.device
  %unknown, %default = hal.device.query<%device : !hal.device> key("no" :: "such") : i1, i32 = 7 : i32
  %known, %matches = hal.device.query<%device : !hal.device> key("hal.device.id" :: "?ocal-t*") : i1, i1
  return %unknown, %default, %known, %matches : i1, i32, i1, i1
}

// It is refused at its first step, but loads only if every signature is right.
func.func @channel() -> i32 {
  %c0 = arith.constant 0 : index
  %any = arith.constant -1 : i64
  %default = arith.constant -1 : i32
  %none = util.null : !util.buffer
  %device = hal.devices.get %c0 : !hal.device
  %channel = hal.channel.create device(%device : !hal.device) affinity(%any) flags(None) id(%none)
      group(%none) rank(%default) count(%default) : !hal.channel
  %part = hal.channel.split<%channel : !hal.channel> color(%default) key(%default) flags(None) : !hal.channel
  %buffer = util.null : !hal.buffer
  %list = hal.command_buffer.create device(%device : !hal.device) mode(OneShot)
      categories(Dispatch) affinity(%any) : !hal.command_buffer
  hal.command_buffer.collective<%list : !hal.command_buffer> channel(%part : !hal.channel)
      op(<all_gather : f32>) send(%buffer : !hal.buffer)[%c0, %c0]
      recv(%buffer : !hal.buffer)[%c0, %c0] count(%c0)
  %rank, %count = hal.channel.rank_and_count<%part : !hal.channel> : i32, i32
  return %rank : i32
}

// The compiler has no operation for this one.
func.func private @hal.command_buffer.advise_buffer(!hal.command_buffer, !hal.buffer, i64, i64, i64, i32)

#layout = #hal.pipeline.layout<constants = 1, bindings = [#hal.pipeline.binding<storage_buffer>]>
#alone = #iree_codegen.translation_info<pipeline = #iree_codegen.no_pipeline workgroup_size = [1, 1, 1]>
!words = memref<4xi32, #hal.descriptor_type<storage_buffer>>

// Each workgroup stores the constant in the word of its number.
hal.executable.source private @kernels {
  hal.executable.export public @mark ordinal(0) layout(#layout)
      count(%device: !hal.device) -> (index, index, index) {
    %one = arith.constant 1 : index
    hal.return %one, %one, %one : index, index, index
  }
  builtin.module {
    func.func @mark() attributes {translation_info = #alone} {
      %words = hal.interface.binding.subspan layout(#layout) binding(0) : !words
      %value = hal.interface.constant.load layout(#layout) ordinal(0) : i32
      %group = hal.interface.workgroup.id[0] : index
      memref.store %value, %words[%group] : !words
      return
    }
  }
}

// The compiler loads only an executable that it sees dispatched.
func.func @mark_first(%value: i32, %words: tensor<4xi32>) -> tensor<4xi32> {
  %marked = flow.dispatch @kernels::@mark(%value, %words) : (i32, tensor<4xi32>) -> %words
  return %marked : tensor<4xi32>
}

// The grid is three words of its own buffer, from the second on.
func.func @indirect(%grid_view: !hal.buffer_view, %view: !hal.buffer_view) -> !hal.buffer_view {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c16 = arith.constant 16 : index
  %any = arith.constant -1 : i64
  %no_advice = arith.constant 0 : i64
  %no_slot = arith.constant 0 : i32
  %mark = arith.constant 9 : i32
  %forever = arith.constant -1 : i32
  %none = util.null : !hal.fence
  %device = stream.context.resolve : !hal.device
  %grid = hal.buffer_view.buffer<%grid_view : !hal.buffer_view> : !hal.buffer
  %buffer = hal.buffer_view.buffer<%view : !hal.buffer_view> : !hal.buffer
  %executable = hal.executable.lookup device(%device : !hal.device) executable(@kernels) : !hal.executable
  %first_kernel = arith.constant 0 : i64

  %list = hal.command_buffer.create device(%device : !hal.device) mode(OneShot)
      categories("Transfer|Dispatch") affinity(%any) : !hal.command_buffer
  func.call @hal.command_buffer.advise_buffer(%list, %buffer, %no_advice, %no_advice, %no_advice, %no_slot)
      : (!hal.command_buffer, !hal.buffer, i64, i64, i64, i32) -> ()
  hal.command_buffer.dispatch.indirect<%list : !hal.command_buffer>
      target(%executable : !hal.executable)[%first_kernel] workgroups(%grid : !hal.buffer)[%c4]
      constants([%mark]) bindings([(%buffer : !hal.buffer)[%c0, %c16]]) flags("None")
  hal.command_buffer.finalize<%list : !hal.command_buffer>
  %done = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
  hal.device.queue.execute<%device : !hal.device> affinity(%any) wait(%none) signal(%done)
      commands(%list) flags("None")
  %status = hal.fence.await until([%done]) timeout_millis(%forever) flags("None") : i32
  util.status.check_ok %status, "the dispatch failed"
  return %view : !hal.buffer_view
}

// On 16 bytes: the first 4 go to a file, from there to a new buffer, and on to the last 4. Then the
// second 4 are filled.
func.func @through_a_file(%view: !hal.buffer_view) -> !hal.buffer_view {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c12 = arith.constant 12 : index
  %c64 = arith.constant 64 : index
  %in_file = arith.constant 8 : i64
  %any = arith.constant -1 : i64
  %no_flags = arith.constant 0 : i32
  %forever = arith.constant -1 : i32
  %pattern = arith.constant 77 : i8
  %none = util.null : !hal.fence
  %device = hal.devices.get %c0 : !hal.device
  %allocator = hal.device.allocator<%device : !hal.device> : !hal.allocator
  %type = hal.memory_type<"DeviceLocal"> : i32
  %usage = hal.buffer_usage<"Transfer"> : i32
  %between = hal.allocator.allocate<%allocator : !hal.allocator> affinity(%any) type(%type)
      usage(%usage) : !hal.buffer{%c4}
  %buffer = hal.buffer_view.buffer<%view : !hal.buffer_view> : !hal.buffer
  %bytes = util.buffer.alloc uninitialized : !util.buffer{%c64}
  %file = hal.ex.file.from_memory device(%device : !hal.device) affinity(%any) access("Read|Write")
      buffer(%bytes : !util.buffer)[%c0 for %c64] flags(%no_flags) : !hal.file

  %written = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
  %read = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
  %copied = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
  %filled = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
  %done = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
  hal.device.queue.write<%device : !hal.device> affinity(%any) wait(%none) signal(%written)
      source(%buffer : !hal.buffer)[%c0] target(%file : !hal.file)[%in_file] length(%c4) flags("None")
  hal.device.queue.read<%device : !hal.device> affinity(%any) wait(%written) signal(%read)
      source(%file : !hal.file)[%in_file] target(%between : !hal.buffer)[%c0] length(%c4) flags("None")
  hal.device.queue.copy<%device : !hal.device> affinity(%any) wait(%read) signal(%copied)
      source(%between : !hal.buffer)[%c0] target(%buffer : !hal.buffer)[%c12] length(%c4) flags("None")
  hal.device.queue.fill<%device : !hal.device> affinity(%any) wait(%none) signal(%filled)
      target(%buffer : !hal.buffer)[%c4] length(%c4) pattern(%pattern : i8) flags("None")
  %both = hal.fence.join at([%copied, %filled]) flags("None") -> !hal.fence
  hal.device.queue.barrier<%device : !hal.device> affinity(%any) wait(%both) signal(%done) flags("None")
  %status = hal.fence.await until([%done]) timeout_millis(%forever) flags("None") : i32
  util.status.check_ok %status, "the transfers failed"
  return %view : !hal.buffer_view
}

// Of the first two devices, the one that is chosen for shared memory has its number as its affinity.
func.func @select() -> i64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %first = hal.devices.get %c0 : !hal.device
  %second = hal.devices.get %c1 : !hal.device
  %type = hal.memory_type<"DeviceLocal"> : i32
  %usage = hal.buffer_usage<"Transfer"> : i32
  %device, %affinity = hal.allocator.select
      from([(%first, %zero : !hal.device, i64), (%second, %one : !hal.device, i64)])
      type(%type) usage(%usage) : !hal.device, i64
  return %affinity : i64
}

func.func @nested(%view: !hal.buffer_view, %number: f64) -> (!util.list<?>, f64) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %seven = arith.constant 7 : i32
  %inner = util.list.create %c1 : !util.list<?>
  util.list.resize %inner, %c1 : !util.list<?>
  util.list.set %inner[%c0], %seven : i32 -> !util.list<?>
  %outer = util.list.create %c4 : !util.list<?>
  util.list.resize %outer, %c4 : !util.list<?>
  util.list.set %outer[%c0], %view : !hal.buffer_view -> !util.list<?>
  util.list.set %outer[%c1], %inner : !util.list<?> -> !util.list<?>
  util.list.set %outer[%c2], %number : f64 -> !util.list<?>
  return %outer, %number : !util.list<?>, f64
}

func.func @second_item(%list: !util.list<?>) -> i32 {
  %c1 = arith.constant 1 : index
  %item = util.list.get %list[%c1] : !util.list<?> -> i32
  return %item : i32
}

func.func @wait_for_good() -> i32 {
  %c0 = arith.constant 0 : index
  %forever = arith.constant -1 : i32
  %device = hal.devices.get %c0 : !hal.device
  %fence = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
  %status = hal.fence.await until([%fence]) timeout_millis(%forever) flags("None") : i32
  return %status : i32
}
