#include "server/engine/engine.h"

#include <utility>

#include "proto/model/error.h"
#include "server/engine/recorder.h"

namespace arrayd::engine {

Verdict Outcome::Await() const {
  for (const auto& event : events) {
    if (absl::Status status = event->Wait(); !status.ok()) return {std::move(status)};
  }
  return judge ? judge() : Verdict{};
}

Engine::Engine(memory::Places& places, tenant::Tenant& tenant, memory::Allocator& allocator,
               tenant::Counts& counts, uint64_t session)
    : queues_(places, tenant.shares(), session),
      launcher_(allocator, tenant, places, queues_, counts, session),
      evaluator_(launcher_, tenant.queued(), tenant.memory().Limit(0)),
      copies_(evaluator_, queues_, places.spares(), counts),
      versions_(evaluator_, launcher_, copies_, queues_, tenant.memory(), session),
      writer_(evaluator_, launcher_, places.spares()),
      counts_(counts),
      short_path_(*this, static_cast<int>(places.size())) {
  doubts_.Heed(queues_.interrupted());
  evaluator_.OnShortage([this] { short_path_.DropKept(); });
}

BufferPtr Engine::Attach(std::shared_ptr<memory::NamedBuffer> named, int64_t bytes, int place) {
  auto buffer =
      std::make_shared<Buffer>(Buffer{.bytes = bytes, .place = place, .named = std::move(named)});
  if (buffer->named == nullptr) {
    buffer->value = std::make_shared<plan::Node>(plan::Origin{.place = place},
                                                 *model::DenseLayout(model::DType::kUInt8, {0}));
  }
  return buffer;
}

void Engine::Retain(Buffer& buffer) {
  ++buffer.handles;
  if (buffer.named == nullptr) ++buffer.value->handles;
}

void Engine::Release(Buffer& buffer) {
  --buffer.handles;
  if (buffer.named != nullptr || --buffer.value->handles > 0) return;
  copies_.Forget(*buffer.value);
  if (buffer.value->pending()) return;
  writer_.Forget(*buffer.value);
  evaluator_.Review(buffer.value);
}

absl::StatusOr<schedule::Milestone> Engine::Finish(int stream, kernels::Timing timing) {
  writer_.ForgetAll();
  evaluator_.StartStream(stream, plan::Reason::kWanted);
  return queues_.Record(stream, timing);
}

Outcome Engine::OutcomeOfWrites(std::optional<int> stream) {
  Outcome outcome{.judge = [this] { return doubts_.JudgeWrites(); }};
  if (!stream) outcome.events = versions_.VisibleWrites();
  // The session's own stream answers for those that have been released.
  const auto chosen = [&](int other) {
    return !stream || other == *stream || (*stream == 0 && queues_.IsClosed(other));
  };
  doubts_.AddEventsOfWrites(chosen, outcome.events);
  return outcome;
}

void Engine::StartBacklog() {
  short_path_.DropKept();
  writer_.ForgetAll();
  doubts_.Tidy();
  evaluator_.StartAll();
}

bool Engine::StopUnwanted() {
  return errands().StopUnwanted([this] { return doubts_.UnwantedWords(); });
}

void Engine::FailStopped() {
  const Errands::Damage damage = errands().TakeDamage();
  if (!damage.unfinished.empty()) writer_.ForgetAll();
  for (const plan::NodePtr& node : damage.unfinished) {
    copies_.Forget(*node);
    node->mapped = false;
    node->Fail(model::InContext(node->origin.name, Cancelled()));
  }
  for (const BufferPtr& buffer : damage.unwritten) {
    Buffer released;
    NoteWrite(buffer != nullptr ? *buffer : released,
              Doubts::Spoiled(model::InContext("write", Cancelled())), /*stream=*/0);
  }
}

void Engine::NoteWrite(Buffer& target, DoubtPtr operands, int stream) {
  if (target.number == 0) target.number = ++last_buffer_number_;
  target.doubt =
      doubts_.AfterWrite(std::move(target.doubt), std::move(operands), target.number, stream);
}

void Engine::StartRecording(memory::Places& places) {
  launcher_.ExchangeRecorder(
      std::make_shared<Recorder>(places, ++profiles_, short_path_.picoseconds()));
}

std::shared_ptr<Recorder> Engine::StopRecording() {
  if (Recorder* running = recorder()) {
    for (const plan::NodePtr& node : evaluator_.Unstarted()) running->NotePending(*node);
  }
  return launcher_.ExchangeRecorder(nullptr);
}

void Engine::AddStats(std::map<std::string, int64_t>& stats) const {
  stats["kernels_launched"] = launcher_.kernels_launched() + short_path_.runs();
  stats["device_copies"] = copies_.moves();
  stats["bytes_copied_between_devices"] = copies_.bytes_moved();
  stats["faults_injected"] = launcher_.faults_injected();
}

}  // namespace arrayd::engine
