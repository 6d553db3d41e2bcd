#include "client/src/transport/succession.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <ranges>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "client/src/transport/errors.h"
#include "proto/model/quote.h"

namespace arrayd::client {
namespace {

namespace action = model::action;
using model::ErrorKind;
using model::Handle;
using std::chrono::milliseconds;

constexpr milliseconds kPatienceWithLock{1000};
// For a break to turn out either a pause or the session's end.
constexpr milliseconds kPatienceWithBreak{500};
// Nothing interrupts a fork.
constexpr milliseconds kPatienceAtFork{5000};

absl::Status Gone(std::string_view message) {
  return model::Error(ErrorKind::kConnection, absl::StatusCode::kFailedPrecondition, message);
}

bool HaveSameDevices(const Welcome& a, const Welcome& b) {
  return a.default_device == b.default_device &&
         std::ranges::equal(a.devices, b.devices, {}, &DeviceInfo::name, &DeviceInfo::name);
}

}  // namespace

Succession::Succession(const model::Address& address, const ConnectOptions& options,
                       std::unique_ptr<PrivateDaemon> daemon)
    : address_text_(model::ToString(address)),
      options_(options),
      credentials_(Check("connect", Credentials::For(address, options))),
      is_private_(daemon != nullptr) {
  Adopt(std::make_shared<WireSession>(mutex_, address, options, credentials_, std::move(daemon),
                                      survivors_, 0));
  at_fork_.emplace(AtFork::Hooks{.before = [this] { BeforeFork(); },
                                 .in_parent = [this] { mutex_.unlock(); },
                                 .in_child = [this] { InChild(); }});
  at_exit_.emplace([this] { OnExit(); }, credentials_.encrypts());
}

Succession::~Succession() {
  End("the session was closed first: keep it, or the event, until it happens", nullptr);
}

void Succession::Close() { End("the session has been closed", options_.check_interrupt); }

void Succession::End(std::string_view reason, const std::function<void()>& check_interrupt) {
  const absl::Status closed =
      model::Error(ErrorKind::kConnection, absl::StatusCode::kCancelled, reason);
  std::exception_ptr interruption;
  Lock lock(mutex_);
  // It stays current meanwhile, so that an exit on another thread still waits for the writes.
  if (const std::shared_ptr<WireSession> session = current_) {
    try {
      session->writes.Settle(lock, [&] {
        // The writes may be queued behind work whose results nobody can read any more.
        end_ = closed;
        session->GiveUpResults(closed);
        lock.unlock();
        const absl::Cleanup relock = [&lock] { lock.lock(); };
        if (check_interrupt) check_interrupt();
      });
    } catch (...) {
      interruption = std::current_exception();
    }
  }
  end_ = closed;
  const std::shared_ptr<WireSession> session =
      current_ ? Retire(end_, Survivor::Writes::kUnknown) : nullptr;
  lock.unlock();
  if (session) session->Close(reason);
  if (interruption) std::rethrow_exception(interruption);
}

void Succession::Prepare(Lock& lock, Purpose purpose, std::span<const Handle> handles) {
  // Each step may let go of the lock, and so starts over.
  while (true) {
    if (!end_.ok()) Throw(end_);
    std::optional<Handle> missing;
    for (const Handle handle : handles) {
      if (!IsStale(handle)) continue;
      const Survivor* survivor = survivors_.Find(handle);
      if (survivor == nullptr) Throw(losses_.lower_bound(handle)->second);
      if (IsStale(survivor->handle)) missing = handle;
    }
    if (is_ready() && !missing) return;

    const std::shared_ptr<WireSession> session = current_;
    if (session == nullptr) {
      reopener_ ? AwaitReopening(lock) : Reopen(lock);
    } else if (const absl::Status failure = session->link.failure(); !failure.ok()) {
      if (!reopens_) Throw(failure);
      Retire(
          Gone(fmt::format("this array or event is gone with the session that made it; make "
                           "it again. Only named arrays outlive a session. That one ended so: {}",
                           std::string(failure.message()))),
          Survivor::Writes::kUnknown);
      lock.unlock();
      const absl::Cleanup relock = [&lock] { lock.lock(); };
      RunBlocking(options_, [&] { session->Close({}); });
    } else if (session->batcher.has_rested()) {
      CatchUp(lock, *session);
    } else if (missing) {
      Revive(lock, *missing);
    } else if (purpose == Purpose::kAsk) {
      return;
    } else {
      // The wait comes before an operation and not after it, so that none parts it from its
      // releases.
      const auto clear = [&] { return session->link.failed() || session->has_room(); };
      session->link.Block(lock, clear, kNever, Tracer::Wait::kBacklog);
    }
  }
}

Handle Succession::FirstHandle(Lock& lock, const model::Completion& attached) {
  for (const Handle handle : survivors_.Named(attached.named.front(), last_stale_)) {
    try {
      // Another thread may have released it meanwhile, which throws too.
      Prepare(lock, Purpose::kAsk, {&handle, 1});
      if (Renewed(handle).first_handle == attached.address) return Renewed(handle).buffer;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): then it is another array.
    }
  }
  return attached.address;
}

