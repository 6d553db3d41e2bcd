#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "proto/model/error.h"

namespace arrayd::model {

// Whether `status` is an error of `kind` whose message holds `text`.
inline testing::AssertionResult Fails(const absl::Status& status, ErrorKind kind,
                                      std::string_view text) {
  if (!status.ok() && KindOf(status) == kind &&
      std::string(status.message()).find(text) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "got " << status << " of kind " << static_cast<int>(KindOf(status));
}

template <class T>
testing::AssertionResult Fails(const absl::StatusOr<T>& result, ErrorKind kind,
                               std::string_view text) {
  return Fails(result.status(), kind, text);
}

}  // namespace arrayd::model
