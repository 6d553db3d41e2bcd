#pragma once

#include <exception>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "client/src/profile/findings.h"

namespace arrayd::client {

struct Reply;

// A Profile, for any language's way of finding source lines. One thread at a time.
class Recording {
 public:
  Recording(const Session& session, std::unique_ptr<SourceLocator> locator);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  // Ends the recording at once. Stop does so too, and then waits for the daemon's figures.
  void Halt() noexcept;
  void Stop();
  bool has_halted() const { return halted_.has_value(); }

  std::string Table(int width) const;
  // These throw until it has stopped.
  const Findings& findings() const;
  std::string Advice() const;
  void Save(const std::filesystem::path& path) const;

 private:
  std::shared_ptr<Connection> connection_;  // Until it stops, so that the session can end.
  std::unique_ptr<SourceLocator> locator_;
  std::shared_ptr<Tracer> tracer_;
  Tracer::Clock::time_point answered_;
  std::optional<Tracer::Clock::time_point> halted_;
  std::shared_ptr<Reply> stop_;
  std::exception_ptr stop_failure_;
  std::optional<Findings> findings_;
};

}  // namespace arrayd::client
