// The branches and loops of a Kernel, which each element takes in its own way. C++'s own `if` and
// `for` run once, while the kernel is made, so they choose and repeat its text.
#pragma once

#include <concepts>
#include <functional>
#include <initializer_list>
#include <string_view>
#include <type_traits>
#include <utility>

#include "arrayd/kernel_value.h"

namespace arrayd::kernel {

// A lambda that holds the statements of a branch or a loop. It is called once.
template <class... Parameters>
struct Body {
  template <std::invocable<Parameters...> F>
  Body(F body) : statements(std::move(body)) {  // NOLINT(google-explicit-constructor)
    static_assert(std::is_void_v<std::invoke_result_t<F, Parameters...>>,
                  "`return` leaves only this lambda: to leave the kernel, use return_");
  }

  std::function<void(Parameters...)> statements;
};

void if_(const Term& condition, const Body<>& then, const Body<>& otherwise = [] {});

// The condition is a lambda too, since every turn computes it anew.
void while_(const std::function<Value()>& condition, const Body<>& body, Place place = {});

// Counts as Python's `range` does, from `start` up to but not including `stop`.
void for_(const Term& start, const Term& stop, const Term& step, const Body<Value>& body);
inline void for_(const Term& start, const Term& stop, const Body<Value>& body) {
  for_(start, stop, 1, body);
}
inline void for_(const Term& stop, const Body<Value>& body) { for_(0, stop, 1, body); }

// These act on the innermost `while_` or `for_`.
void break_(Place place = {});
void continue_(Place place = {});

// Ends the element with these results, as many as the kernel's lambda returns.
void return_(const Term& result);
void return_(std::initializer_list<Term> results);

// Gives the call's results an error of kind `value`, with this message.
void fail(std::string_view message, Place place = {});

}  // namespace arrayd::kernel
