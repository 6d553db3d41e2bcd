#include "client/src/transport/canceller.h"

#include <memory>
#include <new>
#include <utility>

#include "arrayd/v1/service.pb.h"
#include "client/src/transport/calls.h"
#include "client/src/transport/errors.h"

namespace arrayd::client {
namespace {

// A call that fails with its connection does so a moment before the session's own is found broken.
constexpr std::chrono::seconds kTimeToBreak{1};

void Start(Link& link, v1::CancelWorkRequest request, Finished finished) {
  request.set_session_id(link.welcome().session_id);
  link.channel().Start(MakeUnary("/arrayd.v1.ArrayService/CancelWork", request.SerializeAsString(),
                                 std::move(finished)));
}

}  // namespace

void Canceller::CancelAll(Lock& lock) {
  SessionStream& stream = link_.stream();
  batcher_.SendAll();
  v1::CancelWorkRequest request;
  request.set_through_sequence(stream.last_sequence());
  while (true) {
    link_.Block(lock, [&] { return stream.open() || link_.failed(); });
    link_.CheckAlive();
    const auto broken = [&, breaks = stream.breaks()] { return stream.breaks() != breaks; };
    const auto answer = std::make_shared<std::optional<absl::Status>>();
    Start(link_, request,
          [answer](const absl::Status& status) { *answer = ExplainRefusal(status); });
    link_.Block(lock, [&] { return answer->has_value() || broken(); });
    const absl::Status status = answer->value_or(absl::UnavailableError("the connection broke"));
    if (status.ok()) return;
    const bool may_be_broken = model::KindOf(status) == model::ErrorKind::kConnection;
    if (!may_be_broken || !link_.Block(lock, broken, Clock::now() + kTimeToBreak))
      Throw(model::InContext("cancel", status));
  }
}

void Canceller::Abandon(const Reply& reply) noexcept {
  if (reply.done || link_.failed()) return;
  try {
    abandoned_.push_back(reply.id);
    if (sending_ != link_.stream().breaks()) SendAbandoned();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the work then runs to its end.
  }
}

// One call at a time, as a loop may give up a wait every few microseconds.
void Canceller::SendAbandoned() {
  sending_.reset();
  if (abandoned_.empty() || !link_.stream().open()) return;
  v1::CancelWorkRequest request;
  request.mutable_abandoned()->Assign(abandoned_.begin(), abandoned_.end());
  abandoned_.clear();
  Start(link_, std::move(request), [this](const absl::Status& /*status*/) { SendAbandoned(); });
  sending_ = link_.stream().breaks();
}

}  // namespace arrayd::client
