#include "client/src/exchange/arrow_array.h"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <utility>
#include <vector>

#include "client/src/array/writes.h"
#include "client/src/exchange/arrow_memory.h"
#include "client/src/exchange/foreign.h"
#include "client/src/transport/errors.h"

namespace arrayd {
namespace client {
namespace {

using model::ErrorKind;

// Arrow counts bits from the least significant.
Array BitWeights(const Session& session) {
  return session.from_host(std::array<uint8_t, 8>{1, 2, 4, 8, 16, 32, 64, 128});
}

Array PackBits(const Array& booleans) {
  const Session session = booleans.session();
  const int64_t count = booleans.size();
  const int64_t bytes = (count + 7) / 8;
  Array padded = booleans;
  if (count % 8 != 0) {
    const Draft draft(session.zeros({bytes * 8}, DType::bool_));
    padded = draft.array();
    draft.Write(padded.slice(Slice{0, count}).reshape(booleans.shape()), booleans);
  }
  return (padded.reshape({bytes, 8}) * BitWeights(session)).sum(1, {.dtype = DType::uint8});
}

Array UnpackBits(const Array& bytes, int64_t first, int64_t count) {
  const Array bits = (bytes.reshape({bytes.size(), 1}) & BitWeights(bytes.session())) != 0;
  return bits.ravel().slice(Slice{first, first + count});
}

// Owns what one level of an array points to, so that its child can be moved out and outlive it.
struct ArrayLevel {
  std::shared_ptr<void> kept;  // The values, or the sync event.
  UniqueArrowArray inner;      // The child, or the array that got the event.
  const void* buffers[2] = {};
  ArrowArray* children[1] = {inner.get()};
};

UniqueArrowArray Own(ArrowArray array, std::unique_ptr<ArrayLevel> level) {
  array.private_data = level.release();
  array.release = [](ArrowArray* released) {
    delete static_cast<ArrayLevel*>(released->private_data);
    released->release = nullptr;
  };
  return UniqueArrowArray(&array);
}

// An array of `rows` whose elements begin at the index `first` of `memory`.
UniqueArrowDeviceArray Assemble(std::string_view caller, const ArrowType& type, int64_t rows,
                                ArrowMemory memory, int64_t first = 0) {
  std::vector<int64_t> lengths{rows};
  for (const ArrowList& list : type.lists) lengths.push_back(lengths.back() * list.size);

  auto level = std::make_unique<ArrayLevel>();
  level->buffers[1] = memory.data.get();
  level->kept = std::move(memory.data);
  ArrowArray fields{
      .length = lengths.back(), .offset = first, .n_buffers = 2, .buffers = level->buffers};
  UniqueArrowArray array = Own(fields, std::move(level));
  for (lengths.pop_back(); !lengths.empty(); lengths.pop_back()) {
    level = std::make_unique<ArrayLevel>();
    level->inner = std::move(array);
    fields = {.length = lengths.back(),
              .n_buffers = 1,
              .n_children = 1,
              .buffers = level->buffers,
              .children = level->children};
    array = Own(fields, std::move(level));
  }

  std::shared_ptr<void> sync_event;
  if (const std::optional<int> ordinal = CudaOrdinalAt(caller, memory.place)) {
    const auto event = std::make_shared<CudaEvent>(caller, *ordinal);
    sync_event = {event, static_cast<void*>(event->address())};
  }
  UniqueArrowDeviceArray result;
  wrap_arrow(array.get(), result.get(), memory.place, std::move(sync_event));
  return result;
}

// The slots of one level that a sliced array uses.
struct Window {
  int64_t first = 0;
  int64_t count = 0;
};

struct Elements {
  ArrowBytes bytes;
  Window window;  // Within `bytes`, so only bits have a `first`.
};

[[noreturn]] void ThrowMalformed(std::string_view caller, std::string_view fault) {
  Throw(caller, ErrorKind::kValue, fmt::format("the Arrow array {}", fault));
}

// Leaves room for a window's end and its rounding.
int64_t Times(std::string_view caller, int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product) || product > INT64_MAX / 4) {
    ThrowMalformed(caller, "is too large");
  }
  return product;
}

Elements BitsIn(const void* bitmap, Window window, ArrowPlace place) {
  const int64_t first = window.first % 8;
  return {{static_cast<const std::byte*>(bitmap) + window.first / 8, (first + window.count + 7) / 8,
           place},
          {first, window.count}};
}

// A count of nulls may be unknown, and covers slots that a sliced parent leaves out.
void RefuseNulls(std::string_view caller, const ArrowArray& level, Window window,
                 ArrowPlace place) {
  if (level.null_count == 0 || window.count == 0) return;
  if (level.buffers[0] == nullptr) {
    if (level.null_count > 0) ThrowMalformed(caller, "counts nulls, but has no validity bitmap");
    return;
  }
  const auto [bytes, bits] = BitsIn(level.buffers[0], window, place);
  std::vector<uint8_t> valid(bytes.size);
  CopyBytes(caller, bytes, valid.data(), {});
  valid.front() |= (1U << bits.first) - 1;
  if (const int64_t used = (bits.first + bits.count) % 8; used != 0) valid.back() |= 0xFFU << used;
  int64_t nulls = 0;
  for (const uint8_t byte : valid) nulls += 8 - std::popcount(byte);
  if (nulls == 0) return;
  Throw(caller, ErrorKind::kValue,
        fmt::format("an array cannot hold nulls, and this one has {}: fill or drop them first",
                    nulls));
}

// Checks one level, and turns a window of its slots into one of its buffers.
Window Enter(std::string_view caller, const ArrowArray* level, bool is_list, Window window,
             ArrowPlace place) {
  if (level == nullptr || level->release == nullptr) ThrowMalformed(caller, "has been released");
  if (level->length < 0 || level->offset < 0) {
    ThrowMalformed(caller, "has a negative length or offset");
  }
  if (level->n_buffers != (is_list ? 1 : 2) || level->n_children != (is_list ? 1 : 0) ||
      level->buffers == nullptr || (is_list && level->children == nullptr)) {
    ThrowMalformed(caller, "lacks the buffers and children that its schema implies");
  }
  if (window.first + window.count > Times(caller, level->length, 1)) {
    ThrowMalformed(caller, fmt::format("has a child of length {}, where its lists need {}",
                                       level->length, window.first + window.count));
  }
  window.first += Times(caller, level->offset, 1);
  RefuseNulls(caller, *level, window, place);
  return window;
}

// Checks a foreign array, waits until it may be read, and finds its elements.
Elements Locate(std::string_view caller, const ArrowType& type, const ArrowDeviceArray& array) {
  const ArrowArray* level = &array.array;
  // Its event has gone with it.
  if (level->release == nullptr) ThrowMalformed(caller, "has been released");
  AwaitProducer(caller, array);
  const ArrowPlace place{array.device_type, array.device_id};
  Window window{0, level->length};
  for (const ArrowList& list : type.lists) {
    window = Enter(caller, level, true, window, place);
    window = {Times(caller, window.first, list.size), Times(caller, window.count, list.size)};
    level = level->children[0];
  }
  window = Enter(caller, level, false, window, place);
  if (window.count == 0) return {.bytes = {.place = place}};
  const auto* values = static_cast<const std::byte*>(level->buffers[1]);
  if (values == nullptr) ThrowMalformed(caller, "has no buffer of values");
  if (type.bit_packed) return BitsIn(values, window, place);
  const int64_t width = itemsize(type.dtype);
  return {{values + Times(caller, window.first, width), Times(caller, window.count, width), place},
          {0, window.count}};
}

Array Import(const Session& session, const ArrowSchema& schema, const ArrowDeviceArray& array) {
  constexpr std::string_view kCaller = "import_arrow";
  const ArrowType type = ReadSchema(kCaller, schema);
  const auto [bytes, window] = Locate(kCaller, type, array);
  const Device device = session.device();
  const DeviceGuard there(device);
  const Shape shape = type.StoredShape(array.array.length);
  const auto copy = [&, &bytes = bytes](DType dtype, const Shape& extents) {
    return CopyForeign(
        kCaller, {bytes.data, dtype, extents, {}, CudaOrdinalAt(kCaller, bytes.place)}, device);
  };
  Array stored;
  if (window.count == 0) {
    stored = session.empty(shape, type.dtype);
  } else if (type.bit_packed) {
    stored = UnpackBits(copy(DType::uint8, bytes.size), window.first, window.count).reshape(shape);
  } else if (type.dtype == DType::bool_) {
    stored = copy(DType::int8, shape) != 0;
  } else {
    stored = copy(type.dtype, shape);
  }
  return type.lists.empty() ? stored : stored.transpose(type.Permutation());
}

template <class Out>
void Export(const Array& array, ArrowSchema* schema, Out* out, const ArrowSchema* requested,
            ArrowPlace place) {
  constexpr std::string_view kCaller = "export_arrow";
  RequireStruct(kCaller, schema);
  RequireStruct(kCaller, out);
  const ArrowType type = ExportedType(kCaller, array.dtype(), array.shape(), requested);
  UniqueArrowDeviceArray exported = ExportArray(kCaller, array, type, place);
  WriteSchema(type, schema);
  Deliver(std::move(exported), out);
}

}  // namespace

