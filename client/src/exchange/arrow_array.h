#pragma once

#include <string_view>

#include "arrayd/arrow.h"
#include "client/src/exchange/arrow_type.h"

// Between arrays and Arrow's, once the type is known.
namespace arrayd::client {

// `type` comes from ExportedType, and `place` is the host or the array's ExportPlace.
UniqueArrowDeviceArray ExportArray(std::string_view caller, const Array& array,
                                   const ArrowType& type, ArrowPlace place);

// Hands an exported array to the consumer. The second is for one on the host.
void Deliver(UniqueArrowDeviceArray array, ArrowDeviceArray* out);
void Deliver(UniqueArrowDeviceArray array, ArrowArray* out);

// Throws if a caller's pointer to a struct is null.
void RequireStruct(std::string_view caller, const void* pointer);

}  // namespace arrayd::client
