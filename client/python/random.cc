// The client's generator, for arrayd/random.py to name and document.
#include "arrayd/random.h"

#include "client/python/convert.h"
#include "client/python/spellings.h"

namespace arrayd::python {
namespace {

using arrayd::random::Generator;
using arrayd::random::Size;

const Generator& ToGenerator(H generator) { return nb::cast<const Generator&>(generator); }

Size ToSize(H size) { return size.is_none() ? Size() : Size(ToShape(size)); }

std::int64_t ToAxis(H axis) { return ToOptionalInteger(axis).value_or(0); }

std::int64_t ToPopulation(H count) {
  std::int64_t entries = 0;
  if (!nb::try_cast(count, entries)) {
    Raise(PyExc_ValueError, "the number of entries does not fit int64");
  }
  return entries;
}

// Python has already made it a number or one of our arrays.
Operand ToParameter(H value, std::optional<DType> target = DType::float64) {
  if (const Array* array = AsArray(value)) return *array;
  return ToScalar(value, target);
}

ArrayObject Integers(H generator, H low, H high, H size, H dtype, H endpoint) {
  arrayd::random::IntegersOptions options{ToDType(dtype), nb::cast<bool>(endpoint)};
  nb::object top = nb::borrow(high);
  // 2^64 is a valid end for uint64, but no Scalar.
  if (IsHugeInteger(top) && !options.endpoint) {
    top = top - nb::int_(1);
    options.endpoint = true;
  }
  if (IsHugeInteger(low) || IsHugeInteger(top)) {
    Raise(PyExc_ValueError, "integers: a bound does not fit in 64 bits");
  }
  return Wrap(ToGenerator(generator).integers(ToParameter(low, {}), ToParameter(top, {}),
                                              ToSize(size), options));
}

ArrayObject Choice(H generator, H a, H size, H replace, H p, H axis) {
  const arrayd::random::ChoiceOptions options{nb::cast<bool>(replace), ToOut(p), ToAxis(axis)};
  const Generator& source = ToGenerator(generator);
  if (const Array* array = AsArray(a)) return Wrap(source.choice(*array, ToSize(size), options));
  return Wrap(source.choice(ToPopulation(a), ToSize(size), options));
}

}  // namespace

void BindRandom(nb::module_& m) {
  nb::class_<Generator>(m, "Generator")
      .def("on", &Generator::on)
      .def("position", &Generator::position)
      .def("advance", &Generator::advance);
  Define(
      m, "seeded_generator", +[](H words) {
        std::vector<std::uint64_t> seed;
        for (const H word : words) seed.push_back(nb::cast<std::uint64_t>(word));
        return Generator({}, seed);
      });
  Define(
      m, "draw_random", +[](H g, H size, H dtype) {
        return Wrap(ToGenerator(g).random(ToSize(size), ToDType(dtype)));
      });
  Define(
      m, "draw_standard_normal", +[](H g, H size, H dtype) {
        return Wrap(ToGenerator(g).standard_normal(ToSize(size), ToDType(dtype)));
      });
  Define(
      m, "draw_standard_exponential", +[](H g, H size, H dtype) {
        return Wrap(ToGenerator(g).standard_exponential(ToSize(size), ToDType(dtype)));
      });
  Define(
      m, "draw_uniform", +[](H g, H low, H high, H size) {
        return Wrap(ToGenerator(g).uniform(ToParameter(low), ToParameter(high), ToSize(size)));
      });
  Define(
      m, "draw_normal", +[](H g, H loc, H scale, H size) {
        return Wrap(ToGenerator(g).normal(ToParameter(loc), ToParameter(scale), ToSize(size)));
      });
  Define(
      m, "draw_exponential", +[](H g, H scale, H size) {
        return Wrap(ToGenerator(g).exponential(ToParameter(scale), ToSize(size)));
      });
  Define(m, "draw_integers", Integers);
  Define(m, "draw_choice", Choice);
  Define(
      m, "draw_permutation", +[](H g, H a, H axis) {
        const Array* array = AsArray(a);
        return Wrap(array != nullptr ? ToGenerator(g).permutation(*array, ToAxis(axis))
                                     : ToGenerator(g).permutation(ToPopulation(a)));
      });
  Define(m, "shuffle", +[](H g, H a, H axis) { ToGenerator(g).shuffle(ToArray(a), ToAxis(axis)); });
}

}  // namespace arrayd::python
