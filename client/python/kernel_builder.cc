// The builder of users' kernels, for the package's translator.
#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "client/python/convert.h"
#include "client/python/kernel.h"
#include "client/src/array/arguments.h"
#include "client/src/kernel/builder.h"
#include "client/src/ops/ufunc_row.h"

namespace arrayd::python {
namespace {

using client::kernel::ArgumentType;
using client::kernel::Builder;
using client::kernel::Value;
using client::kernel::Whole;
using Values = std::vector<Value>;

model::DType ToModel(H dtype) { return client::ToModel(ToDType(dtype)); }
DTypeObject FromModel(model::DType dtype) { return FromDType(static_cast<DType>(dtype)); }

nb::object KnownNumber(const Value& value) {
  if (!value.constant) return nb::none();
  const nb::object number = nb::cast(value.constant->value);
  return value.weak ? number : FromModel(value.dtype).attr("type")(number);
}

void BindExpressions(nb::class_<Builder>& builder) {
  builder.def("at", [](Builder& self, const std::string& place) { self.At(place); })
      .def("parameter", [](Builder& self, ArgumentType type) { return self.AddParameter(type); })
      .def("whole", [](Builder& self, ArgumentType type) { return self.AddWhole(type); })
      .def("constant",
           [](Builder& self, H number) { return self.Constant(client::ToModel(ToScalar(number))); })
      .def("extent", [](Builder& self, Whole array, int axis) { return self.Extent(array, axis); })
      .def("gather", [](Builder& self, Whole array,
                        const Values& indices) { return self.Gather(array, indices); })
      .def("operate",
           [](Builder& self, const std::string& op, const Values& operands) {
             return self.Operate(client::FindUfunc(op).op, operands);
           })
      .def("call", [](Builder& self, const std::string& ufunc,
                      const Values& operands) { return self.Call(ufunc, operands); })
      .def("cast", [](Builder& self, const Value& value,
                      H dtype) { return self.Cast(value, ToModel(dtype)); })
      .def("weaken", [](Builder& self, const Value& value,
                        H dtype) { return self.Weaken(value, ToModel(dtype)); })
      .def("complex", [](Builder& self, const Value& real,
                         const Value& imaginary) { return self.Complex(real, imaginary); })
      .def("choose", [](Builder& self, const Value& condition, const Value& a, const Value& b) {
        return self.Choose(condition, a, b);
      });
}

std::vector<Builder::Variable> ToVariables(const std::vector<int>& numbers) {
  std::vector<Builder::Variable> variables;
  variables.reserve(numbers.size());
  for (const int number : numbers) variables.push_back({number});
  return variables;
}

// Variables and exits are their numbers.
void BindStatements(nb::class_<Builder>& builder) {
  using Exit = Builder::Exit;
  builder.def("variable", [](Builder& self) { return self.NewVariable().number; })
      .def("assign",
           [](Builder& self, int variable, const Value& value) { self.Assign({variable}, value); })
      .def("read", [](const Builder& self, int variable) { return self.Read({variable}); })
      .def("branch", [](Builder& self, const Value& condition, H then,
                        H otherwise) { self.If(condition, [&] { then(); }, [&] { otherwise(); }); })
      .def("block", [](Builder& self, H body) { self.Block([&](Exit exit) { body(exit.scope); }); })
      .def("loop",
           [](Builder& self, H body, const std::vector<int>& likely) {
             self.Loop([&](Exit exit) { body(exit.scope); }, ToVariables(likely));
           })
      .def("count",
           [](Builder& self, const Value& start, const Value& stop, const Value& step, H body,
              const std::vector<int>& likely) {
             const auto turn = [&](const Value& counter, Exit /*loop*/) { body(Value(counter)); };
             self.For(start, stop, step, turn, ToVariables(likely));
           })
      .def("leave", [](Builder& self, int scope) { self.Leave({scope}); })
      .def("fail", [](Builder& self, const std::string& message) { self.Fail(message); })
      .def("is_reachable", &Builder::is_reachable)
      .def("finish", [](Builder& self, const Values& results) { return self.Finish(results); });
}

}  // namespace

void BindKernelBuilder(nb::module_& module) {
  nb::class_<ArgumentType>(module, "ArgumentType")
      .def("__init__",
           [](ArgumentType* self, H dtype, uint8_t rank) {
             new (self) ArgumentType{.dtype = ToModel(dtype), .rank = rank};
           })
      .def_ro("rank", &ArgumentType::rank)
      .def_prop_ro("dtype", [](const ArgumentType& type) { return FromModel(type.dtype); });
  nb::class_<Value>(module, "KernelValue")
      .def_ro("weak", &Value::weak)
      .def_prop_ro("dtype", [](const Value& value) { return FromModel(value.dtype); })
      .def("known", KnownNumber)
      // A Python integer within two constants. Unlike with `weaken`, it may be beyond int64.
      .def("between", [](Value self, const Value& least, const Value& greatest) {
        self.weak = true;
        self.range = least.range.With(greatest.range);
        return self;
      });
  nb::class_<Whole>(module, "KernelWhole").def_ro("rank", &Whole::rank);
  nb::class_<client::kernel::Built>(module, "BuiltKernel").def("text", client::kernel::ToString);

  nb::class_<Builder> builder(module, "KernelBuilder");
  builder.def(nb::init<const char*>());
  BindExpressions(builder);
  BindStatements(builder);
}

}  // namespace arrayd::python
