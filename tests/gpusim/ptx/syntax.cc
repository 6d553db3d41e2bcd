#include "tests/gpusim/ptx/syntax.h"

#include <bit>
#include <cctype>

#include "tests/gpusim/fault.h"

namespace arrayd::gpusim {

std::optional<Type> TypeNamed(std::string_view name) {
  if (name == "pred") return kPred;
  if (name == "f16x2") return kF16x2;
  if (name.empty()) return std::nullopt;
  const size_t kind = std::string_view("busf").find(name[0]);
  const std::string_view width = name.substr(1);
  const int bits = width == "8" ? 8 : width == "16" ? 16 : width == "32" ? 32 : 64;
  if (kind == std::string_view::npos || (bits == 64 && width != "64") || name == "f8") {
    return std::nullopt;
  }
  return Type{static_cast<Type::Kind>(kind), bits};
}

std::optional<Space> SpaceNamed(std::string_view name) {
  if (name == "reg") return Space::kRegister;
  if (name == "global") return Space::kGlobal;
  if (name == "const") return Space::kConst;
  if (name == "shared" || name == "shared::cta") return Space::kShared;
  if (name == "local") return Space::kLocal;
  if (name == "param") return Space::kParam;
  return std::nullopt;
}

uint64_t Term::LiteralAs(Type type) const {
  if (type == kPred) return value != 0;
  if (kind == kFloat64 && type == kF32) {
    return std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<double>(value)));
  }
  if (kind == kFloat32 && type == kF64) {
    return std::bit_cast<uint64_t, double>(std::bit_cast<float, uint32_t>(value));
  }
  return value;
}

std::string SourceLine::Describe() const {
  std::string compact;
  for (const char c : text) {
    if (std::isspace(static_cast<unsigned char>(c)) == 0) {
      compact += c;
    } else if (!compact.ends_with(' ')) {
      compact += ' ';
    }
  }
  return Format("line %d: `%s`", number, compact.c_str());
}

}  // namespace arrayd::gpusim
