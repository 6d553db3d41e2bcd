#pragma once

#include <mutex>

#include "arrayd/v1/backup.grpc.pb.h"
#include "server/auth/authenticator.h"
#include "server/session/resources.h"

namespace arrayd::transport {

// Sends and takes every tenant's persisted arrays, for admins who may back up.
class Backups final : public v1::BackupService::Service {
 public:
  using RestoreCall = grpc::ServerReaderWriter<v1::RestoreAnswer, v1::RestorePiece>;

  Backups(session::Resources& resources, auth::Authenticator& authenticator)
      : resources_(resources), authenticator_(authenticator) {}

  grpc::Status Backup(grpc::ServerContext* context, const v1::BackupRequest* request,
                      grpc::ServerWriter<v1::BackupPiece>* writer) override;
  grpc::Status Restore(grpc::ServerContext* context, RestoreCall* call) override;

 private:
  // The caller's name.
  absl::StatusOr<std::string> Admit(const grpc::ServerContext& context);
  absl::Status SendAll(const grpc::ServerContext& context,
                       grpc::ServerWriter<v1::BackupPiece>& writer);
  absl::Status Take(const grpc::ServerContext& context, RestoreCall& call);

  session::Resources& resources_;
  auth::Authenticator& authenticator_;
  // Two restores of one array would write the same file.
  std::mutex restoring_;
};

}  // namespace arrayd::transport