bool Succession::Outlived(Reply& reply) {
  if (current_ != nullptr && (reply.id == 0 || reply.id > last_stale_reply_)) return false;
  // Only a fork leaves one undone.
  if (!std::exchange(reply.done, true)) reply.completion.status = losses_.rbegin()->second;
  return true;
}

void Succession::Adopt(std::shared_ptr<WireSession> session) {
  current_ = std::move(session);
  welcome_ = &welcomes_.emplace_back(current_->link.welcome());
}

std::shared_ptr<WireSession> Succession::Retire(const absl::Status& loss, Survivor::Writes writes) {
  losses_.try_emplace(NewHandle(), loss);
  last_stale_ = last_handle_;
  last_stale_reply_ = current_->replies.last_id();
  survivors_.EndSession(writes);
  return std::exchange(current_, nullptr);
}

// Nobody reads while a session rests. If the daemon has restarted meanwhile, the caller's work
// should go to the new one, and not be lost on the way to the old.
void Succession::CatchUp(Lock& lock, WireSession& session) {
  session.batcher.EndRest();
  if (!reopens_) return;
  Link& link = session.link;
  link.poller().Await(lock, [&] { return !link.stream().open(); }, Clock::time_point());
  const auto is_settled = [&] { return link.failed() || link.stream().open(); };
  if (!is_settled()) link.Block(lock, is_settled, Clock::now() + kPatienceWithBreak);
}

void Succession::Reopen(Lock& lock) {
  const Welcome& before = welcome();
  ConnectOptions options = options_;
  if (is_inherited_ && before.default_device != 0)
    options.device = before.devices[before.default_device].name;
  const uint64_t last_reply = last_stale_reply_;
  std::shared_ptr<WireSession> session;
  reopener_ = std::this_thread::get_id();
  reopening_ = absl::OkStatus();
  {
    lock.unlock();
    absl::Status failure;
    const absl::Cleanup relock = [&] {
      lock.lock();
      reopener_.reset();
      reopening_ = failure;
      ++reopenings_;
    };
    try {
      // A worker that has given up its rights may have to go on with what its parent read.
      credentials_.secrets().ReadAgain().IgnoreError();
      session = std::make_shared<WireSession>(mutex_, credentials_.route().address(), options,
                                              credentials_, nullptr, survivors_, last_reply);
    } catch (const Error& error) {
      failure = ToStatus(error);
    }
  }
  if (session == nullptr) {
    reopening_ = model::InContext(
        is_inherited_ ? "a forked child needs a session of its own" : "opening the session again",
        reopening_);
    Throw(reopening_);
  }
  is_inherited_ = false;
  if (!end_.ok()) {
    lock.unlock();
    const absl::Cleanup relock = [&lock] { lock.lock(); };
    return RunBlocking(options_, [&] { session->Close({}); });
  }
  Adopt(std::move(session));
  // The caller has chosen a device from the earlier list.
  if (!HaveSameDevices(before, welcome())) {
    Throw(Gone(
        fmt::format("the daemon at {} is back, but with other devices; try again", address_text_)));
  }
}

// It shares the other thread's failure, or else each waiter would add a timeout of its own.
void Succession::AwaitReopening(Lock& lock) {
  if (reopener_ == std::this_thread::get_id())
    Throw(Gone("this thread is in the middle of opening the session again"));
  const uint64_t before = reopenings_;
  {
    lock.unlock();
    const absl::Cleanup relock = [&lock] { lock.lock(); };
    RunBlocking(options_, [&] {
      // A condition variable that had waiters is of no use after a fork.
      for (Lock inner(mutex_); reopenings_ == before; inner.lock()) {
        inner.unlock();
        std::this_thread::sleep_for(milliseconds(1));
        if (options_.check_interrupt) options_.check_interrupt();
      }
    });
  }
  if (!reopening_.ok()) Throw(reopening_);
}

void Succession::Revive(Lock& lock, Handle handle) {
  const std::shared_ptr<WireSession> session = current_;
  Survivor& survivor = *survivors_.Find(handle);
  if (!std::holds_alternative<action::Attach>(survivor.actions.back())) {
    const Handle made = NewHandle();
    session->batcher.Add({.action = survivor.actions.back(), .results = {made}});
    if (std::holds_alternative<action::OpenStream>(survivor.actions.back()))
      session->streams.insert(made);
    survivor.handle = made;
    return;
  }

  const std::vector<model::Action> actions = survivor.actions;
  absl::Status refusal;
  for (const model::Action& attach : std::views::reverse(actions)) {
    const absl::Status status =
        AttachAgain(lock, *session, handle, std::get<action::Attach>(attach));
    if (status.ok()) return;
    refusal.Update(status);
  }
  session->link.CheckAlive();
  const std::string what =
      fmt::format("the array {} cannot be had again, after a fork or the loss of its session",
                  model::Quote(std::get<action::Attach>(actions.back()).name));
  if (model::KindOf(refusal) != ErrorKind::kName) Throw(what, refusal);
  Throw(Gone(fmt::format("{}: {}. Attach the name anew to get what it has now, if anything", what,
                         std::string(refusal.message()))));
}

