#pragma once

#include <cstddef>
#include <string_view>

#include "absl/status/status.h"
#include "proto/model/operation.h"

// What both ends check of the operations on names.
namespace arrayd::model {

// Of an array's name, and of a tenant's where an operation gives one.
inline constexpr size_t kMaxNameBytes = 1024;
// Of the readers and writers of one array together.
inline constexpr size_t kMaxSharers = 256;
inline constexpr size_t kMaxSharerBytes = 16 << 10;

// Among readers or writers, every tenant.
inline constexpr std::string_view kEveryTenant = "*";

absl::Status CheckNames(const action::Publish& publish);
absl::Status CheckNames(const action::Attach& attach);
absl::Status CheckNames(const action::Unpublish& unpublish);

// The refusal to publish, through a read-only handle, an array that others may write.
absl::Status CannotGrantWriting();

}  // namespace arrayd::model
