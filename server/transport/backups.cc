#include "server/transport/backups.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <string>
#include <utility>

#include "proto/codec/grpc_status.h"
#include "proto/model/error.h"
#include "proto/model/naming.h"
#include "proto/model/protocol.h"
#include "proto/model/quote.h"
#include "server/session/saver.h"
#include "server/store/npy_file.h"
#include "server/store/sha256.h"
#include "server/store/state_directory.h"

namespace arrayd::transport {
namespace {

using store::Archive;
using store::StateDirectory;
using Writer = grpc::ServerWriter<v1::BackupPiece>;

absl::Status Mismatch() { return store::Damage("its .npy file does not match its record"); }

absl::Status Send(Writer& writer, const v1::BackupPiece& piece) {
  return writer.Write(piece) ? absl::OkStatus() : absl::CancelledError("the caller has gone");
}

absl::Status SendNpy(Writer& writer, Archive::Files& files) {
  store::Sha256 sum;
  v1::BackupPiece piece;
  std::string& data = *piece.mutable_data();
  for (int64_t left = files.npy.size(); left > 0; left -= std::ssize(data)) {
    data.resize(std::min(left, model::kChunkBytes));
    ARRAYD_RETURN_IF_ERROR(files.npy.Read(data));
    sum.Add(data);
    ARRAYD_RETURN_IF_ERROR(Send(writer, piece));
  }
  return sum.Finish() == files.stored.sha256 ? absl::OkStatus() : Mismatch();
}

// What to tell of an array whose files have proved damaged, once the daemon has done what it can.
absl::Status Mend(session::Resources& resources, const store::Catalog::Key& key,
                  const absl::Status& damage) {
  const std::string cause(damage.message());
  spdlog::error("a backup has found the persisted array {} of {} damaged: {}",
                model::Quote(key.second), model::Quote(key.first), cause);
  absl::Status mended = resources.catalog.Mend(key);
  if (mended.ok()) mended = session::SaveNow(resources, key);
  if (!mended.ok() || !resources.catalog.OpenFiles(key).ok()) return damage;
  return store::Damage(cause + "; the daemon has now saved it anew from memory, so back up again");
}

// Fails only if the call does.
absl::Status SendArray(Writer& writer, session::Resources& resources,
                       const model::NamedArray& array) {
  const store::Catalog::Key key(array.owner, array.name);
  const absl::Status saved = array.unsaved ? session::SaveNow(resources, key) : absl::OkStatus();
  absl::StatusOr<Archive::Files> files = saved.ok() ? resources.catalog.OpenFiles(key) : saved;
  const bool was_removed = !files.ok() && model::KindOf(files.status()) == model::ErrorKind::kName;
  if (was_removed) return absl::OkStatus();

  v1::BackupPiece piece;
  v1::BackupPiece::Array& head = *piece.mutable_array();
  head.set_owner(array.owner);
  head.set_name(array.name);
  if (files.ok()) {
    head.set_record_file(store::RecordFile(files->stored));
    head.set_record(store::FormatRecord(files->stored));
    head.set_npy_file(store::NpyFile(files->stored));
    head.set_npy_bytes(files->npy.size());
  }
  ARRAYD_RETURN_IF_ERROR(Send(writer, piece));
  absl::Status sent = files.ok() ? SendNpy(writer, *files) : files.status();
  if (absl::IsDataLoss(sent) || absl::IsNotFound(sent)) sent = Mend(resources, key, sent);
  piece.mutable_end()->set_problem(std::string(sent.message()));
  return Send(writer, piece);
}

// The .npy file of a restore, which arrives in pieces of any size.
class IncomingNpy {
 public:
  explicit IncomingNpy(Backups::RestoreCall& call) : call_(call) {}

  absl::Status Read(std::span<std::byte> bytes) {
    while (!bytes.empty()) {
      if (!HasMore()) return store::Damage("its .npy file ends early");
      const size_t count = rest_.copy(reinterpret_cast<char*>(bytes.data()), bytes.size());
      rest_.remove_prefix(count);
      bytes = bytes.subspan(count);
    }
    return absl::OkStatus();
  }

  absl::Status Finish(const std::string& sha256) {
    return !HasMore() && sum_.Finish() == sha256 ? absl::OkStatus() : Mismatch();
  }

