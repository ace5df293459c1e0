// The C API converts enumerators by a cast, so each must have the number of its C++ counterpart.
#include "halyard/halyard.h"
#include "halyard/log.hpp"
#include "halyard/program.hpp"

namespace halyard::capi {
namespace {

template <class Enum>
consteval bool is_numbered(Enum ours, uint32_t number) {
  return static_cast<uint32_t>(ours) == number;
}

static_assert(is_numbered(Code::ok, HALYARD_OK));
static_assert(is_numbered(Code::invalid_argument, HALYARD_INVALID_ARGUMENT));
static_assert(is_numbered(Code::not_found, HALYARD_NOT_FOUND));
static_assert(is_numbered(Code::out_of_range, HALYARD_OUT_OF_RANGE));
static_assert(is_numbered(Code::out_of_memory, HALYARD_OUT_OF_MEMORY));
static_assert(is_numbered(Code::unsupported, HALYARD_UNSUPPORTED));
static_assert(is_numbered(Code::unavailable, HALYARD_UNAVAILABLE));
static_assert(is_numbered(Code::failed_precondition, HALYARD_FAILED_PRECONDITION));
static_assert(is_numbered(Code::deadline_exceeded, HALYARD_DEADLINE_EXCEEDED));
static_assert(is_numbered(Code::cancelled, HALYARD_CANCELLED));
static_assert(is_numbered(Code::aborted, HALYARD_ABORTED));
static_assert(is_numbered(Code::device_lost, HALYARD_DEVICE_LOST));
static_assert(is_numbered(Code::io_error, HALYARD_IO_ERROR));
static_assert(is_numbered(Code::internal, HALYARD_INTERNAL));

static_assert(is_numbered(LogLevel::error, HALYARD_LOG_ERROR));
static_assert(is_numbered(LogLevel::warning, HALYARD_LOG_WARNING));
static_assert(is_numbered(LogLevel::info, HALYARD_LOG_INFO));
static_assert(is_numbered(LogLevel::debug, HALYARD_LOG_DEBUG));

static_assert(is_numbered(DeviceKind::other, HALYARD_DEVICE_OTHER));
static_assert(is_numbered(DeviceKind::cpu, HALYARD_DEVICE_CPU));
static_assert(is_numbered(DeviceKind::discrete, HALYARD_DEVICE_DISCRETE));
static_assert(is_numbered(DeviceKind::integrated, HALYARD_DEVICE_INTEGRATED));

static_assert(is_numbered(Memory::device, HALYARD_MEMORY_DEVICE));
static_assert(is_numbered(Memory::mappable, HALYARD_MEMORY_MAPPABLE));

static_assert(is_numbered(MapAccess::read, HALYARD_MAP_READ));
static_assert(is_numbered(MapAccess::write, HALYARD_MAP_WRITE));
static_assert(is_numbered(MapAccess::read_write, HALYARD_MAP_READ_WRITE));

static_assert(is_numbered(ValueKind::null, HALYARD_VALUE_NULL));
static_assert(is_numbered(ValueKind::i32, HALYARD_VALUE_I32));
static_assert(is_numbered(ValueKind::i64, HALYARD_VALUE_I64));
static_assert(is_numbered(ValueKind::f32, HALYARD_VALUE_F32));
static_assert(is_numbered(ValueKind::f64, HALYARD_VALUE_F64));
static_assert(is_numbered(ValueKind::tensor, HALYARD_VALUE_TENSOR));
static_assert(is_numbered(ValueKind::buffer, HALYARD_VALUE_BUFFER));
static_assert(is_numbered(ValueKind::list, HALYARD_VALUE_LIST));
static_assert(is_numbered(ValueKind::object, HALYARD_VALUE_OBJECT));
static_assert(is_numbered(ValueKind::reference, HALYARD_VALUE_REFERENCE));

static_assert(is_numbered(Element::i4, HALYARD_ELEMENT_I4));
static_assert(is_numbered(Element::i8, HALYARD_ELEMENT_I8));
static_assert(is_numbered(Element::i16, HALYARD_ELEMENT_I16));
static_assert(is_numbered(Element::i32, HALYARD_ELEMENT_I32));
static_assert(is_numbered(Element::i64, HALYARD_ELEMENT_I64));
static_assert(is_numbered(Element::si4, HALYARD_ELEMENT_SI4));
static_assert(is_numbered(Element::si8, HALYARD_ELEMENT_SI8));
static_assert(is_numbered(Element::si16, HALYARD_ELEMENT_SI16));
static_assert(is_numbered(Element::si32, HALYARD_ELEMENT_SI32));
static_assert(is_numbered(Element::si64, HALYARD_ELEMENT_SI64));
static_assert(is_numbered(Element::ui4, HALYARD_ELEMENT_UI4));
static_assert(is_numbered(Element::ui8, HALYARD_ELEMENT_UI8));
static_assert(is_numbered(Element::ui16, HALYARD_ELEMENT_UI16));
static_assert(is_numbered(Element::ui32, HALYARD_ELEMENT_UI32));
static_assert(is_numbered(Element::ui64, HALYARD_ELEMENT_UI64));
static_assert(is_numbered(Element::i1, HALYARD_ELEMENT_I1));
static_assert(is_numbered(Element::f16, HALYARD_ELEMENT_F16));
static_assert(is_numbered(Element::f32, HALYARD_ELEMENT_F32));
static_assert(is_numbered(Element::f64, HALYARD_ELEMENT_F64));
static_assert(is_numbered(Element::bf16, HALYARD_ELEMENT_BF16));
static_assert(is_numbered(Element::cf64, HALYARD_ELEMENT_CF64));
static_assert(is_numbered(Element::cf128, HALYARD_ELEMENT_CF128));
static_assert(is_numbered(Element::f8e5m2, HALYARD_ELEMENT_F8E5M2));
static_assert(is_numbered(Element::f8e4m3fn, HALYARD_ELEMENT_F8E4M3FN));
static_assert(is_numbered(Element::f8e5m2fnuz, HALYARD_ELEMENT_F8E5M2FNUZ));
static_assert(is_numbered(Element::f8e4m3fnuz, HALYARD_ELEMENT_F8E4M3FNUZ));
static_assert(is_numbered(Element::f8e8m0fnu, HALYARD_ELEMENT_F8E8M0FNU));

static_assert(is_numbered(ParameterMode::file, HALYARD_PARAMETERS_FILE));
static_assert(is_numbered(ParameterMode::preload, HALYARD_PARAMETERS_PRELOAD));
static_assert(is_numbered(ParameterMode::mmap, HALYARD_PARAMETERS_MMAP));
static_assert(is_numbered(ParameterMode::update, HALYARD_PARAMETERS_UPDATE));

static_assert(is_numbered(ModuleMode::preload, HALYARD_MODULE_PRELOAD));
static_assert(is_numbered(ModuleMode::mmap, HALYARD_MODULE_MMAP));

static_assert(is_numbered(Writes::no, HALYARD_WRITES_NO));
static_assert(is_numbered(Writes::maybe, HALYARD_WRITES_MAYBE));
static_assert(is_numbered(Writes::yes, HALYARD_WRITES_YES));

static_assert(dynamic_extent == HALYARD_DYNAMIC);

}  // namespace
}  // namespace halyard::capi
