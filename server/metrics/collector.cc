#include "server/metrics/collector.h"

#include <chrono>
#include <limits>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "server/metrics/sheet.h"
#include "server/transport/admin.h"
#include "server/transport/upkeep.h"

namespace arrayd::metrics {
namespace {

using Labels = Sheet::Labels;
using tenant::Counts;

constexpr size_t kMaxLabelledTenants = 256;
// No tenant can have this name.
constexpr std::string_view kOtherTenants = "(other)";

struct QuotaMetrics {
  const char* key;
  std::string_view used;
  std::string_view limit;
  std::string_view help;
};

constexpr std::array<QuotaMetrics, 6> kQuotas = {{
    {"host-memory", "arrayd_tenant_host_memory_bytes", "arrayd_tenant_host_memory_limit_bytes",
     "Host memory held: arrays on the CPU, and those spilled there."},
    {"persisted", "arrayd_tenant_persisted_bytes", "arrayd_tenant_persisted_limit_bytes",
     "Size of persisted arrays."},
    {"sessions", "arrayd_tenant_sessions", "arrayd_tenant_sessions_limit", "Open sessions."},
    {"handles", "arrayd_tenant_handles", "arrayd_tenant_handles_limit",
     "Live arrays, streams, events and pools."},
    {"queued", "arrayd_tenant_queued_operations", "arrayd_tenant_queued_operations_limit",
     "Operations taken in and not yet computed."},
    {"names", "arrayd_tenant_named_arrays", "arrayd_tenant_named_arrays_limit",
     "Published arrays."},
}};

double Seconds(int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

Labels With(Labels labels, std::string name, std::string value) {
  labels.push_back({std::move(name), std::move(value)});
  return labels;
}

// "value" for ERROR_KIND_VALUE.
std::string NameOfKind(int kind) {
  constexpr std::string_view kPrefix = "ERROR_KIND_";
  return absl::AsciiStrToLower(
      v1::ErrorKind_Name(static_cast<v1::ErrorKind>(kind)).substr(kPrefix.size()));
}

void AddUpkeep(Sheet& sheet, const v1::Upkeep& upkeep) {
  sheet.Gauge("arrayd_gpu_failed", "1 if the daemon does without a GPU that it could not open.", {},
              upkeep.gpu_failure().empty() ? 0 : 1);
  sheet.Gauge("arrayd_damaged_arrays", "Damaged persisted arrays in the state folder.", {},
              upkeep.state().damaged_arrays());
  sheet.Gauge("arrayd_unreadable_arrays", "Persisted arrays that could not be read at the start.",
              {}, upkeep.state().unreadable_arrays());
  for (const v1::CertificateUpkeep& certificate : upkeep.certificates()) {
    sheet.Gauge("arrayd_certificate_expiry_time_seconds",
                "When the first of a file's certificates expires, as Unix time.",
                {{"setting", certificate.setting()}}, certificate.end_seconds());
  }
}

void AddDevice(Sheet& sheet, const v1::DeviceStatus& device, int64_t ever_spilled) {
  const Labels labels = {{"device", device.name()}};
  sheet.Gauge("arrayd_device_info", "The hardware behind a device. Always 1.",
              With(labels, "description", device.description()), 1);
  sheet.Gauge("arrayd_device_memory_limit_bytes", "Allowed for what is in use and cached.", labels,
              device.bytes_limit());
  sheet.Gauge("arrayd_device_memory_used_bytes", "Held by the arrays of all tenants.", labels,
              device.bytes_in_use());
  sheet.Gauge("arrayd_device_memory_cached_bytes", "Kept for reuse.", labels,
              device.bytes_cached());
  sheet.Gauge("arrayd_device_memory_spilled_bytes", "Moved to the host for now.", labels,
              device.bytes_spilled());
  sheet.Counter("arrayd_device_spill_traffic_bytes_total", "Moved to the host to make room.",
                labels, ever_spilled);
}

// A sum of several tenants' limits would bound none of them, so it is left out.
void AddQuotas(Sheet& sheet, const Labels& labels, const v1::TenantStatus& tenant, bool alone) {
  for (const QuotaMetrics& metrics : kQuotas) {
    const v1::Quota& quota = tenant.quotas().at(metrics.key);
    sheet.Gauge(metrics.used, metrics.help, labels, quota.used());
    if (alone && quota.has_limit()) {
      sheet.Gauge(metrics.limit, "The tenant's quota, if it has one.", labels, quota.limit());
    }
  }
}

void AddUse(Sheet& sheet, const Labels& labels, const v1::TenantDeviceStatus& use, bool alone) {
  sheet.Gauge("arrayd_tenant_memory_used_bytes", "Held on the device.", labels, use.bytes_in_use());
  sheet.Gauge("arrayd_tenant_memory_spilled_bytes", "Moved from the device to the host for now.",
              labels, use.bytes_spilled());
  if (alone && use.has_bytes_limit()) {
    sheet.Gauge("arrayd_tenant_memory_limit_bytes", "Allowed for what is in use and spilled.",
                labels, use.bytes_limit());
  }
  sheet.Counter("arrayd_device_time_seconds_total",
                "Time that kernels have run, summed over a CPU's threads.", labels,
                Seconds(use.busy_nanoseconds()));
}

void AddCompiling(Sheet& sheet, const Labels& labels, const kernels::Compiling& compiling) {
  sheet.Counter("arrayd_compiles_total", "Kernels compiled.", labels, compiling.compiles);
  sheet.Counter("arrayd_compile_seconds_total", "Time spent compiling kernels.", labels,
                Seconds(compiling.nanoseconds));
  for (const auto& [cache, hits] : {std::pair("memory", compiling.memory_hits.load()),
                                    std::pair("disk", compiling.disk_hits.load())}) {
    sheet.Counter("arrayd_kernel_cache_hits_total", "Kernels that needed no compiling.",
                  With(labels, "cache", cache), hits);
  }
}

void AddWork(Sheet& sheet, const Labels& labels, const Counts::OnDevice& work) {
  sheet.Counter("arrayd_kernels_total", "Kernels launched.", labels, work.kernels.value());
  sheet.Counter("arrayd_fused_operations_total", "Operations that ran in a later one's kernel.",
                labels, work.fused_operations.value());
  for (const auto& [direction, moves] :
       {std::pair("upload", &work.uploads), std::pair("download", &work.downloads),
        std::pair("from_device", &work.from_other_devices)}) {
    const Labels directed = With(labels, "direction", direction);
    sheet.Counter("arrayd_transfers_total", "Transfers begun.", directed, moves->times.value());
    sheet.Counter("arrayd_transfer_bytes_total", "Size of the transfers begun.", directed,
                  moves->bytes.value());
  }
}

void AddRequests(Sheet& sheet, const Labels& labels, const Counts& counts) {
  sheet.Counter("arrayd_operations_total", "Operations taken in.", labels,
                counts.operations.value());
  for (int kind = 1; kind < std::ssize(counts.errors); ++kind) {
    sheet.Counter("arrayd_errors_total", "Operations answered with an error.",
                  With(labels, "kind", NameOfKind(kind)), counts.errors[kind].value());
  }

  auto& latency =
      sheet.Histogram("arrayd_request_duration_seconds",
                      "From the start of a batch to each answer that it asks for.", labels);
  const auto& bounds = Counts::kLatencyBoundsMicroseconds;
  for (size_t i = 0; i < counts.answers.size(); ++i) {
    latency.sample_count += counts.answers[i].value();
    latency.bucket.push_back({latency.sample_count, i < bounds.size()
                                                        ? Seconds(bounds[i] * 1000)
                                                        : std::numeric_limits<double>::infinity()});
  }
  latency.sample_sum = Seconds(counts.latency_nanoseconds.value());
}

class Collector final : public prometheus::Collectable {
 public:
  Collector(session::Resources& resources, const auth::Authenticator& authenticator,
            const transport::Upkeep& upkeep)
      : resources_(resources), authenticator_(authenticator), upkeep_(upkeep) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    v1::DaemonStatus status;
    transport::DescribeUse(resources_, status);
    Sheet sheet;
    sheet.Gauge("arrayd_build_info", "The daemon's release. Always 1.",
                {{"version", ARRAYD_VERSION}}, 1);
    sheet.Gauge("arrayd_start_time_seconds", "When the daemon started, as Unix time.", {},
                std::chrono::duration<double>(started_.time_since_epoch()).count());
    sheet.Counter("arrayd_authentication_failures_total",
                  "Calls refused because they proved no acceptable identity.", {},
                  authenticator_.refusals());
    AddUpkeep(sheet, upkeep_.Describe());
    for (int place = 0; place < status.devices_size(); ++place) {
      AddDevice(sheet, status.devices(place), resources_.places.spilled(place).ever);
    }
    AddTenants(sheet, status);
    return std::move(sheet).Finish();
  }

 private:
  // A tenant keeps the label that it first had, or counters would go back.
  std::string LabelOf(const std::string& tenant) const {
    const std::lock_guard lock(mutex_);
    if (labelled_.size() < kMaxLabelledTenants) labelled_.insert(tenant);
    // A certificate's subject need not be the UTF-8 that Prometheus demands.
    return labelled_.contains(tenant) ? absl::CHexEscape(tenant) : std::string(kOtherTenants);
  }

  void AddTenants(Sheet& sheet, const v1::DaemonStatus& status) const {
    const int places = status.devices_size();
    const auto on_device = [&](const std::string& label, int place) {
      return Labels{{"device", status.devices(place).name()}, {"tenant", label}};
    };
    std::map<std::string, int64_t> persisted;
    for (const model::NamedArray& array : resources_.catalog.All()) {
      if (array.persisted) ++persisted[array.owner];
    }

    std::map<std::string, Counts> activity;
    for (const v1::TenantStatus& described : status.tenants()) {
      tenant::Tenant& tenant = resources_.tenants.Get(described.name());
      const std::string label = LabelOf(tenant.name());
      const bool alone = label != kOtherTenants;
      AddQuotas(sheet, {{"tenant", label}}, described, alone);
      sheet.Gauge("arrayd_tenant_persisted_arrays", "Named arrays that outlive a restart.",
                  {{"tenant", label}}, persisted[tenant.name()]);
      for (int place = 0; place < places; ++place) {
        AddUse(sheet, on_device(label, place), described.devices(place), alone);
        AddCompiling(sheet, on_device(label, place), tenant.share(place)->compiling());
      }
      tenant.activity().AddTo(activity.try_emplace(label, places).first->second);
    }
    for (const auto& [label, counts] : activity) {
      AddRequests(sheet, {{"tenant", label}}, counts);
      for (int place = 0; place < places; ++place) {
        AddWork(sheet, on_device(label, place), counts.devices[place]);
      }
    }
  }

  session::Resources& resources_;
  const auth::Authenticator& authenticator_;
  const transport::Upkeep& upkeep_;
  const std::chrono::system_clock::time_point started_ = std::chrono::system_clock::now();
  mutable std::mutex mutex_;
  mutable std::set<std::string> labelled_;
};

}  // namespace

std::shared_ptr<prometheus::Collectable> MakeCollector(session::Resources& resources,
                                                       const auth::Authenticator& authenticator,
                                                       const transport::Upkeep& upkeep) {
  return std::make_shared<Collector>(resources, authenticator, upkeep);
}

}  // namespace arrayd::metrics
