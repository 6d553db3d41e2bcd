#include "client/src/transport/session_stream.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "arrayd/v1/service.pb.h"
#include "proto/codec/codec.h"
#include "proto/model/error.h"
#include "proto/model/protocol.h"

namespace arrayd::client {
namespace {

using model::ErrorKind;

// Completions acknowledge batches too. Without any, the daemon is asked to this often in the time
// that it takes to reach either limit on what is kept.
constexpr size_t kAcknowledgementsPerLimit = 16;
// A shorter batch that finds no room in the ring shows that the daemon is far behind.
constexpr size_t kLongBatchBytes = local::kMessageRingBytes / 16;

Welcome Decode(const v1::Welcome& wire) {
  Welcome welcome{wire.session_id(), wire.daemon_id(), wire.daemon_version(), wire.tenant(),
                  std::chrono::milliseconds(wire.grace_milliseconds())};
  for (const v1::Device& device : wire.devices()) {
    welcome.devices.push_back(
        {device.name(), device.description(), device.memory_bytes(), device.uuid()});
  }
  // So that there always is a default.
  if (welcome.devices.empty()) welcome.devices.emplace_back();
  if (wire.default_device() < welcome.devices.size())
    welcome.default_device = wire.default_device();
  return welcome;
}

absl::Status Garbled() {
  return model::Error(ErrorKind::kConnection, absl::StatusCode::kDataLoss,
                      "its answer is not arrayd's protocol");
}

}  // namespace

class SessionStream::SessionCall final : public Call {
 public:
  SessionCall(SessionStream& stream, Message hello)
      : Call("/arrayd.v1.ArrayService/Session"), stream_(stream), hello_(std::move(hello)) {}

 private:
  void OnStarted() override { Send(hello_); }

  void OnSent() override {
    stream_.writing_ = false;
    stream_.WriteNext();
  }

  void OnReceived(const Message& message) override { stream_.OnReceived(message); }

  void OnFinished(const absl::Status& status) override {
    if (!stream_.DrainRing()) return;
    stream_.handlers_.ended(
        status.ok() ? model::Error(ErrorKind::kConnection, "it ended the session") : status);
  }

