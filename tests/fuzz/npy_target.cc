// The input is an .npy file, which is read in the steps that `load` takes.
#include <algorithm>
#include <vector>

#include "proto/model/error.h"
#include "proto/npy/header.h"
#include "tests/fuzz/target.h"

namespace arrayd::fuzz {
namespace {

// In an allocation of its own, so that ASan sees a read beyond it.
std::vector<char> Start(std::string_view file, int64_t bytes) {
  return {file.begin(), file.begin() + std::min(bytes, std::ssize(file))};
}

bool Refused(const absl::Status& status) {
  if (status.ok()) return false;
  Require(model::KindOf(status) == model::ErrorKind::kValue, "a refusal is a value error");
  return true;
}

}  // namespace

bool Try(std::string_view input) {
  std::vector<char> start = Start(input, npy::kPrefixBytes);
  const auto header_bytes = npy::HeaderBytes({start.data(), start.size()});
  if (Refused(header_bytes.status())) return false;
  start = Start(input, std::max(*header_bytes, npy::kPrefixBytes));
  const auto header = npy::ParseHeader({start.data(), start.size()});
  if (Refused(header.status())) return false;
  Require(Must(npy::ParseHeader(npy::FormatHeader(*header))) == *header,
          "a header that is written again reads the same");

  const int64_t bytes = Must(model::DenseLayout(header->dtype, header->shape)).bytes();
  std::vector<char> elements = Start(input.substr(*header_bytes), bytes);
  if (std::ssize(elements) < bytes) return false;
  npy::ToNativeOrder(*header, std::as_writable_bytes(std::span(elements)));
  return true;
}

}  // namespace arrayd::fuzz
