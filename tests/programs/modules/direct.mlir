// Calls built-in functions with the numbers that a test gives, which no compiled program would.
!view = !vm.ref<!hal.buffer_view>
!buffer = !vm.ref<!hal.buffer>
!executable = !vm.ref<!hal.executable>

vm.module @direct {
  vm.import private @hal_inline.buffer.allocate.initialized(
      %alignment : i32, %source : !vm.buffer, %offset : i64, %length : i64) -> (!buffer, !vm.buffer)
  vm.import private @hal_inline.buffer.length(%buffer : !buffer) -> i64
  vm.import private @hal_inline.buffer.storage(%buffer : !buffer) -> !vm.buffer
  vm.import private @hal_inline.buffer.subspan(%buffer : !buffer, %offset : i64, %length : i64)
      -> !buffer
  vm.import private @hal_inline.buffer.wrap(%source : !vm.buffer, %offset : i64, %length : i64)
      -> !buffer
  vm.import private @hal_inline.buffer_view.buffer(%view : !view) -> !buffer
  vm.import private @hal_inline.buffer_view.element_type(%view : !view) -> i32
  vm.import private @hal_inline.buffer_view.encoding_type(%view : !view) -> i32
  vm.import private @hal_inline.buffer_view.rank(%view : !view) -> i32
  vm.import private @hal_inline.device.query.i64(%category : !vm.buffer, %key : !vm.buffer)
      -> (i32, i64)
  vm.import private @hal_loader.executable.load(
      %format : !vm.buffer, %data : !vm.buffer, %constants : !vm.buffer) -> !executable
  vm.import private @hal_loader.executable.dispatch(
      %executable : !executable, %id : i64, %x : i32, %y : i32, %z : i32, %constants : i32 ...,
      %bindings : tuple<!vm.buffer, i64, i64> ...)

  vm.rodata private @vmvx_format "vmvx-bytecode-fb"

  vm.func private @bytes(%view : !view) -> !vm.buffer {
    %buffer = vm.call @hal_inline.buffer_view.buffer(%view) : (!view) -> !buffer
    %bytes = vm.call @hal_inline.buffer.storage(%buffer) : (!buffer) -> !vm.buffer
    vm.return %bytes : !vm.buffer
  }

  vm.export @describe
  vm.func @describe(%view : !view) -> (i32, i32, i32, i32) {
    %element = vm.call @hal_inline.buffer_view.element_type(%view) : (!view) -> i32
    %encoding = vm.call @hal_inline.buffer_view.encoding_type(%view) : (!view) -> i32
    %rank = vm.call @hal_inline.buffer_view.rank(%view) : (!view) -> i32
    %key = vm.call @bytes(%view) : (!view) -> !vm.buffer
    %found, %value = vm.call @hal_inline.device.query.i64(%key, %key)
        : (!vm.buffer, !vm.buffer) -> (i32, i64)
    vm.return %element, %encoding, %rank, %found : i32, i32, i32, i32
  }

  // The bytes in each of three ways, and their count.
  vm.export @slice
  vm.func @slice(%view : !view, %alignment : i32, %offset : i64, %length : i64)
      -> (!buffer, !buffer, !buffer, i64) {
    %all = vm.call @hal_inline.buffer_view.buffer(%view) : (!view) -> !buffer
    %bytes = vm.call @bytes(%view) : (!view) -> !vm.buffer
    %copy, %storage = vm.call @hal_inline.buffer.allocate.initialized(
        %alignment, %bytes, %offset, %length) : (i32, !vm.buffer, i64, i64) -> (!buffer, !vm.buffer)
    %part = vm.call @hal_inline.buffer.subspan(%all, %offset, %length)
        : (!buffer, i64, i64) -> !buffer
    %wrapped = vm.call @hal_inline.buffer.wrap(%bytes, %offset, %length)
        : (!vm.buffer, i64, i64) -> !buffer
    %count = vm.call @hal_inline.buffer.length(%copy) : (!buffer) -> i64
    vm.return %copy, %part, %wrapped, %count : !buffer, !buffer, !buffer, i64
  }

  // Runs a kernel of a vmvx executable over the first bytes of the result.
  vm.export @dispatch
  vm.func @dispatch(%file : !view, %constants : !view, %id : i64, %x : i32, %y : i32, %z : i32,
                    %length : i64, %result : !view) -> !view {
    %format = vm.const.ref.rodata @vmvx_format : !vm.buffer
    %data = vm.call @bytes(%file) : (!view) -> !vm.buffer
    %words = vm.call @bytes(%constants) : (!view) -> !vm.buffer
    %out = vm.call @bytes(%result) : (!view) -> !vm.buffer
    %executable = vm.call @hal_loader.executable.load(%format, %data, %words)
        : (!vm.buffer, !vm.buffer, !vm.buffer) -> !executable
    %start = vm.const.i64.zero
    vm.call.variadic @hal_loader.executable.dispatch(
        %executable, %id, %x, %y, %z, [], [(%out, %start, %length)])
        : (!executable, i64, i32, i32, i32, i32 ..., tuple<!vm.buffer, i64, i64> ...)
    vm.return %result : !view
  }
}
