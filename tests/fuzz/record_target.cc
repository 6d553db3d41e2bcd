// The input is a record without its last line, which no fuzzer could guess, and then the .npy file.
// In the record, $SUM stands for that file's checksum.
#include <spdlog/spdlog.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "absl/strings/str_replace.h"
#include "server/store/archive.h"
#include "server/store/sha256.h"
#include "tests/fuzz/target.h"
#include "tests/harness/temp_folder.h"

namespace arrayd::fuzz {
namespace {

namespace fs = std::filesystem;
using store::Sha256;

// Whether a daemon that starts with these files loads the array.
bool Loads(const store::Stored& stored, std::string_view record, std::string_view npy) {
  const harness::TempFolder state;
  const fs::path folder = state.path();
  const std::string key = Sha256::Of(
      fmt::format("{}:{}{}", stored.record.owner.size(), stored.record.owner, stored.record.name));
  const fs::path record_file = folder / (key + ".record");
  std::ofstream(record_file) << record;
  std::ofstream(folder / fmt::format("{}.{}.npy", key, stored.generation)) << npy;

  store::Archive archive(folder, folder / "damaged");
  const std::vector<store::Stored> found = Must(archive.Scan());
  Require(
      found.empty() == fs::exists(folder / "damaged") && found.empty() != fs::exists(record_file),
      "an array is either loaded or set aside");
  if (found.empty()) return false;
  std::string elements;
  Must(archive.Read(found[0], [&](int64_t, std::span<const std::byte> piece) {
    elements.append(reinterpret_cast<const char*>(piece.data()), piece.size());
    return absl::OkStatus();
  }));
  Require(std::ssize(elements) == stored.record.bytes() && npy.ends_with(elements) &&
              Sha256::Of(npy) == stored.sha256,
          "what is loaded is what the record describes");
  return true;
}

}  // namespace

bool Try(std::string_view input) {
  spdlog::set_level(spdlog::level::off);
  store::ParseRecord(input).IgnoreError();

  const size_t split = std::min(input.find("\x93NUMPY"), input.size());
  const std::string_view npy = input.substr(split);
  std::string record(input.substr(0, split));
  absl::StrReplaceAll({{"$SUM", Sha256::Of(npy)}}, &record);
  record += fmt::format("sha256 {}\n", Sha256::Of(record));
  const absl::StatusOr<store::Stored> stored = store::ParseRecord(record);
  if (!stored.ok()) {
    Require(absl::IsDataLoss(stored.status()) || absl::IsFailedPrecondition(stored.status()),
            "a record that is refused is damaged or of a later version");
    return false;
  }
  const std::string again = store::FormatRecord(*stored);
  Require(store::FormatRecord(Must(store::ParseRecord(again))) == again,
          "a record that is written again reads the same");
  return Loads(*stored, record, npy);
}

}  // namespace arrayd::fuzz
