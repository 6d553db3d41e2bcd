#include "client/src/transport/channel.h"

#include <grpc/grpc_security.h>
#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#endif

#include <array>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "proto/codec/grpc_status.h"
#include "proto/model/error.h"

namespace arrayd::client {
namespace {

constexpr std::chrono::milliseconds kClosePatience{200};

grpc_arg IntegerArgument(const char* key, int value) {
  return {.type = GRPC_ARG_INTEGER, .key = const_cast<char*>(key), .value = {.integer = value}};
}

std::string ToString(const grpc_slice& slice) {
  return {reinterpret_cast<const char*>(GRPC_SLICE_START_PTR(slice)), GRPC_SLICE_LENGTH(slice)};
}

}  // namespace

Call::~Call() {
  if (call_ != nullptr) grpc_call_unref(call_);
  grpc_metadata_array_destroy(&headers_);
  grpc_metadata_array_destroy(&trailers_);
  grpc_slice_unref(reason_);
  for (const grpc_metadata& entry : metadata_) {
    grpc_slice_unref(entry.key);
    grpc_slice_unref(entry.value);
  }
}

void Call::Start(grpc_channel* channel, grpc_completion_queue* queue,
                 const Credentials::Metadata& metadata) {
  for (const auto& [key, value] : metadata) {
    metadata_.push_back({.key = grpc_slice_from_copied_buffer(key.data(), key.size()),
                         .value = grpc_slice_from_copied_buffer(value.data(), value.size())});
  }
  call_ = grpc_channel_create_call(channel, nullptr, GRPC_PROPAGATE_DEFAULTS, queue,
                                   grpc_slice_from_static_string(method_), nullptr,
                                   gpr_inf_future(GPR_CLOCK_MONOTONIC), nullptr);
  std::array<grpc_op, 3> operations{};
  operations[0].op = GRPC_OP_SEND_INITIAL_METADATA;
  operations[0].data.send_initial_metadata.count = metadata_.size();
  operations[0].data.send_initial_metadata.metadata = metadata_.data();
  operations[1].op = GRPC_OP_RECV_INITIAL_METADATA;
  operations[1].data.recv_initial_metadata.recv_initial_metadata = &headers_;
  operations[2].op = GRPC_OP_RECV_STATUS_ON_CLIENT;
  operations[2].data.recv_status_on_client = {&trailers_, &code_, &reason_, nullptr};
  Begin(ending_, operations);
  receiving_.in_flight = true;  // As good as, if it has to wait for room.
  if (HasRoom()) Receive();
  OnStarted();
}

void Call::Send(Message message, bool last) {
  outgoing_ = std::move(message);
  std::array<grpc_op, 2> operations{};
  operations[0].op = GRPC_OP_SEND_MESSAGE;
  operations[0].data.send_message.send_message = outgoing_.get();
  operations[1].op = GRPC_OP_SEND_CLOSE_FROM_CLIENT;
  Begin(sending_, std::span(operations).first(last ? 2 : 1));
}

void Call::Receive() {
  grpc_op operation{};
  operation.op = GRPC_OP_RECV_MESSAGE;
  operation.data.recv_message.recv_message = &incoming_;
  Begin(receiving_, {&operation, 1});
}

void Call::Begin(Step& step, std::span<const grpc_op> operations) {
  step.in_flight = grpc_call_start_batch(call_, operations.data(), operations.size(), &step,
                                         nullptr) == GRPC_CALL_OK;
  if (!step.in_flight) {
    grpc_call_cancel_with_status(call_, GRPC_STATUS_INTERNAL, "gRPC refused an operation", nullptr);
  }
}

void Call::Cancel() { grpc_call_cancel(call_, nullptr); }

bool Call::Advance(Step& step, bool succeeded) {
  step.in_flight = false;
  if (&step == &sending_) {
    outgoing_ = {};
    // A failed send needs no handler: the call is over, and its status says why.
    if (succeeded && !muted_) OnSent();
  } else if (&step == &receiving_) {
    const Message message(std::exchange(incoming_, nullptr));
    if (message && !muted_) OnReceived(message);
    if (message && !muted_) {
      receiving_.in_flight = true;  // As good as: the call is not over before that has ended.
      return true;
    }
  }
  if (!ending_.in_flight && !receiving_.in_flight && !std::exchange(muted_, true)) {
    OnFinished(FinalStatus());
  }
  return false;
}

absl::Status Call::FinalStatus() const {
  if (code_ == GRPC_STATUS_OK) return absl::OkStatus();
  for (const grpc_metadata& entry : std::span(trailers_.metadata, trailers_.count)) {
    if (grpc_slice_str_cmp(entry.key, "grpc-status-details-bin") == 0) {
      return codec::FromGrpc(
          {static_cast<grpc::StatusCode>(code_), ToString(reason_), ToString(entry.value)});
    }
  }
  return model::Error(model::ErrorKind::kConnection, static_cast<absl::StatusCode>(code_),
                      ToString(reason_));
}

Channel::Ptr Channel::Open(std::string target, Credentials credentials) {
  // Never shut down: sessions may be destroyed during exit, in any order.
  static std::once_flag initialized;
  std::call_once(initialized, grpc_init);
  return Ptr(new Channel(std::move(target), std::move(credentials)));
}

Channel::Channel(std::string target, Credentials credentials)
    : target_(std::move(target)),
      credentials_(std::move(credentials)),
      queue_(grpc_completion_queue_create_for_next(nullptr)) {
  Renew();
}

void Channel::Renew() {
  if (channel_ != nullptr) grpc_channel_destroy(channel_);
  std::array arguments = {
      IntegerArgument(GRPC_ARG_ENABLE_HTTP_PROXY, 0),
      // A shared pool would pass one session's failed connect on to the next, as back-off.
      IntegerArgument(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1),
      // Neither is used, and both cost time on every message.
      IntegerArgument(GRPC_ARG_ENABLE_RETRIES, 0),
      IntegerArgument(GRPC_ARG_ENABLE_DEADLINE_CHECKS, 0),
      // Messages are read in place, so they must arrive uncompressed.
      IntegerArgument(GRPC_COMPRESSION_CHANNEL_ENABLED_ALGORITHMS_BITSET, 1 << GRPC_COMPRESS_NONE),
  };
  const grpc_channel_args all = {arguments.size(), arguments.data()};
  grpc_channel_credentials* credentials = credentials_.NewChannelCredentials();
  channel_ = grpc_channel_create(target_.c_str(), credentials, &all);
  grpc_channel_credentials_release(credentials);
}

Channel::~Channel() {
  grpc_channel_destroy(channel_);
  grpc_completion_queue_shutdown(queue_);
  grpc_completion_queue_destroy(queue_);
}

void Channel::Close::operator()(Channel* channel) const {
  channel->Abort();
  if (channel->Drain(kClosePatience)) {
    delete channel;
    return;
  }
  // gRPC holds even a cancelled send until the socket takes it or breaks, which for a stopped
  // daemon may be never.
  try {
    std::thread([channel] {
      while (!channel->Drain(std::chrono::hours(1))) {
      }
      delete channel;
    }).detach();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): a leak beats a hang.
  }
}

