#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "arrayd/error.h"
#include "proto/model/error.h"

// Where statuses become the exceptions that users see.
namespace arrayd::client {

Error ToError(const absl::Status& failure);
absl::Status ToStatus(const Error& error);

// Adds a sentence on what to do, for whoever words the error that a user sees.
absl::Status WithAdvice(absl::Status failure, std::string_view advice);
std::optional<std::string> AdviceOf(const absl::Status& failure);
// A failure to connect, with such advice.
absl::Status Obstacle(std::string_view what, std::string_view advice);

[[noreturn]] void Throw(const absl::Status& failure);
// The message is "`context`: ...".
[[noreturn]] void Throw(std::string_view context, const absl::Status& failure);
[[noreturn]] void Throw(std::string_view context, model::ErrorKind kind, std::string_view message);

inline void Check(std::string_view context, const absl::Status& status) {
  if (!status.ok()) Throw(context, status);
}

template <class T>
T Check(std::string_view context, absl::StatusOr<T>&& result) {
  Check(context, result.status());
  return *std::move(result);
}

}  // namespace arrayd::client
