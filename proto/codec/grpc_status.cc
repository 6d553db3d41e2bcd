#include "proto/codec/grpc_status.h"

#include <google/protobuf/unknown_field_set.h>

#include <string>

#include <google/protobuf/any.pb.h>

#include "proto/codec/codec.h"

namespace arrayd::codec {
namespace {

using google::protobuf::Any;
using google::protobuf::UnknownField;
using google::protobuf::UnknownFieldSet;

// Other languages' gRPC reads the details as a google.rpc.Status, for which no library ships
// generated code. These are its fields.
constexpr int kCodeField = 1;
constexpr int kMessageField = 2;
constexpr int kDetailsField = 3;

// The message travels three times, escaped, in trailers that gRPC drops above 8 KiB.
constexpr size_t kMaxMessageBytes = 1024;

void Shorten(std::string& message) {
  if (message.size() <= kMaxMessageBytes) return;
  size_t end = kMaxMessageBytes;
  const auto continues_character = [](char byte) { return (byte & 0xc0) == 0x80; };
  while (end > 0 && continues_character(message[end])) --end;
  message.replace(end, std::string::npos, "...");
}

}  // namespace

grpc::Status ToGrpc(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  v1::Error error;
  Encode(status, error);
  Shorten(*error.mutable_message());
  Any packed;
  packed.PackFrom(error);

  UnknownFieldSet fields;
  fields.AddVarint(kCodeField, error.code());
  fields.AddLengthDelimited(kMessageField, error.message());
  fields.AddLengthDelimited(kDetailsField, packed.SerializeAsString());
  std::string details;
  fields.SerializeToString(&details);
  return {static_cast<grpc::StatusCode>(error.code()), error.message(), details};
}

absl::Status FromGrpc(const grpc::Status& status) {
  if (status.ok()) return absl::OkStatus();
  if (UnknownFieldSet fields; fields.ParseFromString(status.error_details())) {
    for (int i = 0; i < fields.field_count(); ++i) {
      const UnknownField& field = fields.field(i);
      Any packed;
      v1::Error error;
      if (field.number() == kDetailsField && field.type() == UnknownField::TYPE_LENGTH_DELIMITED &&
          packed.ParseFromString(field.length_delimited()) && packed.UnpackTo(&error)) {
        return Decode(error);
      }
    }
  }
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace arrayd::codec