void Channel::Start(std::unique_ptr<Call> call, const Credentials::Metadata& metadata) {
  Call* started = call.get();
  calls_.emplace(started, std::move(call));
  if (!started->HasRoom()) paused_.push_back(started);
  started->Start(channel_, queue_, metadata);
}

void Channel::Abort() {
  for (const auto& [call, owner] : calls_) {
    call->muted_ = true;
    call->Cancel();
  }
}

bool Channel::Pump() {
  bool pumped = false;
  for (const auto& [call, owner] : calls_) pumped |= !call->muted_ && call->Pump();
  return pumped;
}

absl::InlinedVector<Awaited, 4> Channel::awaited(bool all) const {
  absl::InlinedVector<Awaited, 4> list;
  for (const auto& [call, owner] : calls_) {
    if (call->muted_ || (!all && call->sending_.in_flight)) continue;
    if (const std::optional<Awaited> awaited = call->awaited()) list.push_back(*awaited);
  }
  return list;
}

void Channel::ResumeReading() {
  for (const auto& [call, owner] : calls_) {
    if (!call->muted_) call->OfferRoom();
  }
  std::erase_if(paused_, [](Call* call) {
    const bool reads = call->muted_ || call->HasRoom();
    if (reads) call->Receive();
    return reads;
  });
}

std::optional<grpc_event> Channel::Poll(std::chrono::nanoseconds timeout) {
  // gRPC rounds a deadline up to a millisecond, so "now" would block.
  const gpr_timespec deadline = timeout.count() > 0
                                    ? gpr_time_from_nanos(timeout.count(), GPR_TIMESPAN)
                                    : gpr_inf_past(GPR_CLOCK_MONOTONIC);
  const grpc_event event = grpc_completion_queue_next(queue_, deadline, nullptr);
  if (event.type != GRPC_OP_COMPLETE) return std::nullopt;
  return event;
}

void Channel::Dispatch(const grpc_event& event) {
  auto& step = *static_cast<Call::Step*>(event.tag);
  Call* call = step.call;
  if (call->Advance(step, event.success != 0)) paused_.push_back(call);
  if (call->idle()) calls_.erase(call);
}

bool Channel::Drain(std::chrono::nanoseconds patience) {
  while (!calls_.empty()) {
    ResumeReading();
    const std::optional<grpc_event> event = Poll(patience);
    if (!event) return false;
    Dispatch(*event);
  }
  return true;
}

}  // namespace arrayd::client