UniqueArrowDeviceArray ExportArray(std::string_view caller, const Array& array,
                                   const ArrowType& type, ArrowPlace place) {
  const DeviceGuard there(array.device());
  Array elements = array;
  if (type.dtype != array.dtype()) elements = array.astype(type.dtype, Order::c);
  if (type.bit_packed && array.size() > 0) elements = PackBits(elements);
  return Assemble(caller, type, array.shape()[0],
                  ExportElements(elements, !elements.is(array), place));
}

void Deliver(UniqueArrowDeviceArray array, ArrowDeviceArray* out) { array.move_to(out); }

void Deliver(UniqueArrowDeviceArray array, ArrowArray* out) {
  UniqueArrowArray(&array->array).move_to(out);
}

void RequireStruct(std::string_view caller, const void* pointer) {
  if (pointer == nullptr) Throw(caller, ErrorKind::kValue, "a pointer to an Arrow struct is null");
}

}  // namespace client

void export_arrow_schema(const Array& array, ArrowSchema* out) {
  constexpr std::string_view kCaller = "export_arrow_schema";
  client::RequireStruct(kCaller, out);
  client::WriteSchema(client::ExportedType(kCaller, array.dtype(), array.shape(), nullptr), out);
}

void export_arrow(const Array& array, ArrowSchema* schema, ArrowDeviceArray* out,
                  const ArrowSchema* requested) {
  client::Export(array, schema, out, requested, client::ExportPlace(array.device()));
}