absl::Status Succession::AttachAgain(Lock& lock, WireSession& session, Handle handle,
                                     action::Attach attach) {
  const auto lost = [](std::string_view cause) { return model::Error(ErrorKind::kName, cause); };
  constexpr std::string_view kUnconfirmed =
      "it had a write that nobody had waited for, which may be lost";
  Survivor* array = survivors_.Find(handle);
  if (array == nullptr) return absl::OkStatus();
  if (array->writes == Survivor::Writes::kUnknown) return lost(kUnconfirmed);
  attach.identity = survivors_.IdentityOf(*array);
  const Handle made = NewHandle();
  model::Operation operation{.action = std::move(attach), .results = {made}};
  const ReplyPtr reply = session.Request(operation);
  ++survivors_.naming;
  const absl::Cleanup named = [this] { --survivors_.naming; };
  absl::Cleanup release = [&] {
    if (!session.link.failed()) session.batcher.Release(made);
  };
  session.Await(lock, *reply);
  const model::Completion& answer = reply->completion;
  if (!answer.status.ok()) return answer.status;

  // Another thread may have been first, or have released it.
  array = survivors_.Find(handle);
  if (array == nullptr || !IsStale(array->handle)) return absl::OkStatus();
  const auto identity =
      answer.named.size() == 1 ? model::ParseIdentity(answer.named[0].identity) : std::nullopt;
  if (!identity) return lost("the daemon is too old to tell whether it has that very array");
  if (array->writes == Survivor::Writes::kQueued && identity->buffer != array->identity.buffer)
    return lost(kUnconfirmed);
  if (answer.named[0].buffer_bytes != array->bytes) return lost("it has another size now");
  if (answer.named[0].device != array->device) return lost("it lies on another device now");
  std::move(release).Cancel();
  array->handle = made;
  array->first_handle = answer.address;
  array->writes = Survivor::Writes::kConfirmed;
  survivors_.Identify(*array, answer.named[0]);
  return absl::OkStatus();
}

// Keeps the lock. The child must see the writes that came before the fork, as it would NumPy's. It
// does once the daemon has queued them, and any answer shows that.
void Succession::BeforeFork() noexcept {
  Lock lock(mutex_);
  has_queued_writes_ = false;
  const std::shared_ptr<WireSession> session = current_;
  if (session != nullptr && !session->link.failed() && survivors_.has_unconfirmed_writes()) {
    try {
      model::Operation operation{.action = action::Stats{}};
      const ReplyPtr reply = session->Request(operation);
      session->batcher.SendAll();
      const auto is_done = [&] { return reply->done; };
      has_queued_writes_ =
          session->link.poller().Await(lock, is_done, Clock::now() + kPatienceAtFork) &&
          reply->completion.status.ok();
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the child will raise.
    }
  }
  lock.release();
}

void Succession::InChild() noexcept {
  const Lock lock(mutex_, std::adopt_lock);
  if (reopener_) ++reopenings_;
  reopener_.reset();
  survivors_.naming = 0;
  if (current_ == nullptr) return;
  if (!reopens_) end_.Update(current_->link.failure());
  is_inherited_ = true;
  const absl::Status loss = Gone(
      "this array or event is private to the process that forked this one. A child can use what "
      "its parent has published or attached: call publish() on the array before the fork, or give "
      "the child its elements");
  current_->link.Disown(loss);
  // Never destroyed: its threads are not here, and what it owns is the parent's.
  // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): a fork has no way to fail here.
  static auto* const inherited = new std::vector<std::shared_ptr<WireSession>>;
  inherited->push_back(
      Retire(loss, has_queued_writes_ ? Survivor::Writes::kQueued : Survivor::Writes::kUnknown));
}

// The session goes on meanwhile, because other threads and later destructors may still use it.
void Succession::OnExit() {
  // A signal handler may have called exit with the lock held, or in the middle of a wait.
  Lock lock(mutex_, std::defer_lock);
  const Clock::time_point deadline = Clock::now() + kPatienceWithLock;
  while (!lock.try_lock() && Clock::now() < deadline) std::this_thread::yield();
  if (!lock || current_ == nullptr) return;
  const std::shared_ptr<WireSession> session = current_;
  Link& link = session->link;
  if (!link.poller().led_by_this_thread()) session->writes.Settle(lock);
  if (!link.failed() && link.owes_farewell()) link.SayFarewell(lock, /*when_broken=*/true);
}

}  // namespace arrayd::client
