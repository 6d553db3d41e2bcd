#pragma once

#include <string>
#include <string_view>
#include <vector>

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

// Extends the serialized v1::Operation with which `bytes` ends.
void AppendRelease(model::Handle handle, std::string& bytes);

// True only if parsing `bytes` and Decode would succeed, and give the same `operation`.
bool DecodeDirectly(std::string_view bytes, model::Operation& operation);

// Parses a request, but where it can, leaves a batch's operations in `bytes` and lists them in
// `operations` instead. Both must be empty. False if the request is malformed.
bool ParseAroundOperations(std::string_view bytes, v1::SessionRequest& request,
                           std::vector<std::string_view>& operations);

}  // namespace arrayd::codec
