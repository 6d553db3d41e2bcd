#include "server/tenant/homes.h"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <string>
#include <tuple>

#include "proto/model/error.h"
#include "proto/model/quote.h"

namespace arrayd::tenant {
namespace {

// A tenant with a session counts as this part of a GPU's memory, as it may have taken none yet.
constexpr double kLoadPerTenant = 1.0 / 8;
constexpr std::chrono::seconds kRestAfterFailure{30};

}  // namespace

absl::StatusOr<Homes::Home> Homes::Choose(Tenant& tenant, const Wish& wish) {
  const std::string device =
      wish.device.empty() ? tenant.policy().device : std::string(wish.device);
  if (device.empty() && wish.spreads && places_.host() != 0) return ChooseGpu(tenant, wish);

  const absl::StatusOr<int> place = device.empty() ? 0 : Find(device);
  absl::Status status = place.ok() ? places_.Open(*place) : place.status();
  if (!status.ok()) {
    if (!wish.device.empty()) return status;
    return model::InContext(
        fmt::format("the `device` key of tenant {}", model::Quote(tenant.name())), status);
  }
  const std::lock_guard lock(mutex_);
  return Settle(tenant, *place, /*was_chosen=*/false);
}

absl::StatusOr<int> Homes::Find(std::string_view device) const {
  std::string known;
  for (int place = 0; place < places_.size(); ++place) {
    if (places_.name(place) == device) return place;
    known += (place > 0 ? ", " : "") + places_.name(place);
  }
  return model::Error(model::ErrorKind::kValue, fmt::format("unknown device {}: this daemon has {}",
                                                            model::Quote(device), known));
}

// It ends, because the first place is a GPU that is open.
Homes::Home Homes::ChooseGpu(Tenant& tenant, const Wish& wish) {
  while (true) {
    std::unique_lock lock(mutex_);
    Home home = Settle(tenant, BestGpu(tenant, wish), /*was_chosen=*/true);
    // Opening a GPU is slow. Meanwhile the tenant counts there, so that others go elsewhere.
    lock.unlock();
    const absl::Status opened = places_.Open(*home);
    if (opened.ok()) return home;
    spdlog::warn("tenant {} gets another GPU: {}", model::Quote(tenant.name()),
                 std::string(opened.message()));
    const std::lock_guard failing(mutex_);
    failures_[*home] = {opened, Clock::now() + kRestAfterFailure};
  }
}

int Homes::BestGpu(Tenant& tenant, const Wish& wish) const {
  std::vector<int> gpus;
  for (int place = 0; place < places_.size(); ++place) {
    if (place == places_.host()) continue;
    if (!places_.is_open(place) && Clock::now() < failures_[place].rests_until) continue;
    const auto sessions = users_[place].find(&tenant);
    if (sessions != users_[place].end() && sessions->second.chosen > 0) return place;
    gpus.push_back(place);
  }
  if (gpus.size() == 1) return gpus[0];
  const std::vector<NamedBytes> named = wish.named_bytes();
  return std::ranges::min(gpus, {}, [&](int place) {
    return std::tuple(-named[place].own, LoadOf(place, named[place].everyones));
  });
}

// After a restart, persisted arrays take no memory until they are attached.
double Homes::LoadOf(int place, int64_t named_bytes) const {
  const int64_t held =
      places_.is_open(place) ? places_.pool(place).usage().in_use + places_.spilled(place).now : 0;
  return kLoadPerTenant * static_cast<double>(users_[place].size()) +
         static_cast<double>(std::max(held, named_bytes)) /
             static_cast<double>(places_.Describe()[place].memory_bytes);
}

absl::Status Homes::Failure() const {
  const std::lock_guard lock(mutex_);
  absl::Status failure;
  for (int place = 0; place < places_.size(); ++place) {
    if (!places_.is_open(place)) failure.Update(failures_[place].cause);
  }
  return failure;
}

Homes::Home Homes::Settle(const Tenant& tenant, int place, bool was_chosen) {
  Sessions& sessions = users_[place][&tenant];
  ++sessions.all;
  sessions.chosen += was_chosen ? 1 : 0;
  return {new int(place), [this, &tenant, &sessions, was_chosen](const int* home) {
            const std::unique_ptr<const int> owned(home);
            const std::lock_guard lock(mutex_);
            sessions.chosen -= was_chosen ? 1 : 0;
            if (--sessions.all == 0) users_[*home].erase(&tenant);
          }};
}

}  // namespace arrayd::tenant
