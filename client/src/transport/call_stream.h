#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "client/src/transport/message.h"

namespace arrayd::client {

// What gRPC makes of one HTTP/2 stream: messages with a prefix each way, and then a status.
class CallStream {
 public:
  static constexpr size_t kPrefixBytes = 5;

  void Queue(const Message& message, bool last);
  size_t unsent_bytes() const { return unsent_bytes_; }
  // The next of those bytes: `most` of them, or as many as lie together.
  Slice TakeUnsent(size_t most);
  bool has_queued_last() const { return has_queued_last_; }

  void OnHeader(std::string_view name, std::string_view value);
  // False if the bytes are no messages, which ends the stream.
  bool OnData(Slice data);
  // With the status that its headers give.
  void OnEndOfAnswer();
  // Only the first end counts.
  void End(const absl::Status& status);

  std::deque<Message>& inbox() { return inbox_; }
  // A failure that the daemon did not describe has the kind kConnection.
  const std::optional<absl::Status>& end() const { return end_; }

  int32_t id = 0;
  // How many bytes the connection must have written for the last of this stream's to be gone.
  uint64_t gone_at = 0;

 private:
  std::deque<Slice> unsent_;
  size_t unsent_bytes_ = 0;
  bool has_queued_last_ = false;

  std::string prefix_;
  size_t expected_bytes_ = 0;
  Message incoming_;
  std::deque<Message> inbox_;

  int http_status_ = 0;
  std::optional<int> code_;
  std::string reason_;
  std::string details_;
  std::optional<absl::Status> end_;
};

}  // namespace arrayd::client
