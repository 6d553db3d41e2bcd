// Arrow's streams of arrays, in both directions.
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <functional>
#include <map>
#include <string>
#include <system_error>
#include <utility>

#include "arrayd/manipulation.h"
#include "client/src/array/access.h"
#include "client/src/exchange/arrow_array.h"
#include "client/src/exchange/arrow_memory.h"
#include "client/src/transport/errors.h"

namespace arrayd {
namespace client {
namespace {

constexpr std::string_view kExport = "export_arrow_stream";
constexpr std::string_view kImport = "import_arrow";

int ErrnoFor(ErrorKind kind) {
  if (kind == ErrorKind::memory) return ENOMEM;
  if (kind == ErrorKind::unsupported) return ENOTSUP;
  return kind == ErrorKind::value || kind == ErrorKind::index ? EINVAL : EIO;
}

// Replaces views of one buffer with views of one copy of the bytes that they span.
void FreezeTogether(const std::vector<Array*>& views) {
  constexpr int64_t kWidestElement = 16;
  int64_t start = INT64_MAX;
  int64_t end = 0;
  for (const Array* view : views) {
    const model::Layout& layout = LayoutOf(kExport, *view);
    int64_t lowest = layout.offset;
    int64_t highest = layout.offset;
    for (int axis = 0; axis < layout.rank(); ++axis) {
      (layout.strides[axis] < 0 ? lowest : highest) +=
          layout.strides[axis] * (layout.shape[axis] - 1);
    }
    start = std::min(start, lowest / kWidestElement * kWidestElement);
    end = std::max(end, highest + SizeOf(layout.dtype));
  }
  const Array bytes =
      ViewOf(
          *views.front(),
          {.dtype = model::DType::kUInt8, .shape = {end - start}, .strides = {1}, .offset = start})
          .copy();
  for (Array* view : views) {
    model::Layout layout = LayoutOf(kExport, *view);
    layout.offset -= start;
    *view = ViewOf(bytes, std::move(layout));
  }
}

// Keeps later writes out of the chunks. Each buffer is read by one operation, and so at one
// version.
void Freeze(std::vector<Array>& chunks) {
  std::map<std::pair<const Connection*, model::Handle>, std::vector<Array*>> buffers;
  for (Array& chunk : chunks) {
    const ArrayState& state = *Access::State(kExport, chunk);
    if (chunk.size() > 0) buffers[{state.connection.get(), state.buffer()}].push_back(&chunk);
  }
  for (const auto& [buffer, views] : buffers) {
    Array& first = *views.front();
    const DeviceGuard there(first.device());
    if (views.size() == 1) {
      first = first.copy();
    } else {
      FreezeTogether(views);
    }
  }
}

// What stands behind an exported stream. Nothing may be thrown at the consumer, which is C.
class Chunks {
 public:
  Chunks(std::vector<Array> chunks, const ArrowSchema* requested, bool may_use_gpus)
      : chunks_(std::move(chunks)), on_gpus_(may_use_gpus) {
    if (chunks_.empty()) {
      Throw(kExport, model::ErrorKind::kValue, "a stream needs one chunk at least, for its schema");
    }
    const Array& first = chunks_.front();
    type_ = ExportedType(kExport, first.dtype(), first.shape(), requested);
    for (size_t i = 0; i < chunks_.size(); ++i) {
      Shape shape = chunks_[i].shape();
      if (!shape.empty()) shape[0] = first.shape()[0];
      if (chunks_[i].dtype() != first.dtype() || shape != first.shape()) {
        Throw(kExport, model::ErrorKind::kValue,
              fmt::format("chunk {} differs from chunk 0 in its dtype or the shape of a row", i));
      }
      on_gpus_ = on_gpus_ && ExportPlace(chunks_[i].device()).type == ARROW_DEVICE_CUDA;
    }
    Freeze(chunks_);
  }

  ArrowDeviceType device_type() const { return on_gpus_ ? ARROW_DEVICE_CUDA : ARROW_DEVICE_CPU; }
  const char* LastError() const { return error_.empty() ? nullptr : error_.c_str(); }

  int Schema(ArrowSchema* out) {
    return Attempt([&] { WriteSchema(type_, out); });
  }

  int Next(auto* out) {
    return Attempt([&] {
      *out = {};
      if (next_ == chunks_.size()) return;
      const Array& chunk = chunks_[next_];
      const ArrowPlace place = on_gpus_ ? ExportPlace(chunk.device()) : ArrowPlace();
      Deliver(ExportArray(kExport, chunk, type_, place), out);
      chunks_[next_++] = {};
    });
  }

 private:
  int Attempt(const std::function<void()>& action) {
    try {
      action();
      return 0;
    } catch (const Error& error) {
      error_ = error.what();
      return ErrnoFor(error.kind());
    } catch (const std::exception& error) {
      error_ = error.what();
    } catch (...) {
      // From ConnectOptions::check_interrupt, which may throw anything.
      error_ = "the wait was interrupted";
    }
    return EIO;
  }

  std::vector<Array> chunks_;
  bool on_gpus_;
  ArrowType type_;
  size_t next_ = 0;
  std::string error_;
};

// What stands behind a plain stream that has been made a device stream.
struct Wrapped {
  int Schema(ArrowSchema* out) { return stream->get_schema(stream.get(), out); }
  const char* LastError() { return stream->get_last_error(stream.get()); }

