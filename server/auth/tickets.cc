#include "server/auth/tickets.h"

#include <algorithm>

#include "proto/model/error.h"

namespace arrayd::auth {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kLifetime{10};
constexpr int kMaxForUid = 512;
constexpr size_t kMaxTickets = 8192;

}  // namespace

absl::StatusOr<std::string> Tickets::Issue(const ucred& peer) {
  ARRAYD_ASSIGN_OR_RETURN(std::string ticket, token::Generate());
  const auto same_user = [&](const Issued& issued) { return issued.peer.uid == peer.uid; };
  const std::lock_guard lock(mutex_);
  DropExpired();
  // A user who hoards them loses only its own.
  if (std::ranges::count_if(issued_, same_user) == kMaxForUid) {
    issued_.erase(std::ranges::find_if(issued_, same_user));
  }
  if (issued_.size() == kMaxTickets) issued_.pop_front();
  issued_.push_back({token::Hash(ticket), peer, Clock::now() + kLifetime});
  return ticket;
}

std::optional<ucred> Tickets::Redeem(std::string_view ticket) {
  const token::Digest digest = token::Hash(ticket);
  const std::lock_guard lock(mutex_);
  DropExpired();
  const auto found = std::ranges::find_if(
      issued_, [&](const Issued& issued) { return token::Equal(issued.digest, digest); });
  if (found == issued_.end()) return std::nullopt;
  const ucred peer = found->peer;
  issued_.erase(found);
  return peer;
}

void Tickets::DropExpired() {
  const Clock::time_point now = Clock::now();
  while (!issued_.empty() && issued_.front().expiry < now) issued_.pop_front();
}

}  // namespace arrayd::auth
