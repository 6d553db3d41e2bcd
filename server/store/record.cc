#include "server/store/record.h"

#include <fmt/core.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <charconv>

#include "proto/model/error.h"
#include "record.pb.h"
#include "server/store/file.h"
#include "server/store/sha256.h"

namespace arrayd::store {
namespace {

using google::protobuf::TextFormat;

// The first and the last line keep their form in every version, so that a damaged version number
// is never taken for a later one.
constexpr std::string_view kMagic = "arrayd record ";
std::string LastLine(std::string_view before) {
  return fmt::format("sha256 {}\n", Sha256::Of(before));
}
constexpr size_t kLastLineBytes = sizeof("sha256 \n") - 1 + Sha256::kDigits;

// Keeps protobuf from printing.
struct Silence : google::protobuf::io::ErrorCollector {
  void AddError(int, google::protobuf::io::ColumnNumber, const std::string&) override {}
};

// The text between those lines.
absl::StatusOr<std::string_view> Unwrap(std::string_view text) {
  if (!text.starts_with(kMagic)) return Damage("the record does not start as one");
  if (text.size() < kMagic.size() + kLastLineBytes) return Damage("the record is cut short");
  std::string_view rest = text.substr(0, text.size() - kLastLineBytes);
  if (!text.ends_with(LastLine(rest))) return Damage("the record does not match its checksum");

  rest.remove_prefix(kMagic.size());
  int version = 0;
  rest.remove_prefix(std::from_chars(rest.data(), rest.data() + rest.size(), version).ptr -
                     rest.data());
  if (version < 1 || !rest.starts_with('\n')) return Damage("the record has no version");
  if (version > kRecordVersion) {
    return model::Error(model::ErrorKind::kStorage, absl::StatusCode::kFailedPrecondition,
                        fmt::format("its record has version {}, and this arrayd reads up to {}",
                                    version, kRecordVersion));
  }
  return rest;
}

}  // namespace

std::string FormatRecord(const Stored& stored) {
  const Record& record = stored.record;
  v1::Record fields;
  fields.set_owner(record.owner);
  fields.set_name(record.name);
  for (const std::string& reader : record.sharing.readers) fields.add_readers(reader);
  for (const std::string& writer : record.sharing.writers) fields.add_writers(writer);
  fields.set_device(record.device);
  fields.set_dtype(std::string(Name(record.dtype)));
  for (const int64_t extent : record.shape) fields.add_shape(extent);
  fields.set_fortran_order(record.fortran_order);
  fields.set_generation(stored.generation);
  fields.set_npy_sha256(stored.sha256);

  std::string middle;
  TextFormat::PrintToString(fields, &middle);
  const std::string text = fmt::format("{}{}\n{}", kMagic, kRecordVersion, middle);
  return text + LastLine(text);
}

absl::StatusOr<Stored> ParseRecord(std::string_view text) {
  ARRAYD_ASSIGN_OR_RETURN(const std::string_view middle, Unwrap(text));
  Silence silence;
  TextFormat::Parser parser;
  parser.RecordErrorsTo(&silence);
  v1::Record fields;
  if (!parser.ParseFromString(std::string(middle), &fields)) {
    return Damage("the record is malformed");
  }

  const auto* dtype =
      std::ranges::find(model::kDTypes, std::string_view(fields.dtype()), &model::DTypeInfo::name);
  if (dtype == model::kDTypes.end()) return Damage("the record has an unknown dtype");
  Record record{.owner = fields.owner(),
                .name = fields.name(),
                .device = fields.device(),
                .dtype = dtype->dtype,
                .fortran_order = fields.fortran_order()};
  record.sharing.readers.assign(fields.readers().begin(), fields.readers().end());
  record.sharing.writers.assign(fields.writers().begin(), fields.writers().end());
  record.shape.assign(fields.shape().begin(), fields.shape().end());
  if (!model::CheckShape(record.shape, record.dtype).ok()) {
    return Damage("the record has an impossible shape");
  }
  return Stored{std::move(record), fields.generation(), fields.npy_sha256()};
}

}  // namespace arrayd::store
