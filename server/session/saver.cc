#include "server/session/saver.h"

#include <spdlog/spdlog.h>

#include <optional>

#include "proto/model/error.h"
#include "proto/model/quote.h"
#include "server/session/snapshot.h"

namespace arrayd::session {
namespace {

using store::Catalog;

// So that a large array, or one behind a long kernel, holds up no other.
constexpr int kThreads = 4;

}  // namespace

Saver::Saver(Resources& resources) : resources_(resources) {
  if (!resources.catalog.CheckCanPersist().ok()) return;
  for (int i = 0; i < kThreads; ++i) {
    threads_.emplace_back([this](const std::stop_token& stop) {
      while (const std::optional<Catalog::Key> key = resources_.catalog.AwaitUnsaved(stop)) {
        SaveNow(resources_, *key).IgnoreError();
      }
    });
  }
}

absl::Status Saver::Finish() {
  threads_.clear();
  absl::Status status;
  for (const model::NamedArray& array : resources_.catalog.All()) {
    if (array.unsaved && !SaveNow(resources_, {array.owner, array.name}).ok()) {
      status = model::Error(model::ErrorKind::kStorage, "some writes to persisted arrays are lost");
    }
  }
  return status;
}

absl::Status SaveNow(Resources& resources, const Catalog::Key& key) {
  tenant::Tenant& owner = resources.tenants.Get(key.first);
  const tenant::Activity::Meter meter(owner.activity());
  engine::Engine engine(resources.places, owner, owner.memory(), meter.counts(), /*session=*/0);
  absl::Status status = resources.catalog.Save(
      key, [&](const Catalog::Named& named) -> absl::StatusOr<Catalog::Snapshot> {
        engine::Step step(engine, "save");
        step.origin.place = static_cast<int>(named.array.device);
        ARRAYD_ASSIGN_OR_RETURN(step.origin.stream, engine.queues().Open());
        ARRAYD_RETURN_IF_ERROR(engine.queues().Reach(step.origin.stream, step.origin.place));
        return SnapshotOf(
            engine, step, owner,
            {engine::Engine::Attach(named.buffer, named.array.buffer_bytes, step.origin.place),
             named.array.layout});
      });
  if (!status.ok()) {
    spdlog::error("cannot save the writes to {} of tenant {}: {}", model::Quote(key.second),
                  model::Quote(key.first), std::string(status.message()));
  }
  return status;
}

}  // namespace arrayd::session
