#include "client/src/transport/wire_session.h"

#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "client/src/transport/errors.h"
#include "client/src/transport/watcher.h"

namespace arrayd::client {
namespace {

namespace action = model::action;
using model::ErrorKind;
using model::Handle;
using model::Operation;

Tracer::Wait WaitFor(const Reply& reply) {
  if (reply.destination) return Tracer::Wait::kRead;
  return reply.transit.total_bytes > 0 ? Tracer::Wait::kUpload : Tracer::Wait::kWork;
}

bool WaitsForWork(const model::Action& action) {
  if (const auto* download = std::get_if<action::Download>(&action)) return !download->peek;
  return std::holds_alternative<action::Wait>(action) ||
         std::holds_alternative<action::RecordEvent>(action) ||
         std::holds_alternative<action::Publish>(action) ||
         std::holds_alternative<action::Map>(action);
}

}  // namespace

WireSession::WireSession(std::mutex& mutex, const model::Address& address,
                         const ConnectOptions& options, const Credentials& credentials,
                         std::unique_ptr<PrivateDaemon> daemon, Survivors& survivors,
                         uint64_t last_reply)
    : link(mutex, address, options, credentials, std::move(daemon), StreamHandlers(survivors),
           [this](const absl::Status& failure) {
             replies.FailAll(failure);
             batcher.Wake();
           }),
      replies(link.attention(), last_reply) {
  link.Connect();
  transfers.ShareMemory();
  if (transfers.side_socket() != nullptr) {
    RunBlocking(options, [this] {
      Lock lock(link.mutex());
      link.AttachRings(lock);
    });
  }
  try {
    flusher_ = link.StartThread([this](Lock& lock) { batcher.FlushUntilFailure(lock); });
    watcher_ = link.StartThread([this](Lock& lock) { Watch(lock, link, replies, resumer); });
  } catch (const std::system_error& error) {
    Close({});
    Throw("connect: cannot start a thread", ErrorKind::kMemory, error.what());
  }
}

SessionStream::Handlers WireSession::StreamHandlers(Survivors& survivors) {
  const auto resumed = [this] {
    link.keepalive().Heard();
    transfers.Resume();
  };
  const auto completed = [this, &survivors](model::Completion&& completion) {
    link.keepalive().Heard();
    if (!given_up_.ok() && absl::IsCancelled(completion.status) && !completion.write_failed)
      completion.status = given_up_;
    const ReplyPtr reply = replies.Answered(completion);
    survivors.NoteAnswer(reply.get(), completion);
    if (!reply) return;
    if (reply->destination) return transfers.OnDownloadAnswered(reply, completion);
    reply->completion = std::move(completion);
    replies.Finish(reply->id, reply->completion.status);
  };
  return {.resumed = resumed,
          .rejected = [this](const absl::Status& failure) { replies.unseen().AddGeneral(failure); },
          .completed = completed,
          .ended = [this](const absl::Status& cause) { resumer.OnSessionCallEnded(cause); }};
}

// The flusher and the watcher run none of the user's code, so neither can be the caller.
void WireSession::Close(std::string_view reason) {
  Lock lock(link.mutex());
  const bool says_farewell = !link.failed() && link.owes_farewell();
  link.Fail(model::Error(ErrorKind::kConnection, absl::StatusCode::kCancelled, reason));
  replies.unseen().Print();
  lock.unlock();
  if (flusher_.joinable()) flusher_.join();
  if (watcher_.joinable()) watcher_.join();
  lock.lock();
  if (says_farewell) link.SayFarewell(lock, /*when_broken=*/false);
  lock.unlock();
  // These two wait, which its destructor, perhaps under the lock, must not.
  replies.EndCallbacks();
  link.EndPrivateDaemon();
}

void WireSession::GiveUpResults(const absl::Status& reason) {
  if (!given_up_.ok()) return;
  given_up_ = reason;
  const auto wants_work = [](const Reply& reply) {
    return reply.upload == nullptr && (reply.waits_for_work || reply.is_peek);
  };
  for (const ReplyPtr& reply : replies.Matching(wants_work)) canceller.Abandon(*reply);
  batcher.ReleaseAll();
}

ReplyPtr WireSession::Request(Operation& operation, Handle buffer) {
  // Without writes none can have failed, so reads need not look out for each other.
  ReplyPtr reply = replies.Expect(operation.stream, writes.sent() > 0 ? buffer : 0);
  reply->waits_for_work = WaitsForWork(operation.action);
  operation.completion = reply->id;
  batcher.Add(operation);
  return reply;
}

void WireSession::AwaitAlone(Lock& lock, const Reply& reply) {
  Await(lock, reply);
  if (!reply.completion.status.ok()) ThrowOnce(lock, reply);
}

void WireSession::ThrowOnce(Lock& lock, const Reply& reply) {
  if (!link.failed()) {
    // The failure may also be on its way as a rejection, which this answer comes after.
    Operation round_trip{.action = action::Stats{}};
    Await(lock, *Request(round_trip));
  }
  replies.MarkSeen(reply);
  Throw(reply.completion.status);
}

ReplyPtr WireSession::RequestDownload(Operation& operation, Handle buffer,
                                      std::span<std::byte> destination, int64_t bytes) {
  const uint64_t transfer = transfers.RouteDownload(bytes);
  std::get<action::Download>(operation.action).transfer = transfer;
  ReplyPtr reply = Request(operation, buffer);
  reply->destination = destination;
  reply->transfer = transfer;
  reply->transit.total_bytes = bytes;
  return reply;
}

bool WireSession::Await(Lock& lock, const Reply& reply, Clock::time_point deadline) {
  if (reply.done) return true;
  batcher.SendAll();
  return link.Block(lock, [&reply] { return reply.done; }, deadline, WaitFor(reply));
}

void WireSession::FetchPage(Lock& lock, const ElementAddress& address, int64_t buffer_bytes) {
  if (!replies.has_room()) return;
  Operation operation{.action = action::Download{.peek = true}};
  operation.operands.emplace_back(
      model::ArrayOperand{address.buffer, pages.PageOf(address, buffer_bytes)});
  const ReplyPtr reply = Request(operation);
  reply->is_peek = true;
  pages.Expect(address, reply);
  const absl::Cleanup collect = [&] {
    if (!reply->done) replies.LeaveUnattended(*reply);
    pages.Collect();
  };
  const Clock::time_point deadline = Clock::now() + pages.patience();
  batcher.SendAll();
  link.Block(lock, [&] { return reply->done; }, deadline, Tracer::Wait::kRead);
}

void WireSession::Withdraw(Reply& reply) {
  if (reply.done) return;
  canceller.Abandon(reply);
  reply.transit.withdrawn = true;
  // The daemon holds on to the transfer until its call has run.
  replies.LeaveUnattended(reply);
}

bool WireSession::Conclude(Lock& lock, const Reply& reply, Clock::time_point deadline) {
  if (!Await(lock, reply, deadline)) return false;
  replies.MarkSeen(reply);
  if (!reply.completion.status.ok()) Throw(reply.completion.status);
  return RaiseUnseen(lock, reply.buffer, reply.id, deadline);
}

// An earlier read that nobody waits for may yet bring the one report of a failed write.
bool WireSession::RaiseUnseen(Lock& lock, Handle buffer, uint64_t before,
                              Clock::time_point deadline) {
  const auto answered = [&] { return !replies.HasEarlierRead(buffer, before); };
  if (!answered()) batcher.SendAll();
  if (!link.Block(lock, answered, deadline)) return false;
  if (const absl::Status unseen = replies.unseen().TakeFor(buffer, before); !unseen.ok())
    Throw(unseen);
  return true;
}

void WireSession::Synchronize(Lock& lock, std::optional<Handle> stream) {
  const uint64_t sent = writes.sent();
  const std::vector<ReplyPtr> earlier =
      replies.Matching([&](const Reply& reply) { return !stream || reply.stream == *stream; });
  std::vector<ReplyPtr> waits;
  for (const Handle each : stream ? std::set{*stream} : streams) {
    Operation operation{.action = action::Wait{}, .stream = each};
    waits.push_back(Request(operation));
  }
  const absl::Cleanup abandon = [&] {
    for (const ReplyPtr& wait : waits) canceller.Abandon(*wait);
  };

  for (const ReplyPtr& reply : earlier) Await(lock, *reply);
  for (const ReplyPtr& reply : waits) Await(lock, *reply);
  // The failed writes that the other waits have brought stay for the next call.
  for (const ReplyPtr& reply : waits) {
    replies.MarkSeen(*reply);
    if (!reply->completion.status.ok()) Throw(reply->completion.status);
  }
  if (!stream) writes.Confirm(sent);
  if (const absl::Status unseen = replies.unseen().TakeAny(); !unseen.ok()) Throw(unseen);
}

}  // namespace arrayd::client
