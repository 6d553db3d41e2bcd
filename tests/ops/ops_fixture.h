#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "arrayd/arrayd.h"
#include "proto/model/dtype.h"
#include "tests/harness/daemon.h"

namespace arrayd::ops {

bool OnCuda();

// A new session with the daemon that all tests share. That daemon never starts work unasked, so
// what it fuses does not depend on timing.
Session Connect(harness::Transport transport = harness::Transport::kUnix);

// Runs on each transport, except that CUDA leaves TCP to the CPU.
class OverEachTransport : public testing::TestWithParam<harness::Transport> {
 protected:
  Session session_ = Connect(GetParam());
};

// The same, for each dtype.
class OverEachDType : public testing::TestWithParam<std::tuple<harness::Transport, model::DType>> {
 protected:
  // Whether to run the next case of a long list. Each case costs CUDA a compilation, so it runs
  // about one in `period`, other ones for each dtype; the CPU runs them all, and repeats all but
  // the longest lists over TCP.
  bool Sampled(int period);

  const model::DType dtype_ = std::get<model::DType>(GetParam());
  Session session_ = Connect(std::get<harness::Transport>(GetParam()));

 private:
  uint64_t cases_ = 0;
};

std::vector<OverEachTransport::ParamType> Transports();
std::vector<OverEachDType::ParamType> TransportsAndDTypes();
std::string NameOfTransport(const testing::TestParamInfo<OverEachTransport::ParamType>& info);
std::string NameOfTransportAndDType(const testing::TestParamInfo<OverEachDType::ParamType>& info);

}  // namespace arrayd::ops
