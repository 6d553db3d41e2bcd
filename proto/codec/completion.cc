#include <string>
#include <utility>

#include "proto/codec/codec.h"
#include "proto/codec/layout.h"
#include "proto/model/error.h"

namespace arrayd::codec {
namespace {

absl::Status DecodeNamed(const v1::NamedArray& wire, model::NamedArray& named) {
  named = {.name = wire.name(),
           .owner = wire.owner(),
           .buffer_bytes = wire.buffer_bytes(),
           .device = wire.device(),
           .writable = wire.writable(),
           .persisted = wire.persisted(),
           .unsaved = wire.unsaved(),
           .sharing = {{wire.readers().begin(), wire.readers().end()},
                       {wire.writers().begin(), wire.writers().end()}},
           .identity = wire.identity()};
  ARRAYD_RETURN_IF_ERROR(DecodeLayout(wire.layout(), named.layout));
  return model::CheckLayout(named.layout, named.buffer_bytes);
}

}  // namespace

void Encode(const model::NamedArray& named, v1::NamedArray& wire) {
  wire.set_name(named.name);
  wire.set_owner(named.owner);
  EncodeLayout(named.layout, *wire.mutable_layout());
  wire.set_buffer_bytes(named.buffer_bytes);
  wire.set_device(named.device);
  wire.set_writable(named.writable);
  wire.set_persisted(named.persisted);
  wire.set_unsaved(named.unsaved);
  wire.set_identity(named.identity);
  wire.mutable_readers()->Add(named.sharing.readers.begin(), named.sharing.readers.end());
  wire.mutable_writers()->Add(named.sharing.writers.begin(), named.sharing.writers.end());
}

void Encode(model::Completion completion, v1::Completion& wire) {
  wire.set_id(completion.id);
  if (!completion.status.ok()) Encode(completion.status, *wire.mutable_error());
  if (!completion.data.empty()) wire.set_data(std::move(completion.data));
  wire.set_write_failed(completion.write_failed);
  wire.set_elapsed_nanoseconds(completion.elapsed_nanoseconds);
  wire.set_address(completion.address);
  wire.set_shared_bytes(completion.shared_bytes);
  for (const auto& [name, value] : completion.stats) (*wire.mutable_stats())[name] = value;
  for (const model::NamedArray& named : completion.named) Encode(named, *wire.add_named());
}

model::Completion Decode(v1::Completion&& wire) {
  model::Completion completion{.id = wire.id(),
                               .write_failed = wire.write_failed(),
                               .elapsed_nanoseconds = wire.elapsed_nanoseconds(),
                               .address = wire.address(),
                               .shared_bytes = wire.shared_bytes()};
  if (wire.has_error()) completion.status = Decode(wire.error());
  if (!wire.data().empty()) completion.data = std::move(*wire.mutable_data());
  for (const auto& [name, value] : wire.stats()) completion.stats.emplace(name, value);
  for (const v1::NamedArray& named : wire.named()) {
    completion.status.Update(DecodeNamed(named, completion.named.emplace_back()));
  }
  return completion;
}

void Encode(const absl::Status& status, v1::Error& wire) {
  wire.set_code(status.raw_code());
  wire.set_kind(static_cast<v1::ErrorKind>(model::KindOf(status)));
  wire.set_message(std::string(status.message()));
}

absl::Status Decode(const v1::Error& wire) {
  // Whatever the peer sent, an error never decodes as success.
  const bool known_code =
      wire.code() > 0 && wire.code() <= static_cast<int>(absl::StatusCode::kUnauthenticated);
  const bool known_kind =
      wire.kind() != v1::ERROR_KIND_UNSPECIFIED && v1::ErrorKind_IsValid(wire.kind());
  return model::Error(
      known_kind ? static_cast<model::ErrorKind>(wire.kind()) : model::ErrorKind::kInternal,
      known_code ? static_cast<absl::StatusCode>(wire.code()) : absl::StatusCode::kUnknown,
      wire.message());
}

}  // namespace arrayd::codec
