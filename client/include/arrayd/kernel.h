// Your own kernels: a lambda of numbers, with branches and loops, that runs for every element.
//
//   using namespace arrayd::kernel;
//   const arrayd::Kernel digits([](Value n) {
//     Value count = 1;
//     while_([&] { return n >= 10; }, [&] { n = floor_divide(n, 10), ++count; });
//     return count;
//   });
//   arrayd::Array lengths = digits(numbers);
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "arrayd/array.h"
#include "arrayd/kernel_control.h"
#include "arrayd/kernel_value.h"
#include "arrayd/operand.h"

namespace arrayd {
namespace kernel::detail {

template <class T>
concept Traced = std::same_as<T, Value> || std::same_as<T, Whole>;
template <class T>
concept Tuple = requires { std::tuple_size<T>::value; };

template <class Function>
struct Signature;
template <class Result, class... Parameters>
struct Signature<std::function<Result(Parameters...)>> {
  static_assert((Traced<std::remove_cvref_t<Parameters>> && ...),
                "each parameter of a kernel is a kernel::Value or a kernel::Whole");
  static_assert(!std::is_void_v<Result>, "a kernel's lambda ends by returning its results");

  using Arguments = std::tuple<std::remove_cvref_t<Parameters>...>;
  static constexpr std::size_t kResults = [] {
    if constexpr (Tuple<Result>) return std::tuple_size_v<Result>;
    return std::size_t{1};
  }();
};
// A lambda with `auto` parameters has none.
template <class F>
using SignatureOf = Signature<decltype(std::function(std::declval<F>()))>;

// A kernel, whatever the number of its results.
class Program {
 public:
  using Argument = std::variant<Term, Whole>;

  // `record` takes the parameters in order, and ends with `return_`.
  Program(const std::function<void()>& record, std::size_t results, Place place);
  static Value Parameter(std::type_identity<Value>);
  static Whole Parameter(std::type_identity<Whole>);

  std::vector<Array> Call(std::span<const Operand> operands) const;
  std::vector<Value> Inline(std::span<const Argument> arguments) const;

 private:
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace kernel::detail

// The lambda runs once, in the constructor, which records what it does to its Values. So what it
// captures is fixed from then on. A Kernel belongs to no session, is cheap to copy, and may be
// called by any number of threads.
template <std::size_t kResults = 1>
class Kernel {
 public:
  // Each parameter is a Value, which broadcasts, or a Whole. The result is a Value, or a pair,
  // tuple or std::array of them.
  template <class F>
    requires(kernel::detail::SignatureOf<F>::kResults == kResults)
  explicit Kernel(F function, kernel::Place place = {})
      : program_(
            [&] {
              using Arguments = typename kernel::detail::SignatureOf<F>::Arguments;
              Record(function, std::type_identity<Arguments>(), place);
            },
            kResults, place) {}

  // Takes arrays and numbers, and at least one array. Gives an Array, or a std::array of them.
  template <std::convertible_to<Operand>... Operands>
  auto operator()(const Operands&... operands) const {
    return Unpack(program_.Call(std::array<Operand, sizeof...(operands)>{operands...}));
  }

  // Within another kernel's lambda, it takes and gives Values.
  template <class... Arguments>
    requires(kernel::detail::Traced<Arguments> || ...)
  auto operator()(const Arguments&... arguments) const {
    return Unpack(program_.Inline(std::array{Program::Argument(arguments)...}));
  }

 private:
  using Program = kernel::detail::Program;

  template <class F, class... Parameters>
  static void Record(F& function, std::type_identity<std::tuple<Parameters...>>,
                     kernel::Place place) {
    // Braces make them from left to right.
    std::tuple<Parameters...> parameters{Program::Parameter(std::type_identity<Parameters>())...};
    const auto give = [&](const auto&... each) { kernel::return_({kernel::Term(each, place)...}); };
    const auto results = std::apply(function, parameters);
    if constexpr (kernel::detail::Tuple<decltype(results)>) {
      std::apply(give, results);
    } else {
      give(results);
    }
  }

  template <class T>
  static auto Unpack(std::vector<T> results) {
    return [&]<std::size_t... kPositions>(std::index_sequence<kPositions...>) {
      if constexpr (kResults == 1) {
        return std::move(results[0]);
      } else {
        return std::array{std::move(results[kPositions])...};
      }
    }(std::make_index_sequence<kResults>());
  }

  Program program_;
};

template <class F>
Kernel(F) -> Kernel<kernel::detail::SignatureOf<F>::kResults>;

}  // namespace arrayd
