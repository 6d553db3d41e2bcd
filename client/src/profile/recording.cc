#include "client/src/profile/recording.h"

#include <utility>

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

}  // namespace

Recording::Recording(const Session& session, std::unique_ptr<SourceLocator> locator)
    : connection_(Access::State(kCaller, session)),
      locator_(std::move(locator)),
      tracer_(std::make_shared<Tracer>(*locator_)) {
  connection_->StartProfile(tracer_);
  answered_ = Tracer::Clock::now();
}

Recording::~Recording() { Halt(); }

void Recording::Halt() noexcept {
  if (halted_) return;
  halted_ = Tracer::Clock::now();
  try {
    stop_ = connection_->StopProfile();
  } catch (const std::exception&) {
    stop_failure_ = std::current_exception();
  }
}

void Recording::Stop() {
  Halt();
  const std::shared_ptr<Connection> connection = std::exchange(connection_, nullptr);
  if (connection == nullptr) return;
  const Tracer::Clock::time_point began = tracer_->began();
  Findings findings{.duration = *halted_ - began};
  for (const auto& device : connection->welcome().devices) findings.devices.push_back(device.name);

  model::ProfileReport report;
  std::exception_ptr failure;
  try {
    if (stop_failure_) std::rethrow_exception(stop_failure_);
    for (const std::string& page : connection->FetchProfile(std::exchange(stop_, nullptr))) {
      Check(kCaller, codec::DecodePage(page, findings.devices.size(), report));
    }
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
