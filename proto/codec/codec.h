#pragma once

#include "absl/status/status.h"
#include "arrayd/v1/operation.pb.h"
#include "proto/model/operation.h"

// Between the model and the wire. Decoding checks all that a message can get wrong by itself:
// enum values, shapes, sizes, and the operands, results, `out` and completion that each action
// takes. What needs the session's handles is left to the session.
namespace arrayd::codec {

// `wire` must be empty.
void Encode(const model::Operation& operation, v1::Operation& wire);

// Overwrites `operation`, which can be reused from call to call. Its results, releases, stream and
// completion are set even on failure, so that a rejection can honour them. An upload's data points
// into `wire`. A failure's message already starts with the operation's name, where that is known.
absl::Status Decode(const v1::Operation& wire, model::Operation& operation);

void Encode(model::Completion completion, v1::Completion& wire);
model::Completion Decode(v1::Completion&& wire);

void Encode(const model::NamedArray& named, v1::NamedArray& wire);

// `status` is a failure.
void Encode(const absl::Status& status, v1::Error& wire);
absl::Status Decode(const v1::Error& wire);

}  // namespace arrayd::codec
