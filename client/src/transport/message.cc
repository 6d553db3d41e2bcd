#include "client/src/transport/message.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream.h>
#include <google/protobuf/message_lite.h>
#include <google/protobuf/wire_format_lite.h>
#include <grpc/byte_buffer.h>
#include <grpc/slice.h>

#include <algorithm>
#include <array>

namespace arrayd::client {
namespace {

namespace io = google::protobuf::io;
using google::protobuf::internal::WireFormatLite;

class SliceStream final : public io::ZeroCopyInputStream {
 public:
  explicit SliceStream(const grpc_slice_buffer& buffer) : slices_(buffer.slices, buffer.count) {}

  bool Next(const void** data, int* size) override {
    if (unread_ == 0) {
      if (slices_.empty()) return false;
      end_ = GRPC_SLICE_END_PTR(slices_.front());
      unread_ = GRPC_SLICE_LENGTH(slices_.front());
      slices_ = slices_.subspan(1);
    }
    *data = end_ - unread_;
    *size = unread_;
    position_ += unread_;
    unread_ = 0;
    return true;
  }

  void BackUp(int count) override {
    unread_ = count;
    position_ -= count;
  }

  bool Skip(int count) override {
    const void* data = nullptr;
    for (int size = 0; count > 0; count -= size) {
      if (!Next(&data, &size)) return false;
    }
    if (count < 0) BackUp(-count);
    return true;
  }

  int64_t ByteCount() const override { return position_; }

 private:
  std::span<const grpc_slice> slices_;
  const uint8_t* end_ = nullptr;
  int unread_ = 0;
  int64_t position_ = 0;
};

}  // namespace

Slice::Slice(std::initializer_list<std::string_view> parts) {
  size_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  slice_ = grpc_slice_malloc(size);
  char* next = reinterpret_cast<char*>(GRPC_SLICE_START_PTR(slice_));
  for (const std::string_view part : parts) next += part.copy(next, part.size());
}

Message::Message(const Slice& slice)
    : buffer_(grpc_raw_byte_buffer_create(const_cast<grpc_slice*>(&slice.slice_), 1)) {}

Message::Message(std::string_view head, std::span<const std::byte> tail)
    : Message(Slice({head, {reinterpret_cast<const char*>(tail.data()), tail.size()}})) {}

size_t Message::size() const { return grpc_byte_buffer_length(buffer_.get()); }

bool Message::Parse(google::protobuf::MessageLite& parsed) const {
  SliceStream stream(buffer_->data.raw.slice_buffer);
  return parsed.ParseFromZeroCopyStream(&stream);
}

bool Message::Read(absl::FunctionRef<bool(io::CodedInputStream&)> reader) const {
  SliceStream stream(buffer_->data.raw.slice_buffer);
  io::CodedInputStream input(&stream);
  return reader(input);
}

void Message::Destroy::operator()(grpc_byte_buffer* buffer) const {
  grpc_byte_buffer_destroy(buffer);
}

void AppendFieldHeader(int field, size_t size, std::string& bytes) {
  std::array<uint8_t, 16> header;
  uint8_t* end = WireFormatLite::WriteTagToArray(field, WireFormatLite::WIRETYPE_LENGTH_DELIMITED,
                                                 header.data());
  end = io::CodedOutputStream::WriteVarint64ToArray(size, end);
  bytes.append(reinterpret_cast<const char*>(header.data()), end - header.data());
}

}  // namespace arrayd::client
