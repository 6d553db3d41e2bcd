// Devices, and moving arrays between them.
#include "client/src/array/places.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "client/python/convert.h"

namespace arrayd::python {
namespace {

Device FindDevice(H session, H name) {
  const auto& owner = nb::cast<const Session&>(session);
  return name.is_none() ? owner.device() : owner.device(nb::cast<std::string>(name));
}

// There is at least one.
Session SessionBeside(H arrays) {
  const std::vector<Array> operands = ToArrays(arrays);
  const Array* leading = &operands.at(0);
  for (const Array& operand : operands) leading = &client::Leading(*leading, operand);
  return client::SessionBeside(*leading);
}

template <Array (*kFunction)(const Array&, const Place&)>
ArrayObject OnDevice(H a, H device) {
  Array result = kFunction(ToArray(a), nb::cast<Device>(device));
  return result.is(ToArray(a)) ? nb::borrow<ArrayObject>(a) : Wrap(std::move(result));
}

Array Clone(const Array& array, const Place& place) { return array.clone(place); }

}  // namespace

void BindPlaces(nb::module_& module) {
  nb::class_<Device>(module, "Device")
      .def("same_as", [](const Device& a, const Device& b) { return a == b; })
      .def("reaches", [](const Device& a, const Device& b) { return memory_accessible(a, b); })
      .def("facts",
           [](const Device& device) {
             return std::make_tuple(device.name(), device.description(), device.memory_bytes(),
                                    device.uuid());
           })
      .def("session", &Device::session);
  module.def("devices", &Session::devices);
  Define(module, "find_device", FindDevice);
  Define(module, "device_of", +[](H a) { return ToArray(a).device(); });
  Define(module, "session_beside", SessionBeside);
  Define(
      module, "is_placed",
      +[](H session) { return client::IsPlaced(nb::cast<const Session&>(session)); });
  Define(module, "clone", OnDevice<Clone>);
  Define(module, "force", OnDevice<force>);
  Define(module, "move_to", OnDevice<move_to>);
}

}  // namespace arrayd::python
