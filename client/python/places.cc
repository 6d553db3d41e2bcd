// Devices, and moving arrays between them.
#include "client/src/array/places.h"

#include <nanobind/stl/string.h>

#include "client/python/convert.h"

namespace arrayd::python {
namespace {

nb::object Devices(H session) {
  nb::list devices;
  for (const Device& device : nb::cast<const Session&>(session).devices()) devices.append(device);
  return nb::tuple(devices);
}

nb::object FindDevice(H session, H name) {
  const auto& owner = nb::cast<const Session&>(session);
  return nb::cast(name.is_none() ? owner.device() : owner.device(nb::cast<std::string>(name)));
}

// There is at least one.
nb::object SessionBeside(H arrays) {
  const std::vector<Array> operands = ToArrays(arrays);
  const Array* leading = &operands.at(0);
  for (const Array& operand : operands) leading = &client::Leading(*leading, operand);
  return nb::cast(client::SessionBeside(*leading));
}

template <Array (*kFunction)(const Array&, const Place&)>
nb::object OnDevice(H a, H device) {
  Array result = kFunction(ToArray(a), nb::cast<Device>(device));
  return result.is(ToArray(a)) ? nb::borrow(a) : Wrap(std::move(result));
}

Array Clone(const Array& array, const Place& place) { return array.clone(place); }

}  // namespace

void BindPlaces(nb::module_& module) {
  nb::class_<Device>(module, "Device")
      .def("same_as", [](const Device& a, const Device& b) { return a == b; })
      .def("reaches", [](const Device& a, const Device& b) { return memory_accessible(a, b); })
      .def("facts",
           [](const Device& device) {
             return nb::make_tuple(device.name(), device.description(), device.memory_bytes(),
                                   device.uuid());
           })
      .def("session", &Device::session);
  nb::class_<DeviceGuard>(module, "DeviceGuard").def(nb::init<Device>());
  Define(module, "devices", Devices);
  Define(module, "find_device", FindDevice);
  Define(module, "device_of", +[](H a) { return nb::cast(ToArray(a).device()); });
  Define(module, "session_beside", SessionBeside);
  Define(
      module, "is_placed",
      +[](H session) { return nb::cast(client::IsPlaced(nb::cast<const Session&>(session))); });
  Define(module, "clone", OnDevice<Clone>);
  Define(module, "force", OnDevice<force>);
  Define(module, "move_to", OnDevice<move_to>);
}

}  // namespace arrayd::python
