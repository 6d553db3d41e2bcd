// Seeded random numbers. A seed gives the same bits on every device and in every release, but not
// NumPy's. They are not fit for cryptography.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "arrayd/array.h"
#include "arrayd/dtype.h"
#include "arrayd/operand.h"
#include "arrayd/session.h"
#include "arrayd/shape.h"

namespace arrayd::random {

// A draw's shape. Without one, it is the shape to which the parameters broadcast.
class Size {
 public:
  Size() = default;
  // NOLINTBEGIN(google-explicit-constructor): `100` and `{rows, cols}` are sizes.
  template <std::integral... Rest>
  Size(std::integral auto first, Rest... rest) : shape_(Shape(first, rest...)) {}
  Size(const Shape& shape) : shape_(shape) {}
  // NOLINTEND(google-explicit-constructor)

  const std::optional<Shape>& shape() const { return shape_; }

 private:
  std::optional<Shape> shape_;
};

struct IntegersOptions {
  DType dtype = DType::int64;
  // Whether `high` itself can be drawn.
  bool endpoint = false;
};

struct ChoiceOptions {
  bool replace = true;
  // The probability of each entry. By default all are equally likely.
  Array p = {};
  std::int64_t axis = 0;
};

// NumPy's Generator. Element i of a draw is a function of the seed and of position() + i, so a draw
// is an elementwise expression like any other, and fuses with what consumes it.
//
// Copies share one position, and several threads may draw at once.
class Generator {
 public:
  // A seed of any length. With a session that is not valid, it draws only by way of `on`.
  Generator(Session session, std::span<const std::uint64_t> seed);

  // The same generator, drawing in another session.
  Generator on(Session session) const;

  // How many elements have been drawn, and a jump over the next `count`.
  std::uint64_t position() const;
  void advance(std::uint64_t count) const;

  // These take float32 or float64. `random` lies in [0, 1).
  Array random(const Size& size = {}, DType dtype = DType::float64) const;
  Array standard_normal(const Size& size = {}, DType dtype = DType::float64) const;
  Array standard_exponential(const Size& size = {}, DType dtype = DType::float64) const;

  // These give float64. They do not wait, so only a number is checked: a negative element of an
  // array `scale` gives NaN.
  Array uniform(const Operand& low = 0, const Operand& high = 1, const Size& size = {}) const;
  Array normal(const Operand& loc = 0, const Operand& scale = 1, const Size& size = {}) const;
  Array exponential(const Operand& scale = 1, const Size& size = {}) const;

  // Each value's probability is right to one part in 2^32. Waits to check bounds that are arrays.
  Array integers(const Operand& low, const Operand& high, const Size& size = {},
                 const IntegersOptions& options = {}) const;

  // Of the integers below `count`, or of the entries of `a` along an axis.
  Array permutation(std::int64_t count) const;
  Array permutation(const Array& a, std::int64_t axis = 0) const;
  void shuffle(const Array& a, std::int64_t axis = 0) const;

  // Likewise. Waits to check `p`.
  Array choice(std::int64_t count, const Size& size = {}, const ChoiceOptions& options = {}) const;
  Array choice(const Array& a, const Size& size = {}, const ChoiceOptions& options = {}) const;

 private:
  struct State;
  class Draw;

  Session session_;
  std::shared_ptr<State> state_;
};

// Without a seed, the operating system gives one.
Generator default_rng(const Session& session, std::optional<std::uint64_t> seed = {});

}  // namespace arrayd::random
