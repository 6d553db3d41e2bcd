#include "client/src/profile/recording.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "client/src/array/access.h"
#include "client/src/array/files.h"
#include "client/src/profile/views.h"
#include "client/src/profile/wording.h"
#include "client/src/transport/connection.h"
#include "client/src/transport/errors.h"
#include "proto/codec/profile.h"

namespace arrayd::client {
namespace {

constexpr std::string_view kCaller = "profile";
constexpr std::string_view kRunning =
    "The profile is still recording. Look at it once it has ended.";

model::ProfileReport FetchReport(Connection& connection, size_t devices) {
  const absl::Cleanup end = [&] { connection.EndProfile(); };
  model::ProfileReport report;
  std::string page = connection.AwaitProfilePage(connection.StopProfile());
  for (; !page.empty(); page = connection.AwaitProfilePage()) {
    Check(kCaller, codec::DecodePage(page, devices, report));
  }
  return report;
}

}  // namespace

Recording::Recording(const Session& session, std::unique_ptr<SourceLocator> locator)
    : connection_(Access::State(kCaller, session)),
      locator_(std::move(locator)),
      tracer_(std::make_shared<Tracer>(*locator_)) {
  connection_->StartProfile(tracer_);
  answered_ = Tracer::Clock::now();
}

Recording::~Recording() {
  if (connection_ == nullptr) return;
  try {
    connection_->StopProfile();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the session is gone, and so is
                                     // its profile.
  }
  connection_->EndProfile();
}

void Recording::Stop() {
  const std::shared_ptr<Connection> connection = std::exchange(connection_, nullptr);
  if (connection == nullptr) return;
  const Tracer::Clock::time_point began = tracer_->began();
  Findings findings{.duration = Tracer::Clock::now() - began};
  for (const auto& device : connection->welcome().devices) findings.devices.push_back(device.name);

  model::ProfileReport report;
  std::exception_ptr failure;
  try {
    report = FetchReport(*connection, findings.devices.size());
  } catch (const Error& error) {
    findings.loss = error.what();
    failure = std::current_exception();
  } catch (const std::exception&) {
    findings.loss = "the wait for them was interrupted.";
    failure = std::current_exception();
  }
  // On one host the two clocks are the same. Otherwise the daemon began about half way.
  const Tracer::Clock::time_point theirs{Nanoseconds(report.began)};
  const bool is_same_clock = began <= theirs && theirs <= answered_;
  Gather(*tracer_, report, is_same_clock ? theirs - began : (answered_ - began) / 2, *locator_,
         findings);
  findings.advice = Advise(findings);
  findings_ = std::move(findings);
  tracer_.reset();
  locator_.reset();
  if (failure) std::rethrow_exception(failure);
}

std::string Recording::Table(int width) const {
  return findings_ ? client::Table(*findings_, width) : std::string(kRunning);
}

const Findings& Recording::findings() const {
  if (!findings_) Throw(kCaller, model::ErrorKind::kValue, "it has no figures until it has ended");
  return *findings_;
}

std::string Recording::Advice() const {
  const Utf8Scope utf8;
  return OneLine(findings().advice.text);
}

void Recording::Save(const std::filesystem::path& path) const {
  const std::string json = Trace(findings());
  AtomicFile file("save", path);
  file.Write(std::as_bytes(std::span(json)));
  file.Commit();
}

}  // namespace arrayd::client
