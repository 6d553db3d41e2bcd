// Arrow's structs in the capsules of its PyCapsule protocol.
#include "arrayd/arrow.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include <memory>
#include <string>

#include "client/python/convert.h"

namespace arrayd::python {
namespace {

template <class Struct>
constexpr const char* kCapsuleName = nullptr;
template <>
constexpr const char* kCapsuleName<ArrowSchema> = "arrow_schema";
template <>
constexpr const char* kCapsuleName<ArrowArray> = "arrow_array";
template <>
constexpr const char* kCapsuleName<ArrowDeviceArray> = "arrow_device_array";
template <>
constexpr const char* kCapsuleName<ArrowArrayStream> = "arrow_array_stream";
template <>
constexpr const char* kCapsuleName<ArrowDeviceArrayStream> = "arrow_device_array_stream";

template <class Struct>
bool Holds(H capsule) {
  return PyCapsule_IsValid(capsule.ptr(), kCapsuleName<Struct>) != 0;
}

template <class Struct>
Struct* Inside(H capsule) {
  if (!Holds<Struct>(capsule)) {
    Raise(PyExc_TypeError, std::string("expected a capsule named ") + kCapsuleName<Struct> +
                               ", not " + nb::repr(capsule).c_str());
  }
  return static_cast<Struct*>(PyCapsule_GetPointer(capsule.ptr(), kCapsuleName<Struct>));
}

// It holds a released struct, and releases what is put there unless a consumer has moved it out.
template <class Struct>
nb::object NewCapsule() {
  auto held = std::make_unique<Struct>();
  nb::capsule capsule(held.get(), kCapsuleName<Struct>, [](void* pointer) noexcept {
    const std::unique_ptr<Struct> memory(static_cast<Struct*>(pointer));
    UniqueArrow<Struct>(memory.get()).reset();
  });
  [[maybe_unused]] const Struct* const capsules_now = held.release();
  return capsule;
}

const ArrowSchema* Wish(H requested) {
  return requested.is_none() ? nullptr : Inside<ArrowSchema>(requested);
}

template <class Struct>
std::pair<nb::object, nb::object> ExportArray(H array, H requested) {
  const nb::object schema = NewCapsule<ArrowSchema>();
  const nb::object data = NewCapsule<Struct>();
  export_arrow(Array(ToArray(array)), Inside<ArrowSchema>(schema), Inside<Struct>(data),
               Wish(requested));
  return {schema, data};
}

template <class Struct>
nb::object ExportStream(H arrays, H requested) {
  nb::object stream = NewCapsule<Struct>();
  export_arrow_stream(ToArrays(arrays), Inside<Struct>(stream), Wish(requested));
  return stream;
}

template <class Struct>
ArrayObject ImportArray(H session, H schema, H data) {
  return Wrap(
      import_arrow(nb::cast<Session>(session), *Inside<ArrowSchema>(schema), Inside<Struct>(data)));
}

template <class Struct>
ArrayObject ImportStream(H session, H capsule) {
  const auto target = nb::cast<Session>(session);
  UniqueArrow<Struct> stream(Inside<Struct>(capsule));
  Array joined;
  {
    // The producer may wait for threads that need the GIL. Unlike BlockWithoutGil, this lets it
    // call the client in turn.
    const nb::gil_scoped_release without_gil;
    joined = import_arrow(target, stream.get());
  }
  return Wrap(std::move(joined));
}

}  // namespace

void BindArrow(nb::module_& module) {
  Define(
      module, "arrow_schema", +[](H array) {
        nb::object schema = NewCapsule<ArrowSchema>();
        export_arrow_schema(ToArray(array), Inside<ArrowSchema>(schema));
        return schema;
      });
  Define(module, "arrow_array", ExportArray<ArrowArray>);
  Define(module, "arrow_device_array", ExportArray<ArrowDeviceArray>);
  Define(module, "arrow_stream", ExportStream<ArrowArrayStream>);
  Define(module, "arrow_device_stream", ExportStream<ArrowDeviceArrayStream>);
  Define(
      module, "from_arrow_array", +[](H session, H schema, H data) {
        return Holds<ArrowDeviceArray>(data) ? ImportArray<ArrowDeviceArray>(session, schema, data)
                                             : ImportArray<ArrowArray>(session, schema, data);
      });
  Define(
      module, "from_arrow_stream", +[](H session, H stream) {
        return Holds<ArrowDeviceArrayStream>(stream)
                   ? ImportStream<ArrowDeviceArrayStream>(session, stream)
                   : ImportStream<ArrowArrayStream>(session, stream);
      });
  Define(
      module, "arrow_place", +[](H device) {
        const std::optional<ArrowPlace> place = arrow_place(nb::cast<Device>(device));
        return place ? std::optional(std::pair(place->type, place->id)) : std::nullopt;
      });
  Define(
      module, "resolve_arrow_device", +[](H session, H type, H id) {
        return resolve_arrow_device(nb::cast<Session>(session),
                                    {nb::cast<ArrowDeviceType>(type), nb::cast<std::int64_t>(id)});
      });
}

}  // namespace arrayd::python
