#include "server/session/saver.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "proto/model/error.h"
#include "proto/model/quote.h"
#include "proto/model/threads.h"
#include "server/session/snapshot.h"

namespace arrayd::session {
namespace {

using store::Catalog;
using Clock = std::chrono::steady_clock;

// So that a large array, or one behind a long kernel, holds up no other.
constexpr int kThreads = 4;
constexpr size_t kMostThreadsToFinish = 32;
// Long enough for a copy into an array to end.
constexpr std::chrono::milliseconds kPatienceWithDevice{1000};
constexpr std::chrono::milliseconds kFinishPoll{2};

// The arrays that are left to save at the end.
struct LastSavings {
  std::vector<model::NamedArray> arrays;
  std::unique_ptr<std::atomic<bool>[]> saved;
  std::atomic<size_t> taken = 0;
  std::atomic<size_t> ended = 0;
};

}  // namespace

void SavingProgress::Leave() {
  last_ = Clock::now();
  --on_disk_;
}

bool SavingProgress::HasStalledFor(std::chrono::milliseconds time) const {
  return on_disk_ == 0 && Clock::now() - last_.load() >= time;
}

Saver::Saver(Resources& resources) : resources_(resources) {
  if (!resources.catalog.CheckCanPersist().ok()) return;
  for (int i = 0; i < kThreads; ++i) {
    threads_.emplace_back([this](const std::stop_token& stop) {
      while (const std::optional<Catalog::Key> key = resources_.catalog.AwaitUnsaved(stop)) {
        SaveNow(resources_, *key, &progress_).IgnoreError();
      }
    });
  }
}

absl::Status Saver::Finish(Clock::time_point deadline) {
  deadline = std::max(deadline, Clock::now() + kPatienceWithDevice);
  for (std::jthread& thread : threads_) thread.request_stop();
  const auto last = std::make_shared<LastSavings>();
  last->arrays = resources_.catalog.All();
  std::erase_if(last->arrays, [](const model::NamedArray& array) { return !array.unsaved; });
  const size_t count = last->arrays.size();
  last->saved = std::make_unique<std::atomic<bool>[]>(count);
  const auto save = [this, last, count] {
    for (size_t i = last->taken++; i < count; i = last->taken++) {
      const model::NamedArray& array = last->arrays[i];
      last->saved[i] = SaveNow(resources_, {array.owner, array.name}, &progress_).ok();
      ++last->ended;
    }
  };
  for (size_t i = 0; i < std::min(count, kMostThreadsToFinish); ++i) {
    if (model::StartThread(threads_.emplace_back(), "saving", save).ok()) continue;
    if (i == 0) save();
    break;
  }
  while (last->ended < count &&
         (Clock::now() < deadline || !progress_.HasStalledFor(kPatienceWithDevice))) {
    std::this_thread::sleep_for(kFinishPoll);
  }

  absl::Status status;
  for (size_t i = 0; i < count; ++i) {
    if (last->saved[i]) continue;
    spdlog::error("{} of tenant {} stays as it was last saved", model::Quote(last->arrays[i].name),
                  model::Quote(last->arrays[i].owner));
    status = model::Error(model::ErrorKind::kStorage, "some writes to persisted arrays are lost");
  }
  return status;
}

absl::Status SaveNow(Resources& resources, const Catalog::Key& key, SavingProgress* progress) {
  SavingProgress unwatched;
  if (progress == nullptr) progress = &unwatched;
  bool is_on_disk = false;
  tenant::Tenant& owner = resources.tenants.Get(key.first);
  const tenant::Activity::Meter meter(owner.activity());
  engine::Engine engine(resources.places, owner, owner.memory(), meter.counts(), /*session=*/0);
  absl::Status status = resources.catalog.Save(
      key, [&](const Catalog::Named& named) -> absl::StatusOr<Catalog::Snapshot> {
        engine::Step step(engine, "save");
        step.origin.place = static_cast<int>(named.array.device);
        ARRAYD_ASSIGN_OR_RETURN(step.origin.stream, engine.queues().Open());
        ARRAYD_RETURN_IF_ERROR(engine.queues().Reach(step.origin.stream, step.origin.place));
        ARRAYD_ASSIGN_OR_RETURN(
            Catalog::Snapshot snapshot,
            SnapshotOf(
                engine, step, owner,
                {engine::Engine::Attach(named.buffer, named.array.buffer_bytes, step.origin.place),
                 named.array.layout}));
        snapshot.source = [&, read = std::move(snapshot.source)](int64_t offset,
                                                                 std::span<std::byte> piece) {
          if (std::exchange(is_on_disk, true)) progress->Leave();
          absl::Status outcome = read(offset, piece);
          progress->Enter();
          return outcome;
        };
        return snapshot;
      });
  if (is_on_disk) progress->Leave();
  if (!status.ok()) {
    spdlog::error("cannot save the writes to {} of tenant {}: {}", model::Quote(key.second),
                  model::Quote(key.first), std::string(status.message()));
  }
  return status;
}

}  // namespace arrayd::session
