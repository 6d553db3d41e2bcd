#pragma once

#include <string>
#include <string_view>

#include "arrayd/v1/service.pb.h"
#include "proto/model/borrowed.h"
#include "proto/model/operation.h"

// The operations that loops are made of, straight to and from protobuf's bytes. For a small array,
// making a v1::Operation costs more than all the rest.
// These refuse whatever is unusual or wrong, which is then left to codec.h and to its errors.
namespace arrayd::codec {

// Appends a serialized v1::Operation, or nothing if it returns false.
bool EncodeDirectly(const model::Operation& operation, std::string& bytes);
// This refuses no elementwise operation, copy, matmul or take.
bool EncodeDirectly(const model::BorrowedOperation& operation, std::string& bytes);

// These extend the serialized v1::Operation with which `bytes` ends.
void AppendRelease(model::Handle handle, std::string& bytes);
void AppendSite(uint32_t site, std::string& bytes);

// True only if parsing `bytes` and Decode would succeed, and give the same `operation`.
bool DecodeDirectly(std::string_view bytes, model::Operation& operation);

}  // namespace arrayd::codec
