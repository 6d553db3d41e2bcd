#include "client/src/transport/message.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream.h>
#include <google/protobuf/message_lite.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <array>

namespace arrayd::client {
namespace {

namespace io = google::protobuf::io;
using google::protobuf::internal::WireFormatLite;

class SliceStream final : public io::ZeroCopyInputStream {
 public:
  explicit SliceStream(std::span<const Slice> slices) : slices_(slices) {}

  bool Next(const void** data, int* size) override {
    if (unread_ == 0) {
      if (slices_.empty()) return false;
      const std::string_view next = slices_.front().bytes();
      end_ = next.data() + next.size();
      unread_ = static_cast<int>(next.size());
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
  std::span<const Slice> slices_;
  const char* end_ = nullptr;
  int unread_ = 0;
  int64_t position_ = 0;
};

}  // namespace

Slice::Block Slice::NewBlock(size_t size) {
  return std::make_shared_for_overwrite<char[]>(size);  // NOLINT(modernize-avoid-c-arrays)
}

Slice::Slice(std::initializer_list<std::string_view> parts) {
  size_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  block_ = NewBlock(size);
  bytes_ = {block_.get(), size};
  char* next = block_.get();
  for (const std::string_view part : parts) next += part.copy(next, part.size());
}

Slice Slice::Split(size_t most) {
  Slice front(block_, bytes_.substr(0, most));
  bytes_.remove_prefix(front.bytes_.size());
  return front;
}

Message::Message(std::string_view head, std::span<const std::byte> tail)
    : Message(Slice({head, {reinterpret_cast<const char*>(tail.data()), tail.size()}})) {}

void Message::Append(Slice slice) {
  if (slice.bytes().empty()) return;
  size_ += slice.bytes().size();
  slices_.push_back(std::move(slice));
}

bool Message::Parse(google::protobuf::MessageLite& parsed) const {
  SliceStream stream(slices_);
  return parsed.ParseFromZeroCopyStream(&stream);
}

bool Message::Read(absl::FunctionRef<bool(io::CodedInputStream&)> reader) const {
  SliceStream stream(slices_);
  io::CodedInputStream input(&stream);
  return reader(input);
}

void AppendFieldHeader(int field, size_t size, std::string& bytes) {
  std::array<uint8_t, 16> header;
  uint8_t* end = WireFormatLite::WriteTagToArray(field, WireFormatLite::WIRETYPE_LENGTH_DELIMITED,
                                                 header.data());
  end = io::CodedOutputStream::WriteVarint64ToArray(size, end);
  bytes.append(reinterpret_cast<const char*>(header.data()), end - header.data());
}

}  // namespace arrayd::client
