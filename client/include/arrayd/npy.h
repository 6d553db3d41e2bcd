// NumPy's .npy files. The client reads and writes them a piece at a time, so an array may be larger
// than the host's memory, and needs no second copy on the device.
//
// What the file system refuses is thrown as std::filesystem::filesystem_error, with its errno in
// code() and `path` in path1(). Everything else is an Error.
#pragma once

#include <filesystem>

#include "arrayd/array.h"
#include "arrayd/session.h"

namespace arrayd {

// Writes the bytes that numpy.save would, to exactly `path`: no suffix is added. A file already
// there is replaced whole or, on any failure, left as it was.
//
// The file holds the elements as they are at the call, whoever writes to `array` meanwhile. For
// that, a strided view which is shared, or whose session writes meanwhile, needs room for a copy.
void save(const std::filesystem::path& path, const Array& array);

// Reads format versions 1 to 3, in either byte order. A file in Fortran order gives an array in
// Fortran order. A damaged file, or a dtype that arrays cannot hold, is an error of kind `value`.
Array load(const Session& session, const std::filesystem::path& path);

}  // namespace arrayd
