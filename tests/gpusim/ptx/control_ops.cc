// Branches, calls and the ways a thread ends.

#include "tests/gpusim/ptx/assembler.h"
#include "tests/gpusim/ptx/decoder.h"
#include "tests/gpusim/ptx/warp.h"

namespace arrayd::gpusim {
namespace {

void Trap(Warp& warp, const Instruction& in, LaneMask lanes) {
  warp.Raise(in, std::countr_zero(lanes), {CUDA_ERROR_LAUNCH_FAILED, "the kernel trapped"});
}

void FailAssertion(Warp& warp, const Instruction& in, LaneMask lanes) {
  warp.Raise(in, std::countr_zero(lanes), {CUDA_ERROR_ASSERT, "an assertion failed"});
}

void EmitBranch(Decoder& d, uint32_t label) {
  d.Take("uni");
  d.Emit({.flow = Flow::kBranch, .target = label});
}

void DecodeCall(Decoder& d) {
  size_t next = 0;
  const auto take_list = [&] {
    const bool is_list = next < d.operand_count() && d.Syntax(next).shape == OperandSyntax::kList;
    return is_list ? d.Syntax(next++).terms : std::vector<Term>();
  };
  const std::vector<Term> results = take_list();
  if (d.Syntax(next).shape != OperandSyntax::kPlain) Reject("expected a function");
  const std::string_view callee = d.Syntax(next++).terms[0].name;
  const std::vector<Term> arguments = take_list();
  if (callee == "__assertfail") {
    d.Take("uni");
    d.Emit({.run = FailAssertion});
    return;
  }
  // The lanes that pass the guard jump into the inlined body, and the others over it.
  Assembler& assembler = d.assembler();
  const uint32_t body = assembler.NewLabel();
  const uint32_t after = assembler.NewLabel();
  EmitBranch(d, body);
  assembler.Append({.flow = Flow::kBranch, .target = after});
  assembler.PlaceLabel(body);
  assembler.InlineCall(callee, results, arguments);
  assembler.PlaceLabel(after);
}

}  // namespace

bool DecodeControl(Decoder& d) {
  if (d.Is("bra")) {
    EmitBranch(d, d.Label(0));
  } else if (d.Is("ret")) {
    EmitBranch(d, d.assembler().return_label());
  } else if (d.Is("call")) {
    DecodeCall(d);
  } else if (d.Is("exit")) {
    d.Emit({.flow = Flow::kExit});
  } else if (d.Is("trap")) {
    d.Emit({.run = Trap});
  } else {
    return false;
  }
  return true;
}

}  // namespace arrayd::gpusim
