#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"

struct grpc_byte_buffer;

namespace google::protobuf {
class MessageLite;
namespace io {
class CodedInputStream;
}  // namespace io
}  // namespace google::protobuf

namespace arrayd::client {

// One serialized message in gRPC's own memory. Bulk bytes are copied once on their way in or out.
class Message {
 public:
  Message() = default;
  explicit Message(grpc_byte_buffer* owned) : buffer_(owned) {}
  explicit Message(std::string_view head, std::span<const std::byte> tail = {});

  explicit operator bool() const { return buffer_ != nullptr; }
  grpc_byte_buffer* get() const { return buffer_.get(); }

  size_t size() const;
  // Another message over the same bytes, for gRPC to consume.
  Message Share() const;

  // False if the bytes are malformed.
  bool Parse(google::protobuf::MessageLite& parsed) const;
  bool Read(absl::FunctionRef<bool(google::protobuf::io::CodedInputStream&)> reader) const;

 private:
  struct Destroy {
    void operator()(grpc_byte_buffer* buffer) const;
  };
  std::unique_ptr<grpc_byte_buffer, Destroy> buffer_;
};

// Appends what precedes the `size` bytes of a message-typed or bytes-typed field.
void AppendFieldHeader(int field, size_t size, std::string& bytes);

}  // namespace arrayd::client