  SessionStream& stream_;
  Message hello_;
};

SessionStream::SessionStream(Channel& channel, const ConnectOptions& options, Handlers handlers)
    : channel_(channel), options_(options), handlers_(std::move(handlers)) {}

void SessionStream::Open(const Credentials::Metadata& metadata) {
  v1::SessionRequest request;
  v1::Hello& hello = *request.mutable_hello();
  hello.set_min_version(model::kProtocolVersion);
  hello.set_max_version(model::kProtocolVersion);
  hello.set_client_name(options_.client_name);
  hello.set_resumable(options_.reconnect);
  hello.set_device(options_.device);
  if (resumable()) {
    hello.mutable_resume()->set_session_id(welcome_.session_id);
    hello.mutable_resume()->set_daemon_id(welcome_.daemon_id);
    hello.mutable_resume()->set_received(received_);
  }
  auto call = std::make_unique<SessionCall>(*this, Message(request.SerializeAsString()));
  call_ = call.get();
  writing_ = true;
  sent_ = 1;
  heard_ = 0;
  channel_.Start(std::move(call), metadata);
}

void SessionStream::Break() {
  call_ = nullptr;
  open_ = false;
  writing_ = false;
  handed_ = forgotten_.sequence;
  ++breaks_;
  rings_.reset();
  owes_wake_ = false;
  overflow_ = 0;
}

void SessionStream::Send(BatchBuilder& builder, BatchBuilder::Take take) {
  // Streaming on by the call would cost the daemon, which is already the slower end.
  const size_t bytes = builder.bytes_at_most();
  const bool overflows = rings_ && bytes < kLongBatchBytes && !rings_->writer.HasRoom(bytes);
  const bool ask =
      overflows ||
      (resumable() &&
       (last_.bytes - asked_.bytes >= kMaxKeptBytes / kAcknowledgementsPerLimit ||
        last_.sequence - asked_.sequence >= kMaxKeptBatches / kAcknowledgementsPerLimit));
  Slice batch = builder.Seal(take, {.acknowledge = ask, .received = received_});
  if (batch.bytes().empty()) return;
  const Position end{last_.sequence + 1, last_.bytes + batch.bytes().size()};
  kept_.push_back({end, std::move(batch)});
  last_ = end;
  if (ask) asked_ = end;
  if (overflows && overflow_ == 0) overflow_ = end.sequence;
  WriteNext();
}

void SessionStream::WriteNext() {
  if (!open_) return;
  while (handed_ < last_.sequence) {
    const Slice& next = kept_[handed_ - forgotten_.sequence].message;
    if (rings_ && rings_->writer.Write(next.bytes(), sent_)) {
      owes_wake_ |= rings_->writer.TakeWakeRequest();
    } else if (writing_) {
      return;
    } else {
      WriteToCall(next);
    }
    ++handed_;
    if (!resumable()) Forget(handed_);
  }
  if (owes_wake_ && !writing_) WriteToCall({});
}

void SessionStream::WriteToCall(const Slice& message) {
  ++sent_;
  if (rings_) rings_->writer.NoteSentByCall(sent_);
  call_->Send(Message(message));
  writing_ = true;
  owes_wake_ = false;
}

bool SessionStream::TakeFromRing() {
  if (!rings_ || rings_->reader.Peek(heard_) != local::RingReader::Next::kInRing) return false;
  const bool taken = rings_->reader.Take(from_ring_);
  if (const auto answer = taken ? codec::ParsePlainAnswer(from_ring_) : std::nullopt) {
    if (OnProgress(answer->header)) {
      handlers_.completed({.id = answer->id, .data = std::string(answer->data)});
    }
  } else if (v1::SessionResponse response; taken && response.ParseFromString(from_ring_)) {
    OnResponse(response);
  } else {
    handlers_.ended(Garbled());
  }
  return true;
}

bool SessionStream::DrainRing() {
  const uint64_t breaks = breaks_;
  while (TakeFromRing()) {
  }
  return breaks_ == breaks;
}

void SessionStream::OnReceived(const Message& message) {
  if (!DrainRing()) return;
  ++heard_;
  if (message.size() == 0) return;  // It only wakes.
  v1::SessionResponse response;
  if (!message.Parse(response)) return handlers_.ended(Garbled());
  OnResponse(response);
}

bool SessionStream::OnProgress(const codec::ProgressHeader& header) {
  if (resumable() && header.number != ++received_) {
    handlers_.ended(Garbled());
    return false;
  }
  if (header.acknowledged >= overflow_) overflow_ = 0;
  Forget(header.acknowledged);
  return true;
}

void SessionStream::OnResponse(v1::SessionResponse& response) {
  if (response.has_welcome()) {
    const v1::Welcome& welcome = response.welcome();
    if (welcome.version() != model::kProtocolVersion) {
      return handlers_.ended(model::Error(
          ErrorKind::kConnection, absl::StatusCode::kFailedPrecondition,
          fmt::format("arrayd {} speaks protocol version {} and this client version {}",
                      welcome.daemon_version(), welcome.version(), model::kProtocolVersion)));
    }
    const bool resumes = welcomed();
    if (!resumes) welcome_ = Decode(welcome);
    open_ = true;
    Forget(welcome.acknowledged());
    WriteNext();
    if (resumes) handlers_.resumed();
  } else if (response.has_progress()) {
    v1::Progress& progress = *response.mutable_progress();
    if (!OnProgress({progress.acknowledged(), progress.number()})) return;
    for (const v1::Rejection& rejection : progress.rejections()) {
      handlers_.rejected(codec::Decode(rejection.error()));
    }
    for (v1::Completion& completion : *progress.mutable_completions()) {
      handlers_.completed(codec::Decode(std::move(completion)));
    }
  }
}

void SessionStream::Forget(uint64_t sequence) {
  for (; !kept_.empty() && forgotten_.sequence < sequence; kept_.pop_front()) {
    forgotten_ = kept_.front().end;
  }
  if (asked_.sequence < forgotten_.sequence) asked_ = forgotten_;
  // A broken call may have brought the daemon more than its Welcome knew of.
  handed_ = std::max(handed_, forgotten_.sequence);
}

}  // namespace arrayd::client
