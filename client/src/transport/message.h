#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"

namespace google::protobuf {
class MessageLite;
namespace io {
class CodedInputStream;
}  // namespace io
}  // namespace google::protobuf

namespace arrayd::client {

// Bytes that lie together. Copies share them.
class Slice {
 public:
  using Block = std::shared_ptr<char[]>;  // NOLINT(modernize-avoid-c-arrays)
  static Block NewBlock(size_t size);

  Slice() = default;
  Slice(std::initializer_list<std::string_view> parts);
  // `bytes` lie in `block`.
  Slice(Block block, std::string_view bytes) : block_(std::move(block)), bytes_(bytes) {}

  std::string_view bytes() const { return bytes_; }
  // Takes up to `most` bytes off the front.
  Slice Split(size_t most);

 private:
  Block block_;
  std::string_view bytes_;
};

// One serialized message. Bulk bytes are copied once on their way in or out.
class Message {
 public:
  Message() = default;
  explicit Message(Slice slice) { Append(std::move(slice)); }
  explicit Message(std::string_view head, std::span<const std::byte> tail = {});

  void Append(Slice slice);
  std::span<const Slice> slices() const { return slices_; }
  size_t size() const { return size_; }

  // False if the bytes are malformed.
  bool Parse(google::protobuf::MessageLite& parsed) const;
  bool Read(absl::FunctionRef<bool(google::protobuf::io::CodedInputStream&)> reader) const;

 private:
  absl::InlinedVector<Slice, 1> slices_;
  size_t size_ = 0;
};

// Appends what precedes the `size` bytes of a message-typed or bytes-typed field.
void AppendFieldHeader(int field, size_t size, std::string& bytes);

}  // namespace arrayd::client
