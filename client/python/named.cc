// Named arrays. Names come as bytes, and the client checks that they are text.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "client/python/convert.h"

namespace arrayd::python {
namespace {

std::string ToText(H bytes) {
  const auto text = nb::cast<nb::bytes>(bytes);
  return {text.c_str(), text.size()};
}

Tenants ToTenants(H sequence) {
  if (sequence.is_none()) return Tenants::unchanged();
  Tenants texts;
  for (const H bytes : sequence) texts.push_back(ToText(bytes));
  return texts;
}

nb::tuple FromTexts(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(text);
  return nb::tuple(list);
}

void Publish(H a, H name, H persist, H readers, H writers) {
  ToArray(a).publish(ToText(name), {nb::cast<std::optional<bool>>(persist), ToTenants(readers),
                                    ToTenants(writers)});
}

ArrayObject Attach(H session, H name, H owner, H read_only) {
  return Wrap(nb::cast<const Session&>(session).attach(ToText(name),
                                                       {ToText(owner), nb::cast<bool>(read_only)}));
}

void Unpublish(H session, H name) { nb::cast<const Session&>(session).unpublish(ToText(name)); }

auto Published(H session) {
  nb::typed<nb::list, TupleOf<nb::any>> rows;
  for (const NamedArray& named : nb::cast<const Session&>(session).published()) {
    rows.append(nb::make_tuple(named.name, named.owner, FromDType(named.dtype),
                               FromShape(named.shape), named.nbytes, named.device, named.writable,
                               named.persisted, FromTexts(named.readers), FromTexts(named.writers),
                               named.unsaved));
  }
  return rows;
}

}  // namespace

void BindNamed(nb::module_& module) {
  module.attr("ReadOnlyError") = ReadOnlyErrorType();
  Define(module, "publish", Publish);
  Define(module, "attach", Attach);
  Define(module, "unpublish", Unpublish);
  Define(module, "published", Published);
}

}  // namespace arrayd::python
