// Exchange with other libraries in this process, through Arrow's C data and device interfaces.
//
// An array of one axis is a primitive Arrow array. One of more is an arrow.fixed_shape_tensor, with
// a tensor for each index of the first axis. An `out` struct is overwritten, never released, and is
// left alone if the call throws.
#pragma once

#include <concepts>
#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "arrayd/array.h"
#include "arrayd/arrow_abi.h"
#include "arrayd/device.h"
#include "arrayd/session.h"
#include "arrayd/version.h"

namespace arrayd {

// Owns one of Arrow's structs, and releases it. An empty one's `get()` serves as an `out`.
template <class Struct>
class UniqueArrow {
 public:
  UniqueArrow() = default;
  // Takes the struct over, and marks `source` as released.
  explicit UniqueArrow(Struct* source) noexcept { relocate(*source, held_); }
  UniqueArrow(UniqueArrow&& other) noexcept : UniqueArrow(other.get()) {}
  UniqueArrow& operator=(UniqueArrow&& other) noexcept {
    UniqueArrow taken(std::move(other));
    std::swap(held_, taken.held_);
    return *this;
  }
  ~UniqueArrow() { reset(); }

  bool valid() const noexcept { return releasable(held_).release != nullptr; }
  Struct* get() noexcept { return &held_; }
  const Struct* get() const noexcept { return &held_; }
  Struct* operator->() noexcept { return &held_; }
  const Struct* operator->() const noexcept { return &held_; }
  const Struct& operator*() const noexcept { return held_; }

  void reset() noexcept {
    if (valid()) releasable(held_).release(&releasable(held_));
    held_ = {};
  }
  // Hands the struct over, and is empty afterwards.
  void move_to(Struct* out) noexcept { relocate(held_, *out); }

 private:
  static auto& releasable(auto& held) {
    if constexpr (std::same_as<Struct, ArrowDeviceArray>) {
      return held.array;
    } else {
      return held;
    }
  }
  static void relocate(Struct& from, Struct& to) {
    const Struct moved = from;
    releasable(from).release = nullptr;
    to = moved;
  }

  Struct held_{};
};

using UniqueArrowSchema = UniqueArrow<ArrowSchema>;
using UniqueArrowArray = UniqueArrow<ArrowArray>;
using UniqueArrowArrayStream = UniqueArrow<ArrowArrayStream>;
using UniqueArrowDeviceArray = UniqueArrow<ArrowDeviceArray>;
using UniqueArrowDeviceArrayStream = UniqueArrow<ArrowDeviceArrayStream>;

// Throws unless the linked library is of the same release as the headers.
void check_runtime(std::string_view headers = header_version);

// Devices.

// Where memory lies, in Arrow's terms. A GPU's id is its CUDA ordinal in this process.
struct ArrowPlace {
  ArrowDeviceType type = ARROW_DEVICE_CPU;
  std::int64_t id = -1;

  bool operator==(const ArrowPlace&) const = default;
};

// Nothing for a GPU that this process does not see.
std::optional<ArrowPlace> arrow_place(const Device& device);
// Nothing if the daemon serves no such device. Pinned memory is the host's, managed memory a GPU's.
std::optional<Device> resolve_arrow_device(const Session& session, ArrowPlace place);

// Export. It waits for the array, and the result outlives it and the daemon.
//
// The consumer gets the elements as they are at the call, and no later write shows. They stay on a
// GPU that this process can map, and otherwise come to the host.
//
// `requested` is the consumer's wish, which is granted if it is another form of the same elements
// or a safe cast of them. Rows of another size are an error, and any other wish is ignored.

void export_arrow_schema(const Array& array, ArrowSchema* out);
void export_arrow(const Array& array, ArrowSchema* schema, ArrowDeviceArray* out,
                  const ArrowSchema* requested = nullptr);
// Always host memory, so a GPU's array is copied.
void export_arrow(const Array& array, ArrowSchema* schema, ArrowArray* out,
                  const ArrowSchema* requested = nullptr);

// The chunks, of which there is at least one, agree in dtype and in all axes but the first. Each
// moves when the consumer asks for it; to the host, unless all of them can stay on GPUs.
void export_arrow_stream(std::vector<Array> chunks, ArrowDeviceArrayStream* out,
                         const ArrowSchema* requested = nullptr);
void export_arrow_stream(std::vector<Array> chunks, ArrowArrayStream* out,
                         const ArrowSchema* requested = nullptr);

// Import. It waits for `sync_event` and copies to the session's device. The array or stream is
// released before the call ends, whether or not it throws; a schema stays the caller's.

Array import_arrow(const Session& session, const ArrowSchema& schema, ArrowDeviceArray* array);
Array import_arrow(const Session& session, const ArrowSchema& schema, ArrowArray* array);
// All the chunks, joined along the first axis.
Array import_arrow(const Session& session, ArrowDeviceArrayStream* stream);
Array import_arrow(const Session& session, ArrowArrayStream* stream);

// Takes a stream over, and imports it a chunk at a time.
class ArrowStreamReader {
 public:
  ArrowStreamReader(Session session, ArrowDeviceArrayStream* stream);
  ArrowStreamReader(Session session, ArrowArrayStream* stream);

  const ArrowSchema& schema() const { return *schema_; }
  // Nothing once the stream has ended. After an error the stream is released, and this throws.
  std::optional<Array> next();

 private:
  Session session_;
  UniqueArrowDeviceArrayStream stream_;
  UniqueArrowSchema schema_;
  bool ended_ = false;
};

// From the plain structs to the device ones. These take their first argument over, and say that its
// buffers lie at `place`. `sync_event` points to a recorded event, and is kept until the release.

void wrap_arrow(ArrowArray* array, ArrowDeviceArray* out, ArrowPlace place = {},
                std::shared_ptr<void> sync_event = nullptr);
void wrap_arrow_stream(ArrowArrayStream* stream, ArrowDeviceArrayStream* out,
                       ArrowPlace place = {});

// Between devices. An async copy runs on a thread of its own, for which the future's destructor
// waits. Until then what it reads must stay alive and unchanged.

// Never copies: moves `array` to `out`, or throws ErrorKind::unsupported and leaves it as it was.
void move_arrow(ArrowDeviceArray* array, const Device& to, ArrowDeviceArray* out);

// A copy with the same schema, which is one that import_arrow takes. A GPU must be mappable.
void copy_arrow(const ArrowSchema& schema, const ArrowDeviceArray& array, const Device& to,
                ArrowDeviceArray* out);
[[nodiscard]] std::future<UniqueArrowDeviceArray> copy_arrow_async(const ArrowSchema& schema,
                                                                   const ArrowDeviceArray& array,
                                                                   const Device& to);

// A range of this process's memory, on the host or on a GPU.
struct ArrowBytes {
  const void* data = nullptr;
  std::int64_t size = 0;
  ArrowPlace place = {};
};

// Into new memory, which lies at `arrow_place(to)`.
std::shared_ptr<void> copy_arrow_bytes(const ArrowBytes& source, const Device& to);
[[nodiscard]] std::future<std::shared_ptr<void>> copy_arrow_bytes_async(const ArrowBytes& source,
                                                                        const Device& to);
// Into `source.size` bytes at `destination`, which lies at `place` and does not overlap the source.
void copy_arrow_bytes(const ArrowBytes& source, void* destination, ArrowPlace place = {});
[[nodiscard]] std::future<void> copy_arrow_bytes_async(const ArrowBytes& source, void* destination,
                                                       ArrowPlace place = {});

}  // namespace arrayd
