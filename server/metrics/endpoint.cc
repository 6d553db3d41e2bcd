#include "server/metrics/endpoint.h"

#include <CivetServer.h>
#include <prometheus/exposer.h>
#include <spdlog/spdlog.h>

#include <string>
#include <utility>
#include <vector>

#include "proto/model/quote.h"

namespace arrayd::metrics {
namespace {

// The HTTP server tells why it cannot listen only to its log, on the thread that starts it.
thread_local std::string first_complaint;

int NoteComplaint(const mg_connection* /*connection*/, const char* message) {
  if (first_complaint.empty()) first_complaint = message;
  spdlog::debug("metrics: {}", model::Quote(message));
  return 1;
}

}  // namespace

Endpoint::Endpoint() = default;
Endpoint::~Endpoint() = default;

absl::StatusOr<std::unique_ptr<Endpoint>> Endpoint::Open(
    model::Address address, std::shared_ptr<prometheus::Collectable> collector) {
  // A peer that sends nothing holds a thread until the timeout.
  const std::vector<std::string> options = {"listening_ports",    model::ToString(address),
                                            "num_threads",        "8",
                                            "request_timeout_ms", "5000"};
  CivetCallbacks callbacks;
  callbacks.log_message = NoteComplaint;
  std::unique_ptr<Endpoint> made(new Endpoint);
  first_complaint.clear();
  try {
    made->exposer_ = std::make_unique<prometheus::Exposer>(options, &callbacks);
  } catch (const CivetException&) {
    if (address.host.find(':') != std::string::npos) {
      first_complaint +=
          "; if civetweb was built without IPv6, as Debian's is, give an IPv4 address";
    }
    return absl::UnavailableError(fmt::format("cannot serve metrics on --metrics-listen {}: {}",
                                              model::ToString(address), first_complaint));
  }
  made->collector_ = std::move(collector);
  made->exposer_->RegisterCollectable(made->collector_);

  address.port = made->exposer_->GetListeningPorts().front();
  spdlog::info("serving metrics at http://{}/metrics", model::ToString(address));
  if (!model::IsLoopback(address)) {
    spdlog::warn("anyone who can reach {} can read the tenants' names and what they use",
                 model::ToString(address));
  }
  return made;
}

}  // namespace arrayd::metrics
