// Copies and memsets.
#include <cstring>

#include "engine.hpp"
#include "memory.hpp"

using namespace cuda_double;

namespace {

enum class Side { any, host, device };

struct End {
  std::byte* bytes;
  bool on_host;
  bool pageable;
};

End resolve(CUdeviceptr address, size_t length, Side side) {
  const Region* region = find_region(address, length);
  if (!region) {
    auto* bytes = reinterpret_cast<std::byte*>(address);
    if (side == Side::device || accessible_host_bytes(bytes, false) < length) {
      refuse("copy-range", CUDA_ERROR_INVALID_VALUE, text("%#llx is not allocated", address));
    }
    return {bytes, true, true};
  }
  if (address < region->address || length > region->size - (address - region->address)) {
    refuse(
        "copy-range", CUDA_ERROR_INVALID_VALUE,
        text("%zu bytes at %#llx are not within one allocation or registration", length, address));
  }
  if (region->kind == Region::Kind::mapped && region->readers == 0) {
    refuse("copy-range", CUDA_ERROR_INVALID_VALUE, "cuMemSetAccess has not opened the mapping");
  }
  require(side != Side::host || region->on_host(), "the host pointer is device memory");
  return {region->bytes + (address - region->address), region->on_host(), false};
}

CUresult copy(const char* function, CUdeviceptr target, Side target_side, CUdeviceptr source,
              Side source_side, size_t length, CUstream handle) {
  return call(function, Needs::sound_context, [&](Call& call) {
    const std::shared_ptr<Stream> stream = call.stream(handle);
    if (length == 0) {
      return;
    }
    const End to = resolve(target, length, target_side);
    const End from = resolve(source, length, source_side);
    if (to.bytes < from.bytes + length && from.bytes < to.bytes + length) {
      refuse("copy-range", CUDA_ERROR_INVALID_VALUE, "the source and the target overlap");
    }
    // See "API synchronization behavior" in the driver API's manual.
    const bool pageable = to.pageable || from.pageable;
    const bool blocks = pageable || (to.on_host && from.on_host);
    if (blocks) {
      report("asynchronous-copy", pageable ? "a copy with pageable memory may block the host"
                                           : "a copy from host to host blocks the host");
    }
    const Mark mark = enqueue(
        call, stream,
        {.run = [=] { std::memcpy(to.bytes, from.bytes, length); }, .addresses = {target, source}});
    call.wait_until([&] { return !blocks || mark.reached(); });
  });
}

template <class Element>
CUresult set(const char* function, CUdeviceptr target, Element value, size_t count,
             CUstream handle) {
  return call(function, Needs::sound_context, [&](Call& call) {
    require(target % sizeof(Element) == 0, "the address is not aligned to the element");
    auto* elements =
        reinterpret_cast<Element*>(resolve(target, count * sizeof(Element), Side::device).bytes);
    enqueue(call, call.stream(handle),
            {.run = [=] { std::fill_n(elements, count, value); }, .addresses = {target}});
  });
}

}  // namespace

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream) {
  return copy("cuMemcpyAsync", dst, Side::any, src, Side::any, ByteCount, hStream);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void* srcHost, size_t ByteCount,
                           CUstream hStream) {
  return copy("cuMemcpyHtoDAsync", dstDevice, Side::device, reinterpret_cast<CUdeviceptr>(srcHost),
              Side::host, ByteCount, hStream);
}

CUresult cuMemcpyDtoHAsync(void* dstHost, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
  return copy("cuMemcpyDtoHAsync", reinterpret_cast<CUdeviceptr>(dstHost), Side::host, srcDevice,
              Side::device, ByteCount, hStream);
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream) {
  return set("cuMemsetD8Async", dstDevice, uc, N, hStream);
}

CUresult cuMemsetD2D8Async(CUdeviceptr dstDevice, size_t dstPitch, unsigned char uc, size_t Width,
                           size_t Height, CUstream hStream) {
  return call("cuMemsetD2D8Async", Needs::sound_context, [&](Call& call) {
    require(Height > 0 && Width > 0 && dstPitch >= Width, "the rows are empty, or overlap");
    std::byte* bytes = resolve(dstDevice, (Height - 1) * dstPitch + Width, Side::device).bytes;
    const auto run = [=] {
      for (size_t row = 0; row < Height; ++row) {
        std::memset(bytes + row * dstPitch, uc, Width);
      }
    };
    enqueue(call, call.stream(hStream), {.run = run, .addresses = {dstDevice}});
  });
}

CUresult cuMemsetD16Async(CUdeviceptr dstDevice, unsigned short us, size_t N, CUstream hStream) {
  return set("cuMemsetD16Async", dstDevice, us, N, hStream);
}

CUresult cuMemsetD32Async(CUdeviceptr dstDevice, unsigned ui, size_t N, CUstream hStream) {
  return set("cuMemsetD32Async", dstDevice, ui, N, hStream);
}