void export_arrow(const Array& array, ArrowSchema* schema, ArrowArray* out,
                  const ArrowSchema* requested) {
  client::Export(array, schema, out, requested, {});
}

Array import_arrow(const Session& session, const ArrowSchema& schema, ArrowDeviceArray* array) {
  client::RequireStruct("import_arrow", array);
  return client::Import(session, schema, *UniqueArrowDeviceArray(array));
}

Array import_arrow(const Session& session, const ArrowSchema& schema, ArrowArray* array) {
  client::RequireStruct("import_arrow", array);
  ArrowDeviceArray on_host{};
  wrap_arrow(array, &on_host);
  return import_arrow(session, schema, &on_host);
}

void wrap_arrow(ArrowArray* array, ArrowDeviceArray* out, ArrowPlace place,
                std::shared_ptr<void> sync_event) {
  client::RequireStruct("wrap_arrow", array);
  UniqueArrowArray taken(array);
  client::RequireStruct("wrap_arrow", out);
  void* const event = taken.valid() ? sync_event.get() : nullptr;
  if (event != nullptr) {
    const ArrowArray fields = *taken;
    auto level = std::make_unique<client::ArrayLevel>();
    level->kept = std::move(sync_event);
    level->inner = std::move(taken);
    taken = client::Own(fields, std::move(level));
  }
  *out = {.device_id = place.id, .device_type = place.type, .sync_event = event};
  taken.move_to(&out->array);
}

void move_arrow(ArrowDeviceArray* array, const Device& to, ArrowDeviceArray* out) {
  constexpr std::string_view kCaller = "move_arrow";
  client::RequireStruct(kCaller, array);
  client::RequireStruct(kCaller, out);
  if (array->array.release == nullptr) client::ThrowMalformed(kCaller, "has been released");
  const std::optional<int> from =
      client::CudaOrdinalAt(kCaller, {array->device_type, array->device_id});
  const std::optional<ArrowPlace> place = arrow_place(to);
  // The host can read managed memory too.
  const bool reachable = to.is_host() ? !from || array->device_type == ARROW_DEVICE_CUDA_MANAGED
                                      : place && from == place->id;
  if (!place || !reachable) {
    client::Throw(kCaller, model::ErrorKind::kUnsupported,
                  fmt::format("a move to {} is not supported, as it needs a copy: use copy_arrow",
                              to.name()));
  }
  if (to.is_host()) {
    client::AwaitProducer(kCaller, *array);
    array->sync_event = nullptr;
  }
  array->device_type = place->type;
  array->device_id = place->id;
  UniqueArrowDeviceArray(array).move_to(out);
}

void copy_arrow(const ArrowSchema& schema, const ArrowDeviceArray& array, const Device& to,
                ArrowDeviceArray* out) {
  constexpr std::string_view kCaller = "copy_arrow";
  client::RequireStruct(kCaller, out);
  const client::ArrowType type = client::ReadSchema(kCaller, schema);
  const auto [bytes, window] = client::Locate(kCaller, type, array);
  client::Assemble(kCaller, type, array.array.length, client::CopyBytes(kCaller, bytes, to),
                   window.first)
      .move_to(out);
}

std::future<UniqueArrowDeviceArray> copy_arrow_async(const ArrowSchema& schema,
                                                     const ArrowDeviceArray& array,
                                                     const Device& to) {
  // The structs are copied, so that their owner may move them meanwhile.
  return std::async(std::launch::async, [schema, array, to] {
    UniqueArrowDeviceArray copy;
    copy_arrow(schema, array, to, copy.get());
    return copy;
  });
}

}  // namespace arrayd