  int Next(ArrowDeviceArray* out) {
    ArrowArray chunk{};
    const int code = stream->get_next(stream.get(), &chunk);
    if (code == 0) wrap_arrow(&chunk, out, place);
    return code;
  }

  UniqueArrowArrayStream stream;
  ArrowPlace place;
};

template <class Stream, class Source>
void Serve(std::unique_ptr<Source> source, Stream* out) {
  out->get_schema = [](Stream* self, ArrowSchema* schema) {
    return static_cast<Source*>(self->private_data)->Schema(schema);
  };
  out->get_next = [](Stream* self, auto* chunk) {
    return static_cast<Source*>(self->private_data)->Next(chunk);
  };
  out->get_last_error = [](Stream* self) {
    return static_cast<Source*>(self->private_data)->LastError();
  };
  out->release = [](Stream* self) {
    delete static_cast<Source*>(self->private_data);
    self->release = nullptr;
  };
  out->private_data = source.release();
}

template <class Stream>
UniqueArrow<Stream> TakeStream(std::string_view caller, Stream* stream) {
  RequireStruct(caller, stream);
  UniqueArrow<Stream> taken(stream);
  if (!taken.valid()) Throw(caller, model::ErrorKind::kValue, "the Arrow stream has been released");
  if (!taken->get_schema || !taken->get_next || !taken->get_last_error) {
    Throw(caller, model::ErrorKind::kValue, "the Arrow stream lacks a callback");
  }
  return taken;
}

UniqueArrowDeviceArrayStream OnHost(ArrowArrayStream* stream) {
  UniqueArrowDeviceArrayStream wrapped;
  wrap_arrow_stream(TakeStream(kImport, stream).get(), wrapped.get());
  return wrapped;
}

void CheckProducer(int code, ArrowDeviceArrayStream* stream) {
  if (code == 0) return;
  const char* message = stream->get_last_error(stream);
  Throw(kImport, code == ENOMEM ? model::ErrorKind::kMemory : model::ErrorKind::kValue,
        fmt::format("the Arrow stream failed: {}",
                    message != nullptr ? message : std::generic_category().message(code)));
}

}  // namespace
}  // namespace client

void export_arrow_stream(std::vector<Array> chunks, ArrowDeviceArrayStream* out,
                         const ArrowSchema* requested) {
  client::RequireStruct(client::kExport, out);
  auto source = std::make_unique<client::Chunks>(std::move(chunks), requested, true);
  out->device_type = source->device_type();
  client::Serve(std::move(source), out);
}

void export_arrow_stream(std::vector<Array> chunks, ArrowArrayStream* out,
                         const ArrowSchema* requested) {
  client::RequireStruct(client::kExport, out);
  client::Serve(std::make_unique<client::Chunks>(std::move(chunks), requested, false), out);
}

void wrap_arrow_stream(ArrowArrayStream* stream, ArrowDeviceArrayStream* out, ArrowPlace place) {
  constexpr std::string_view kCaller = "wrap_arrow_stream";
  auto source = std::make_unique<client::Wrapped>(
      client::Wrapped{client::TakeStream(kCaller, stream), place});
  client::RequireStruct(kCaller, out);
  out->device_type = place.type;
  client::Serve(std::move(source), out);
}

ArrowStreamReader::ArrowStreamReader(Session session, ArrowDeviceArrayStream* stream)
    : session_(std::move(session)), stream_(client::TakeStream(client::kImport, stream)) {
  ArrowSchema schema{};
  client::CheckProducer(stream_->get_schema(stream_.get(), &schema), stream_.get());
  schema_ = UniqueArrowSchema(&schema);
  // A type is refused even if no chunk of it comes.
  client::ReadSchema(client::kImport, *schema_);
}

ArrowStreamReader::ArrowStreamReader(Session session, ArrowArrayStream* stream)
    : ArrowStreamReader(std::move(session), client::OnHost(stream).get()) {}

std::optional<Array> ArrowStreamReader::next() {
  if (ended_) return std::nullopt;
  // It is put back only if all goes well.
  UniqueArrowDeviceArrayStream stream = client::TakeStream(client::kImport, stream_.get());
  ArrowDeviceArray fields{};
  client::CheckProducer(stream->get_next(stream.get(), &fields), stream.get());
  UniqueArrowDeviceArray chunk(&fields);
  ended_ = !chunk.valid();
  if (ended_) return std::nullopt;
  if (chunk->device_type != stream->device_type) {
    client::Throw(client::kImport, model::ErrorKind::kValue,
                  fmt::format("an Arrow stream of device type {} gave a chunk of device type {}",
                              stream->device_type, chunk->device_type));
  }
  Array array = import_arrow(session_, *schema_, chunk.get());
  stream_ = std::move(stream);
  return array;
}

Array import_arrow(const Session& session, ArrowDeviceArrayStream* stream) {
  ArrowStreamReader reader(session, stream);
  std::vector<Array> chunks;
  while (std::optional<Array> chunk = reader.next()) chunks.push_back(*std::move(chunk));
  if (chunks.empty()) {
    const client::ArrowType type = client::ReadSchema(client::kImport, reader.schema());
    return session.empty(type.StoredShape(0), type.dtype).transpose(type.Permutation());
  }
  const DeviceGuard there(session.device());
  return chunks.size() == 1 ? chunks.front() : concatenate(chunks);
}

Array import_arrow(const Session& session, ArrowArrayStream* stream) {
  return import_arrow(session, client::OnHost(stream).get());
}

}  // namespace arrayd
