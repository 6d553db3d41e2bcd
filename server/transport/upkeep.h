#pragma once

#include <utility>

#include "absl/status/status.h"
#include "arrayd/v1/admin.grpc.pb.h"

namespace arrayd::auth {
class Authenticator;
class Certificates;
}  // namespace arrayd::auth
namespace arrayd::store {
class Archive;
}

namespace arrayd::tenant {
class Homes;
}

namespace arrayd::transport {

// Tells the doctor and the metrics what needs an operator. Thread-safe.
class Upkeep final : public v1::UpkeepService::Service {
 public:
  struct Subjects {
    absl::Status fall_to_cpu;
    const tenant::Homes& homes;
    // Either may be null.
    const store::Archive* archive = nullptr;
    const auth::Certificates* certificates = nullptr;
  };

  Upkeep(auth::Authenticator& authenticator, Subjects subjects)
      : authenticator_(authenticator), subjects_(std::move(subjects)) {}

  v1::Upkeep Describe() const;

  grpc::Status GetUpkeep(grpc::ServerContext* context, const v1::GetUpkeepRequest* request,
                         v1::Upkeep* response) override;

 private:
  auth::Authenticator& authenticator_;
  const Subjects subjects_;
};

}  // namespace arrayd::transport
