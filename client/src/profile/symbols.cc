#include "client/src/profile/symbols.h"

#include <backtrace.h>
#include <cxxabi.h>
#include <dlfcn.h>
#include <sys/auxv.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"

namespace arrayd::client {
namespace {

using Place = Symbols::Place;

// A program without debug information is no error.
void Ignore(void* /*data*/, const char* /*message*/, int /*number*/) {}

// It can never be freed.
backtrace_state* State() {
  static backtrace_state* const state =
      backtrace_create_state(nullptr, /*threaded=*/1, Ignore, nullptr);
  return state;
}

std::string SymbolAt(uintptr_t address) {
  std::string symbol;
  const auto keep = [](void* data, uintptr_t, const char* name, uintptr_t, uintptr_t) {
    if (name != nullptr) *static_cast<std::string*>(data) = name;
  };
  backtrace_syminfo(State(), address, keep, Ignore, &symbol);
  return symbol;
}

// One for each function that was inlined there, the innermost first.
std::vector<Place> PlacesAt(uintptr_t address) {
  std::vector<Place> places;
  const auto keep = [](void* data, uintptr_t, const char* file, int line, const char* function) {
    if (file != nullptr) {
      static_cast<std::vector<Place>*>(data)->push_back(
          {file, line, function != nullptr ? function : ""});
    }
    return 0;
  };
  backtrace_pcinfo(State(), address, keep, Ignore, &places);
  return places;
}

// Without its parameters.
std::string Demangled(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> text(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr)
                               : nullptr,
      std::free);
  if (text == nullptr) return symbol;
  const std::string name = absl::StrReplaceAll(text.get(), {{"(anonymous namespace)::", ""}});
  return name.substr(0, name.find('('));
}

const void* ModuleOf(uintptr_t address) {
  Dl_info info{};
  dladdr(reinterpret_cast<const void*>(address), &info);  // NOLINT(performance-no-int-to-ptr)
  return info.dli_fbase;
}

bool IsLibraryCode(uintptr_t address, std::string_view symbol) {
  const void* const own = ModuleOf(reinterpret_cast<uintptr_t>(&State));
  if (own != ModuleOf(getauxval(AT_PHDR)) && symbol.empty()) return ModuleOf(address) == own;
  if (!symbol.starts_with("_Z")) return false;
  // What is left starts with the outermost namespace.
  symbol.remove_prefix(std::min(symbol.find_first_not_of("_ZNKRO"), symbol.size()));
  return symbol.starts_with("6arrayd") || symbol.starts_with("4absl") || symbol.starts_with("St");
}

bool IsInAny(const Place& place, std::initializer_list<std::string_view> folders) {
  return std::ranges::any_of(folders,
                             [&](auto each) { return place.file.find(each) != std::string::npos; });
}

std::optional<Place> UsersPlaceAt(uintptr_t address) {
  const std::string symbol = SymbolAt(address);
  const bool is_library = IsLibraryCode(address, symbol);
  const std::vector<Place> places = PlacesAt(address);
  if (places.empty() && !is_library) return Place{.function = Demangled(symbol)};
  // The program's functions and the headers' are inlined into each other.
  for (const Place& place : places) {
    if (IsInAny(place, {"include/arrayd/", "include/c++/"})) continue;
    if (is_library && IsInAny(place, {"client/src/", "proto/", "absl/"})) continue;
    return Place{place.file, place.line, Demangled(place.function)};
  }
  return std::nullopt;
}

}  // namespace

void Symbols::Describe(std::span<const uintptr_t> addresses, ProfileLine& line) {
  for (const uintptr_t address : addresses) {
    const auto [found, is_new] = places_.try_emplace(address);
    // The call is just before the address that it returns to.
    if (is_new) found->second = UsersPlaceAt(address - 1);
    if (!found->second) continue;
    line.file = found->second->file;
    line.line = found->second->line;
    line.function = found->second->function;
    line.source = SourceOf(*found->second);
    return;
  }
}

std::string Symbols::SourceOf(const Place& place) {
  const auto [file, is_new] = files_.try_emplace(place.file);
  std::vector<std::string>& lines = file->second;
  if (std::error_code unused; is_new && std::filesystem::is_regular_file(place.file, unused)) {
    std::ifstream stream(place.file);
    for (std::string each; std::getline(stream, each);)
      lines.emplace_back(absl::StripAsciiWhitespace(each));
  }
  return place.line >= 1 && place.line <= std::ssize(lines) ? lines[place.line - 1] : "";
}

}  // namespace arrayd::client
