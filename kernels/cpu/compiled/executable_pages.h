#pragma once

#include "xbyak/xbyak.h"

namespace arrayd::kernels::cpu {

// Pages of its own, which are first writable and then executable, but never both.
class ExecutablePages {
 public:
  // Throws an Xbyak::Error if the system forbids it.
  explicit ExecutablePages(const Xbyak::CodeArray& assembled)
      : code_(assembled.getSize(), Xbyak::DontSetProtectRWE) {
    code_.db(assembled.getCode(), assembled.getSize());
    code_.setProtectModeRE();
  }

  template <class Function>
  Function As() const {
    return code_.getCode<Function>();
  }

 private:
  Xbyak::CodeArray code_;
};

}  // namespace arrayd::kernels::cpu
