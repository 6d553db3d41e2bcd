#pragma once

#include <grpc/slice.h>

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"

struct grpc_byte_buffer;

namespace google::protobuf {
class MessageLite;
namespace io {
class CodedInputStream;
}  // namespace io
}  // namespace google::protobuf

namespace arrayd::client {

// Bytes that lie together, which gRPC can send without copying them.
class Slice {
 public:
  Slice() = default;
  Slice(std::initializer_list<std::string_view> parts);
  Slice(Slice&& other) noexcept : slice_(std::exchange(other.slice_, {})) {}
  Slice& operator=(Slice&&) = delete;
  ~Slice() {
    if (slice_.refcount != nullptr) grpc_slice_unref(slice_);
  }

  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(GRPC_SLICE_START_PTR(slice_)), GRPC_SLICE_LENGTH(slice_)};
  }

 private:
  friend class Message;

  grpc_slice slice_{};
};

// One serialized message in gRPC's own memory. Bulk bytes are copied once on their way in or out.
class Message {
 public:
  Message() = default;
  explicit Message(grpc_byte_buffer* owned) : buffer_(owned) {}
  explicit Message(const Slice& slice);
  explicit Message(std::string_view head, std::span<const std::byte> tail = {});

  explicit operator bool() const { return buffer_ != nullptr; }
  grpc_byte_buffer* get() const { return buffer_.get(); }

  size_t size() const;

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
