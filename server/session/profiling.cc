#include <deque>
#include <mutex>
#include <string>
#include <utility>

#include "proto/codec/profile.h"
#include "proto/model/error.h"
#include "server/engine/recorder.h"
#include "server/session/waiting.h"

namespace arrayd::session {

// Thread-safe, because a notifier makes it.
class ProfilePages {
 public:
  void Fill(const model::ProfileReport& report) {
    std::deque<std::string> pages = codec::EncodePages(report);
    const std::lock_guard lock(mutex_);
    pages_ = std::move(pages);
  }

  std::string TakeNext() {
    const std::lock_guard lock(mutex_);
    if (pages_.empty()) return {};
    std::string page = std::move(pages_.front());
    pages_.pop_front();
    return page;
  }

 private:
  std::mutex mutex_;
  std::deque<std::string> pages_;
};

namespace {

absl::Status Stop(Call& call) {
  engine::Engine& engine = call.session.engine;
  const std::shared_ptr<engine::Recorder> recorder = engine.StopRecording();
  if (recorder == nullptr) {
    return model::Error(model::ErrorKind::kValue, "the session is not being profiled");
  }
  Answers::Later later{.held_bytes = recorder->held_bytes()};
  for (const int stream : recorder->BusyStreams()) {
    ARRAYD_ASSIGN_OR_RETURN(const schedule::Milestone end,
                            engine.queues().Record(stream, kernels::Timing::kUntimed));
    for (auto& event : end.events()) later.outcome.events.push_back(std::move(event));
  }
  call.session.profile = std::make_shared<ProfilePages>();
  later.fill = [recorder, pages = call.session.profile](model::Completion& completion) {
    pages->Fill(std::move(*recorder).Finish());
    completion.data = pages->TakeNext();
    return absl::OkStatus();
  };
  call.CompleteAfter(std::move(later));
  return absl::OkStatus();
}

}  // namespace

absl::Status Run(Call& call, const model::action::Profile& action) {
  using enum model::action::Profile::Command;
  State& session = call.session;
  if (action.command == kStop) return Stop(call);
  if (action.command == kStart) {
    session.profile.reset();
    session.engine.StartRecording(session.resources.places);
  }
  call.step.Close();
  session.answers.Send({.id = call.operation.completion,
                        .data = session.profile ? session.profile->TakeNext() : ""});
  return absl::OkStatus();
}

}  // namespace arrayd::session
