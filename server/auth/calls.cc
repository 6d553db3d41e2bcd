#include "server/auth/calls.h"

#include <fmt/core.h>
#include <grpcpp/server.h>
#include <grpcpp/server_context.h>

#include <algorithm>

#include "proto/model/error.h"
#include "proto/model/quote.h"
#include "server/tenant/tenant.h"

namespace arrayd::auth {
namespace {

constexpr size_t kMaxStrangers = 256;
// Its own, an upload and a download.
constexpr int64_t kCallsForSession = 3;
constexpr int64_t kSpareCalls = 64;

class Hook final : public grpc::Server::GlobalCallbacks {
 public:
  explicit Hook(Calls& calls) : calls_(calls) {}

  void PreSynchronousRequest(grpc::ServerContext* context) override { calls_.Begin(*context); }
  void PostSynchronousRequest(grpc::ServerContext* context) override { calls_.End(*context); }

 private:
  Calls& calls_;
};

}  // namespace

Calls& Calls::Get() {
  static Calls* const calls = [] {
    auto* made = new Calls;
    grpc::Server::SetGlobalCallbacks(new Hook(*made));
    return made;
  }();
  return *calls;
}

void Calls::Begin(const grpc::ServerContext& context) {
  const std::lock_guard lock(mutex_);
  // A tenant proves itself at once, so refusing the newest would lock tenants out.
  if (strangers_.size() == kMaxStrangers) {
    strangers_.front()->TryCancel();
    strangers_.pop_front();
  }
  strangers_.push_back(&context);
}

void Calls::End(const grpc::ServerContext& context) {
  const std::lock_guard lock(mutex_);
  if (const auto call = adopted_.extract(&context)) {
    --counts_[call.mapped().tenant];
  } else {
    strangers_.remove(&context);
  }
}

absl::Status Calls::Adopt(const grpc::ServerContext& context, const tenant::Tenant& tenant,
                          const std::optional<token::Digest>& token) {
  const int64_t limit =
      kCallsForSession * std::min<int64_t>(tenant.policy().sessions, INT32_MAX) + kSpareCalls;
  const std::lock_guard lock(mutex_);
  const auto stranger = std::ranges::find(strangers_, &context);
  if (stranger == strangers_.end()) return absl::OkStatus();  // Adopted or cancelled already.
  int64_t& count = counts_[&tenant];
  if (count >= limit) {
    return model::Error(model::ErrorKind::kMemory,
                        fmt::format("tenant {} has {} calls in progress, which is its limit",
                                    model::Quote(tenant.name()), count));
  }
  ++count;
  strangers_.erase(stranger);
  adopted_.emplace(&context, Owner{&tenant, token});
  return absl::OkStatus();
}

void Calls::CancelThoseWith(const std::set<token::Digest>& tokens) {
  const std::lock_guard lock(mutex_);
  for (const auto& [context, owner] : adopted_) {
    if (owner.token && tokens.contains(*owner.token)) context->TryCancel();
  }
}

}  // namespace arrayd::auth
