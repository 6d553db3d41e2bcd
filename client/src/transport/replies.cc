#include "client/src/transport/replies.h"

#include "client/src/transport/errors.h"

namespace arrayd::client {

ReplyPtr Replies::Expect(model::Handle stream, model::Handle buffer) {
  auto reply = std::make_shared<Reply>();
  reply->id = ++last_id_;
  reply->stream = stream;
  reply->buffer = buffer;
  owed_.emplace(reply->id, reply);
  if (buffer != 0) unanswered_reads_.emplace(buffer, reply->id);
  return reply;
}

ReplyPtr Replies::Answered(const model::Completion& completion) {
  const auto found = owed_.find(completion.id);
  if (found == owed_.end()) return nullptr;
  Reply& reply = *found->second;
  unanswered_reads_.erase({reply.buffer, reply.id});
  reply.completion.write_failed = completion.write_failed;
  if (completion.write_failed) unseen_->AddWrite(reply.id, reply.buffer, completion.status);
  return found->second;
}

void Replies::Finish(uint64_t id, const absl::Status& status) {
  const auto entry = owed_.extract(id);
  if (entry.empty()) return;
  Reply& reply = *entry.mapped();
  reply.completion.status = status;
  reply.done = true;
  if (reply.unattended) --unattended_;
  if (reply.owner) callbacks_.Post([owner = std::move(reply.owner)] {});
  for (Callback& callback : std::exchange(reply.callbacks, {})) {
    PostCallback(reply, std::move(callback));
  }
}

void Replies::FailAll(const absl::Status& failure) {
  unanswered_reads_.clear();
  while (!owed_.empty()) Finish(owed_.begin()->first, failure);
}

void Replies::LeaveUnattended(Reply& reply, std::shared_ptr<const void> owner) {
  if (owner) reply.owner = std::move(owner);
  if (!std::exchange(reply.unattended, true) && unattended_++ == 0) watcher_.notify_one();
}

void Replies::Then(Reply& reply, Callback callback) {
  callbacks_.EnsureStarted();
  if (reply.done) return PostCallback(reply, std::move(callback));
  reply.callbacks.push_back(std::move(callback));
  LeaveUnattended(reply);
}

bool Replies::Cancel(Reply& carrier) {
  if (carrier.done || carrier.transit.committed) return false;
  if (!carrier.destination && carrier.transit.total_bytes == 0) return false;
  carrier.transit.withdrawn = true;

  // The caller hears now, but the daemon holds on to the transfer until its call has run.
  const auto heir = std::make_shared<Reply>(Reply{.id = carrier.id,
                                                  .stream = carrier.stream,
                                                  .buffer = carrier.buffer,
                                                  .destination = carrier.destination,
                                                  .transfer = carrier.transfer,
                                                  .transit = carrier.transit});
  Finish(carrier.id,
         model::InContext(carrier.destination ? "download" : "upload",
                          model::Error(model::ErrorKind::kCancelled, "the client cancelled it")));
  owed_.emplace(heir->id, heir);
  LeaveUnattended(*heir);
  return true;
}

// This holds what the daemon owes within its limits, and within what it keeps for a resume.
bool Replies::has_room() const {
  constexpr size_t kMaxReplies = 32768;
  return owed_.size() < kMaxReplies;
}

bool Replies::HasEarlierRead(model::Handle buffer, uint64_t id) const {
  const auto first = unanswered_reads_.lower_bound({buffer, 0});
  return first != unanswered_reads_.end() && *first < std::pair(buffer, id);
}

std::vector<ReplyPtr> Replies::Matching(absl::FunctionRef<bool(const Reply&)> wanted) const {
  std::vector<ReplyPtr> matching;
  for (const auto& [id, reply] : owed_) {
    if (wanted(*reply)) matching.push_back(reply);
  }
  return matching;
}

// A cancelled reply has the id of its heir, but not the failed write that the heir may bring.
void Replies::MarkSeen(const Reply& reply) {
  const model::Completion& seen = reply.completion;
  if (!seen.status.ok()) unseen_->MarkSeen(seen.write_failed ? reply.id : 0, seen.status);
}

void Replies::PostCallback(const Reply& reply, Callback callback) {
  const absl::Status& status = reply.completion.status;
  MarkSeen(reply);
  callbacks_.Post([callback = std::move(callback), status, unseen = unseen_] {
    absl::Status thrown;
    try {
      return callback(status.ok() ? std::nullopt : std::optional(ToError(status)));
    } catch (const Error& error) {
      thrown = ToStatus(error);
    } catch (const std::exception& error) {
      thrown = model::Error(model::ErrorKind::kInternal, error.what());
    } catch (...) {
      thrown = model::Error(model::ErrorKind::kInternal, "an exception of an unknown type");
    }
    unseen->AddGeneral(model::InContext("a callback threw", thrown));
  });
}

}  // namespace arrayd::client
