#include "tests/gpusim/driver/module.h"

#include <elf.h>

#include <cstring>

#include "tests/gpusim/counters.h"
#include "tests/gpusim/fault.h"
#include "tests/gpusim/ptx/assembler.h"

namespace arrayd::gpusim {
namespace {

// CUDA 13.0 brought PTX ISA 9.0, and 12.1 brought 8.1. CUDA 12.6 brought none.
int NewestPtx(int driver_version) {
  const int minor = driver_version % 1000 / 10;
  const int skipped = driver_version >= 12060 && driver_version < 13000 ? 1 : 0;
  return (driver_version / 1000 - 4) * 10 + minor - skipped;
}

// From this ELF ABI version on, the architecture is in the second byte of the flags.
constexpr int kAbiWithShiftedArch = 8;

template <class T>
T ReadAt(const char* image, uint64_t offset) {
  T value;
  std::memcpy(&value, image + offset, sizeof value);
  return value;
}

bool IsAllocated(const Variable& variable) {
  return variable.space == Space::kGlobal || variable.space == Space::kConst;
}

}  // namespace

Module::~Module() {
  for (const auto& [name, address] : variables_) memory_.Release(address);
}

void Module::Load(const void* image, const Settings& settings) {
  const auto* bytes = static_cast<const char*>(image);
  is_cubin_ = std::strncmp(bytes, ELFMAG, SELFMAG) == 0;
  if (is_cubin_) {
    LoadCubin(bytes, settings);
  } else if (std::strstr(bytes, ".version") != nullptr) {
    LoadPtx(bytes, settings);
  } else {
    Fail(CUDA_ERROR_INVALID_IMAGE, "the image is neither PTX nor a cubin");
  }
  Count(is_cubin_ ? &GpusimCounters::cubin_loads : &GpusimCounters::ptx_loads);
}

void Module::LoadPtx(const char* text, const Settings& settings) {
  const int arch = settings.arch;
  text_ = text;
  const ModuleSyntax syntax = ParsePtx(text_);
  if (syntax.version > NewestPtx(settings.driver_version)) {
    Fail(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "PTX ISA %d.%d is newer than the driver",
         syntax.version / 10, syntax.version % 10);
  }
  if (syntax.target > arch) {
    Fail(CUDA_ERROR_INVALID_PTX, "PTX for sm_%d cannot run on sm_%d", syntax.target, arch);
  }
  for (const Variable& variable : syntax.variables) {
    if (variable.space == Space::kShared) continue;
    if (!IsAllocated(variable) || variable.is_extern || variable.size == 0 ||
        variables_.contains(variable.name)) {
      Fail(CUDA_ERROR_INVALID_PTX, "cannot define %s", std::string(variable.name).c_str());
    }
    variables_[variable.name] = memory_.Reserve(device_, variable.size);
  }
  for (const Variable& variable : syntax.variables) {
    if (IsAllocated(variable)) Initialize(variable);
  }
  for (const FunctionSyntax& function : syntax.functions) {
    if (function.is_kernel) kernels_.push_back(Assemble(syntax, function, variables_));
  }
}

void Module::Initialize(const Variable& variable) {
  std::byte* data = memory_.Commit(variables_.at(variable.name));
  std::memset(data, 0, variable.size);
  const size_t element = variable.type.bits / 8;
  for (const Term& term : variable.initializer) {
    uint64_t value = term.LiteralAs(variable.type);
    if (term.kind == Term::kName) {
      const auto found = variables_.find(term.name);
      if (found == variables_.end()) {
        Fail(CUDA_ERROR_INVALID_PTX, "%s is not a variable", std::string(term.name).c_str());
      }
      value += found->second;
    }
    std::memcpy(data, &value, element);
    data += element;
  }
}

// Like the real driver it is given no length, and must trust the offsets in the image.
void Module::LoadCubin(const char* image, const Settings& settings) {
  const int arch = settings.arch;
  const auto header = ReadAt<Elf64_Ehdr>(image, 0);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_CUDA ||
      header.e_shentsize != sizeof(Elf64_Shdr)) {
    Fail(CUDA_ERROR_INVALID_IMAGE, "the ELF image is not a cubin");
  }
  const bool is_shifted = header.e_ident[EI_ABIVERSION] >= kAbiWithShiftedArch;
  const int built_for = header.e_flags >> (is_shifted ? 8 : 0) & 0xFF;
  if (built_for / 10 != arch / 10 || built_for > arch) {
    Fail(CUDA_ERROR_NO_BINARY_FOR_GPU, "a cubin for sm_%d cannot run on sm_%d", built_for, arch);
  }
  // Before Blackwell, only CUDA 13 makes this format.
  if (is_shifted && built_for < 100 && settings.driver_version < 13000) {
    Fail(CUDA_ERROR_INVALID_IMAGE, "the cubin is of a newer CUDA than the driver");
  }
  const auto section = [&](uint64_t index) {
    return ReadAt<Elf64_Shdr>(image, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  for (int i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr table = section(i);
    if (table.sh_type != SHT_SYMTAB) continue;
    const char* names = image + section(table.sh_link).sh_offset;
    for (uint64_t offset = 0; offset < table.sh_size; offset += sizeof(Elf64_Sym)) {
      const auto symbol = ReadAt<Elf64_Sym>(image, table.sh_offset + offset);
      if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && ELF64_ST_BIND(symbol.st_info) != STB_LOCAL) {
        kernels_.push_back({.name = names + symbol.st_name});
      }
    }
  }
}

}  // namespace arrayd::gpusim
