#include "client/src/transport/errors.h"

#include <string>

#include "absl/strings/cord.h"

namespace arrayd::client {

constexpr char kAdvicePayload[] = "arrayd/advice";

static_assert(static_cast<int>(ErrorKind::linalg) == static_cast<int>(model::kLastErrorKind));
static_assert(static_cast<int>(StatusCode::unauthenticated) ==
              static_cast<int>(absl::StatusCode::kUnauthenticated));

Error ToError(const absl::Status& failure) {
  return {static_cast<ErrorKind>(model::KindOf(failure)), static_cast<StatusCode>(failure.code()),
          std::string(failure.message())};
}

absl::Status ToStatus(const Error& error) {
  return model::Error(static_cast<model::ErrorKind>(error.kind()),
                      static_cast<absl::StatusCode>(error.code()), error.what());
}

absl::Status WithAdvice(absl::Status failure, std::string_view advice) {
  failure.SetPayload(kAdvicePayload, absl::Cord(absl::string_view(advice.data(), advice.size())));
  return failure;
}

std::optional<std::string> AdviceOf(const absl::Status& failure) {
  const auto advice = failure.GetPayload(kAdvicePayload);
  return advice ? std::optional(std::string(*advice)) : std::nullopt;
}

absl::Status Obstacle(std::string_view what, std::string_view advice) {
  return WithAdvice(model::Error(model::ErrorKind::kConnection, what), advice);
}

void Throw(const absl::Status& failure) { throw ToError(failure); }

void Throw(std::string_view context, const absl::Status& failure) {
  Throw(model::InContext(context, failure));
}

void Throw(std::string_view context, model::ErrorKind kind, std::string_view message) {
  Throw(context, model::Error(kind, message));
}

}  // namespace arrayd::client
