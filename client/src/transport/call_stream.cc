#include "client/src/transport/call_stream.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <charconv>
#include <cstring>
#include <utility>

#include "absl/strings/escaping.h"
#include "client/src/transport/errors.h"
#include "proto/codec/grpc_status.h"
#include "proto/model/error.h"
#include "proto/model/protocol.h"

namespace arrayd::client {
namespace {

using absl::StatusCode;

constexpr int kHttpOk = 200;

absl::Status Failure(StatusCode code, std::string_view cause) {
  return model::Error(model::ErrorKind::kConnection, code, cause);
}

// The codes are those that gRPC's protocol gives them.
absl::Status FromHttp(int status) {
  const auto failure = [status](StatusCode code, std::string_view meaning) {
    return WithAdvice(
        Failure(code, fmt::format("a proxy answered with HTTP status {}{}", status, meaning)),
        "See the proxy's log, and check that it passes gRPC calls on to a daemon that is running.");
  };
  switch (status) {
    case 400:
      return failure(StatusCode::kInternal, " (bad request)");
    case 401:
      return failure(StatusCode::kUnauthenticated, " (unauthorized)");
    case 403:
      return failure(StatusCode::kPermissionDenied, " (forbidden)");
    case 404:
      return failure(StatusCode::kUnimplemented, " (not found)");
    case 413:
      return failure(StatusCode::kUnknown, " (the request's body is too large)");
    case 429:
      return failure(StatusCode::kUnavailable, " (too many requests)");
    case 502:
    case 503:
    case 504:
      return failure(StatusCode::kUnavailable, " (it cannot reach the daemon)");
    default:
      return failure(StatusCode::kUnknown, "");
  }
}

int ToNumber(std::string_view text) {
  int number = -1;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

std::string PercentDecoded(std::string_view text) {
  std::string decoded;
  for (; !text.empty(); text.remove_prefix(1)) {
    auto byte = static_cast<unsigned char>(text[0]);
    unsigned char escaped = 0;
    if (byte == '%' && text.size() >= 3 &&
        std::from_chars(text.data() + 1, text.data() + 3, escaped, 16).ptr == text.data() + 3) {
      byte = escaped;
      text.remove_prefix(2);
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

}  // namespace

void CallStream::Queue(const Message& message, bool last) {
  const uint32_t size = htonl(message.size());
  constexpr std::string_view kUncompressed("\0", 1);
  unsent_.push_back({kUncompressed, {reinterpret_cast<const char*>(&size), sizeof(size)}});
  unsent_.insert(unsent_.end(), message.slices().begin(), message.slices().end());
  unsent_bytes_ += kPrefixBytes + message.size();
  has_queued_last_ = last;
}

Slice CallStream::TakeUnsent(size_t most) {
  Slice next = unsent_.front().Split(most);
  if (unsent_.front().bytes().empty()) unsent_.pop_front();
  unsent_bytes_ -= next.bytes().size();
  return next;
}

void CallStream::OnHeader(std::string_view name, std::string_view value) {
  if (name == ":status") {
    http_status_ = ToNumber(value);
  } else if (name == "grpc-status") {
    code_ = ToNumber(value);
  } else if (name == "grpc-message") {
    reason_ = PercentDecoded(value);
  } else if (name == "grpc-status-details-bin") {
    absl::Base64Unescape(std::string(value), &details_);
  }
}

bool CallStream::OnData(Slice data) {
  if (http_status_ != kHttpOk) {
    OnEndOfAnswer();
    return false;
  }
  while (!data.bytes().empty()) {
    if (prefix_.size() < kPrefixBytes) {
      prefix_ += data.Split(kPrefixBytes - prefix_.size()).bytes();
      if (prefix_.size() < kPrefixBytes) break;
      uint32_t size = 0;
      std::memcpy(&size, prefix_.data() + 1, sizeof(size));
      expected_bytes_ = ntohl(size);
      // No compression was offered, since messages are read in place.
      if (prefix_[0] != 0 || std::cmp_greater(expected_bytes_, model::kMaxMessageBytes)) {
        End(Failure(StatusCode::kDataLoss, "its answer is not arrayd's protocol"));
        return false;
      }
    }
    incoming_.Append(data.Split(expected_bytes_ - incoming_.size()));
    if (incoming_.size() < expected_bytes_) break;
    inbox_.push_back(std::exchange(incoming_, {}));
    prefix_.clear();
  }
  return true;
}

void CallStream::OnEndOfAnswer() {
  if (!code_ && http_status_ != kHttpOk) return End(FromHttp(http_status_));
  if (!code_) return End(Failure(StatusCode::kUnknown, "its answer has no gRPC status"));
  const bool is_known = *code_ >= 0 && *code_ <= static_cast<int>(StatusCode::kUnauthenticated);
  const StatusCode code = is_known ? static_cast<StatusCode>(*code_) : StatusCode::kUnknown;
  if (code == StatusCode::kOk) return End(absl::OkStatus());
  End(details_.empty() ? Failure(code, reason_)
                       : codec::FromGrpc({static_cast<grpc::StatusCode>(code), reason_, details_}));
}

void CallStream::End(const absl::Status& status) {
  if (!end_) end_ = status;
}

}  // namespace arrayd::client
