#include "server/transport/upkeep.h"

#include <string>

#include "proto/codec/grpc_status.h"
#include "proto/model/error.h"
#include "server/auth/authenticator.h"
#include "server/auth/certificates.h"
#include "server/session/resources.h"
#include "server/store/archive.h"

namespace arrayd::transport {

v1::Upkeep Upkeep::Describe() const {
  v1::Upkeep wire;
  absl::Status gpu =
      model::InContext("the daemon has fallen back to the CPU", subjects_.fall_to_cpu);
  gpu.Update(subjects_.homes.Failure());
  wire.set_gpu_failure(std::string(gpu.message()));
  if (subjects_.archive != nullptr) {
    const store::Archive::Losses losses = subjects_.archive->CountLosses();
    wire.mutable_state()->set_damaged_arrays(losses.damaged);
    wire.mutable_state()->set_unreadable_arrays(losses.unreadable);
  }
  if (subjects_.certificates == nullptr) return wire;
  for (const auth::Certificates::Ending& ending : subjects_.certificates->endings()) {
    v1::CertificateUpkeep& certificate = *wire.add_certificates();
    certificate.set_setting(ending.setting);
    certificate.set_subject(ending.expiry.subject);
    certificate.set_end_seconds(ending.expiry.end.time_since_epoch().count());
  }
  return wire;
}

grpc::Status Upkeep::GetUpkeep(grpc::ServerContext* context,
                               const v1::GetUpkeepRequest* /*request*/, v1::Upkeep* response) {
  const absl::Status caller = authenticator_.Identify(*context).status();
  if (caller.ok()) *response = Describe();
  return codec::ToGrpc(caller);
}

}  // namespace arrayd::transport
