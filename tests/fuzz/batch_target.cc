// The input is a Batch, whose operations three sessions of two tenants take turns to carry out.
#include <array>
#include <atomic>
#include <future>
#include <set>
#include <thread>

#include "proto/codec/codec.h"
#include "proto/model/error.h"
#include "server/transport/batches.h"
#include "tests/fuzz/batch_text.h"
#include "tests/fuzz/engine.h"
#include "tests/harness/temp_folder.h"

namespace arrayd::fuzz {
namespace {

using session::Transfers;

constexpr std::array<const char*, kSessions> kTenants = {"alice", "bob", "alice"};
// A few bytes can ask for years of work, so the sessions are cancelled after this long.
constexpr std::chrono::milliseconds kPatience{ARRAYD_FUZZ_PATIENCE_MILLISECONDS};

class Client {
 public:
  Client(Engine& engine, const char* tenant)
      : session_(Must(session::Session::Open(
            engine.resources, engine.tenants.Get(tenant),
            [this](const model::Completion& completion) { Note(completion.status); }))) {}
  ~Client() { session_->Close(); }

  void Apply(const v1::Operation& operation) {
    const std::string bytes = operation.SerializeAsString();
    v1::Progress progress;
    Note(
        transport::ApplyBatch(*session_, {}, progress, [] {}, std::array{std::string_view(bytes)}));
    for (const v1::Rejection& rejection : progress.rejections()) {
      Note(codec::Decode(rejection.error()));
    }
    if (operation.upload().transfer() != 0) Upload(operation.upload());
    if (operation.download().transfer() != 0) downloads_.push_back(operation.download().transfer());
  }

  // Does what the idle timer would.
  void GoIdle() {
    session::Session::Turn turn(*session_);
    if (!session_->completions().cancelled()) turn.StartBacklog();
  }

  // Downloads are fetched last, so that every later write meets them.
  void Finish() {
    Require(session_->completions().Settle(std::chrono::minutes(5)), "every completion comes");
    for (const uint64_t id : downloads_) {
      std::vector<std::byte> fetched;
      Note(session_->transfers().Download(id, 0, [&](int64_t, Transfers::Bytes data) {
        fetched.insert(fetched.end(), data.begin(), data.end());
        return absl::OkStatus();
      }));
    }
  }

  void Cancel() { session_->Cancel(); }
  bool failed() const { return failed_; }

 private:
  void Note(const absl::Status& status) {
    if (status.ok()) return;
    if (model::KindOf(status) == model::ErrorKind::kInternal) Must(status);
    failed_ = true;
  }

  void Upload(const v1::Upload& upload) {
    const std::vector<std::byte> bytes(std::min(BytesOf(upload.array()), Engine::kDeviceBytes),
                                       std::byte{3});
    const Transfers::Bytes part = bytes;
    std::optional<Transfers::Chunk> chunk = Transfers::Chunk{.parts = {&part, 1}};
    Note(session_->transfers().Upload(
        upload.transfer(), [&] { return std::exchange(chunk, std::nullopt); },
        [] { return true; }));
  }

  const std::shared_ptr<session::Session> session_;
  std::vector<uint64_t> downloads_;
  std::atomic<bool> failed_ = false;
};

// Returns whether nothing failed.
bool Play(Engine& engine, const v1::Batch& batch) {
  std::array<Client, kSessions> clients = {
      {{engine, kTenants[0]}, {engine, kTenants[1]}, {engine, kTenants[2]}}};
  std::promise<void> finished;
  std::thread watchdog([&, end = finished.get_future()] {
    if (end.wait_for(kPatience) == std::future_status::ready) return;
    for (Client& client : clients) client.Cancel();
  });

  int turn = 0;
  for (const v1::Operation& operation : batch.operations()) {
    if (EndsTurn(operation)) {
      clients[turn].GoIdle();
      turn = (turn + 1) % kSessions;
    } else {
      clients[turn].Apply(operation);
    }
  }
  for (Client& client : clients) client.Finish();
  finished.set_value();
  watchdog.join();
  return std::ranges::none_of(clients, &Client::failed);
}

}  // namespace

bool Try(std::string_view input) {
  v1::Batch batch;
  if (!ParseBatch(input, batch)) return false;
  const harness::TempFolder state;
  store::Archive archive(state.path(), state.path() + "/damaged");
  Engine engine;
  store::Catalog& catalog = engine.resources.catalog;
  Must(catalog.Restore(archive));

  const bool accepted = Play(engine, batch);

  std::set<std::pair<std::string, std::string>> on_disk;
  for (const store::Stored& stored :
       Must(store::Archive(state.path(), state.path() + "/damaged").Scan())) {
    on_disk.emplace(stored.record.owner, stored.record.name);
  }
  for (const model::NamedArray& array : catalog.All()) {
    Require(on_disk.erase({array.owner, array.name}) == (array.persisted ? 1 : 0),
            "an array is on the disk if it is said to be");
    Must(catalog.Remove(array.owner, array.name));
  }
  Require(on_disk.empty(), "nothing else is on the disk");
  engine.RequireUnused();
  return accepted;
}

}  // namespace arrayd::fuzz
