#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "proto/model/named_array.h"

namespace arrayd::store {

// What is kept of a persisted array besides its elements. The texts may hold any bytes.
struct Record {
  std::string owner;
  std::string name;
  model::Sharing sharing;
  // As DeviceInfo names it, such as "cuda:0". A later daemon may have no such device.
  std::string device;
  model::DType dtype = model::DType::kFloat64;
  model::Dims shape;
  // The elements are dense, in this order or else in C's.
  bool fortran_order = false;

  // Of the elements.
  int64_t bytes() const { return model::Layout{.dtype = dtype, .shape = shape}.bytes(); }
};

// A record and the .npy file that it describes.
struct Stored {
  Record record;
  // Tells the file from others that were written under the same name.
  uint64_t generation = 0;
  // Of the whole file, in hexadecimal.
  std::string sha256;
};

inline constexpr int kRecordVersion = 1;
inline constexpr int64_t kMaxRecordBytes = 16 << 20;

// The contents of a .record file.
std::string FormatRecord(const Stored& stored);

// Takes any bytes. FAILED_PRECONDITION for a whole record of a later version, and DATA_LOSS for
// any other that it cannot read. The shape has passed model::CheckShape.
absl::StatusOr<Stored> ParseRecord(std::string_view text);

}  // namespace arrayd::store