 private:
  bool HasMore() {
    while (rest_.empty()) {
      if (!call_.Read(&piece_)) return false;
      rest_ = piece_.data();
      sum_.Add(rest_);
    }
    return true;
  }

  Backups::RestoreCall& call_;
  v1::RestorePiece piece_;
  std::string_view rest_;
  store::Sha256 sum_;
};

absl::StatusOr<store::Stored> Parse(const v1::RestorePiece::Array& array) {
  if (array.format() != StateDirectory::kVersion) {
    return model::Error(model::ErrorKind::kUnsupported,
                        fmt::format("the backup has format {}, and this arrayd reads format {}",
                                    array.format(), StateDirectory::kVersion));
  }
  ARRAYD_ASSIGN_OR_RETURN(store::Stored stored, store::ParseRecord(array.record()));
  const store::Record& record = stored.record;
  ARRAYD_RETURN_IF_ERROR(
      model::CheckNames(model::action::Attach{.name = record.name, .owner = record.owner}));
  ARRAYD_RETURN_IF_ERROR(
      model::CheckNames(model::action::Publish{.name = record.name, .sharing = record.sharing}));
  return stored;
}

}  // namespace

grpc::Status Backups::Backup(grpc::ServerContext* context, const v1::BackupRequest* /*request*/,
                             Writer* writer) {
  return codec::ToGrpc(SendAll(*context, *writer));
}

grpc::Status Backups::Restore(grpc::ServerContext* context, RestoreCall* call) {
  return codec::ToGrpc(Take(*context, *call));
}

absl::StatusOr<std::string> Backups::Admit(const grpc::ServerContext& context) {
  ARRAYD_ASSIGN_OR_RETURN(const tenant::Tenant* caller, authenticator_.Identify(context));
  std::string name = model::Quote(caller->name());
  if (const tenant::Policy policy = caller->policy(); !policy.admin || !policy.backup) {
    return model::Error(
        model::ErrorKind::kPermission,
        fmt::format("a backup has every tenant's arrays, so the tenant {} needs `admin = true` and "
                    "`backup = true` in the daemon's config file",
                    name));
  }
  ARRAYD_RETURN_IF_ERROR(resources_.catalog.CheckCanPersist());
  return name;
}

absl::Status Backups::SendAll(const grpc::ServerContext& context, Writer& writer) {
  ARRAYD_ASSIGN_OR_RETURN(const std::string caller, Admit(context));
  spdlog::info("{} is backing up the persisted arrays", caller);
  v1::BackupPiece format;
  format.set_format(StateDirectory::kVersion);
  ARRAYD_RETURN_IF_ERROR(Send(writer, format));
  for (const model::NamedArray& array : resources_.catalog.All()) {
    if (array.persisted) ARRAYD_RETURN_IF_ERROR(SendArray(writer, resources_, array));
  }
  return absl::OkStatus();
}

absl::Status Backups::Take(const grpc::ServerContext& context, RestoreCall& call) {
  ARRAYD_ASSIGN_OR_RETURN(const std::string caller, Admit(context));
  v1::RestorePiece first;
  if (!call.Read(&first) || !first.has_array()) {
    return model::Error(model::ErrorKind::kValue, "a restore begins with its array");
  }
  ARRAYD_ASSIGN_OR_RETURN(const store::Stored stored, Parse(first.array()));
  const store::Record& record = stored.record;
  const std::lock_guard lock(restoring_);

  const bool replace = first.array().replace();
  const bool is_wanted = replace || !resources_.catalog.Has({record.owner, record.name});
  v1::RestoreAnswer answer;
  answer.set_owner(record.owner);
  answer.set_name(record.name);
  if (is_wanted) answer.set_npy_file(store::NpyFile(stored));
  if (!call.Write(answer) || !is_wanted) return absl::OkStatus();

  IncomingNpy npy(call);
  const Archive::Source source = [&](int64_t, std::span<std::byte> piece) {
    return npy.Read(piece);
  };
  ARRAYD_RETURN_IF_ERROR(store::SkipNpyHeader(source));
  ARRAYD_RETURN_IF_ERROR(resources_.catalog.Import(stored, replace, source,
                                                   [&] { return npy.Finish(stored.sha256); }));
  spdlog::info("{} restored the array {} of {}", caller, model::Quote(record.name),
               model::Quote(record.owner));
  return absl::OkStatus();
}

}  // namespace arrayd::transport
