#include "server/session/handles.h"

#include <fmt/core.h>

#include <utility>

#include "proto/model/error.h"

namespace arrayd::session {

namespace {

using model::ErrorKind;

constexpr char kHeldPayload[] = "arrayd/held";

[[gnu::cold]] absl::Status Unknown(model::Handle handle) {
  return model::Error(
      ErrorKind::kValue, absl::StatusCode::kNotFound,
      fmt::format("unknown handle {}: this session never made it, or has released it", handle));
}

}  // namespace

absl::Status Handles::CheckUnused(model::Handle handle, model::Handle earlier) const {
  const model::Handle greatest = std::max(greatest_, earlier);
  if (handle > greatest) return absl::OkStatus();
  return model::Error(ErrorKind::kValue, absl::StatusCode::kAlreadyExists,
                      fmt::format("handle {} cannot be used for a result: a new handle must be "
                                  "greater than {}, the greatest used so far",
                                  handle, greatest));
}

Entry& Handles::Claim(model::Handle handle) {
  Recent& recent = RecentFor(handle);
  if (recent.handle != 0) older_.try_emplace(recent.handle, std::move(recent.entry));
  greatest_ = recent.handle = handle;
  ++size_;
  return recent.entry;
}

void Handles::Add(model::Handle handle, Entry entry) { Claim(handle) = std::move(entry); }

void Handles::AddArray(model::Handle handle, engine::Array&& array) {
  Claim(handle).emplace<engine::Array>(std::move(array));
}

void Handles::AddError(model::Handle handle, absl::Status error) {
  error.SetPayload(kHeldPayload, {});
  Add(handle, std::move(error));
}

void Handles::AddRefused(model::Handle handle, absl::Status error) {
  error.SetPayload(kHeldPayload, {});
  refusal_ = std::move(error);
  if (first_refused_ == 0) first_refused_ = handle;
  greatest_ = last_refused_ = handle;
}

bool Handles::IsHeldError(const absl::Status& error) {
  return error.GetPayload(kHeldPayload).has_value();
}

absl::Status Handles::CheckWritable(model::Handle handle) const {
  if (!IsReadOnly(handle)) return absl::OkStatus();
  return model::Error(ErrorKind::kPermission,
                      fmt::format("handle {} is of an array that was attached read-only", handle));
}

engine::BufferPtr* Handles::MappedCopy(model::Handle handle) {
  const auto found = read_only_.find(handle);
  return found == read_only_.end() ? nullptr : &found->second;
}

absl::StatusOr<const Entry*> Handles::Find(model::Handle handle) const {
  if (const Entry* entry = Lookup(handle)) return entry;
  if (handle != 0 && first_refused_ <= handle && handle <= last_refused_) return &refusal_;
  return Unknown(handle);
}

template <class T>
absl::StatusOr<const T*> Handles::FindAs(model::Handle handle, std::string_view expected) const {
  ARRAYD_ASSIGN_OR_RETURN(const Entry* entry, Find(handle));
  if (const T* value = std::get_if<T>(entry)) return value;
  if (const auto* rejection = std::get_if<absl::Status>(entry)) return *rejection;
  return model::Error(ErrorKind::kType, fmt::format("handle {} is not {}", handle, expected));
}

absl::StatusOr<const engine::Array*> Handles::Array(const model::ArrayOperand& operand) const {
  ARRAYD_ASSIGN_OR_RETURN(const engine::Array* array,
                          FindAs<engine::Array>(operand.handle, "an array"));
  if (operand.layout) {
    ARRAYD_RETURN_IF_ERROR(model::CheckLayout(*operand.layout, array->buffer->bytes));
  }
  return array;
}

absl::StatusOr<int> Handles::Stream(model::Handle handle) const {
  if (handle == 0) return 0;
  ARRAYD_ASSIGN_OR_RETURN(const StreamNumber* stream, FindAs<StreamNumber>(handle, "a stream"));
  return stream->number;
}

absl::StatusOr<EventPtr> Handles::Event(model::Handle handle) const {
  ARRAYD_ASSIGN_OR_RETURN(const EventPtr* event, FindAs<EventPtr>(handle, "an event"));
  return *event;
}

absl::StatusOr<memory::Account*> Handles::Pool(model::Handle handle) const {
  if (handle == 0) return nullptr;
  ARRAYD_ASSIGN_OR_RETURN(auto* const* pool, FindAs<memory::Account*>(handle, "a pool"));
  return *pool;
}

}  // namespace arrayd::session
