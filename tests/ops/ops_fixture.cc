#include "tests/ops/ops_fixture.h"

#include <map>

#include "tests/reference/samples.h"

namespace arrayd::ops {
namespace {

using harness::Transport;

// Those that pair each op with each dtype or scalar.
constexpr int kPeriodOfLongestLists = 60;

struct SharedDaemon : testing::Environment {
  void TearDown() override { daemons.clear(); }

  std::map<Transport, harness::Daemon> daemons;
};

auto* const kShared =
    static_cast<SharedDaemon*>(testing::AddGlobalTestEnvironment(new SharedDaemon));

std::string Name(Transport transport) { return transport == Transport::kUnix ? "unix" : "tcp"; }

}  // namespace

bool OnCuda() { return harness::TestDevice().starts_with("cuda"); }

Session Connect(Transport transport) {
  // So each case meets both the short path and the planner.
  harness::Environment environment;
  if (transport == Transport::kTcp) environment["ARRAYD_PLAN_EVERYTHING"] = "1";
  const std::vector<std::string> flags = {"--idle-delay", "60000"};
  return connect(
      kShared->daemons.try_emplace(transport, flags, environment).first->second.address(transport));
}

bool OverEachDType::Sampled(int period) {
  reference::Random random(++cases_ << 8 | static_cast<int>(dtype_));
  const bool over_tcp = std::get<Transport>(GetParam()) == Transport::kTcp;
  const bool thinned = OnCuda() || (over_tcp && period >= kPeriodOfLongestLists);
  return !thinned || random.Below(period) == 0;
}

std::vector<Transport> Transports() {
  if (OnCuda()) return {Transport::kUnix};
  return {Transport::kUnix, Transport::kTcp};
}

std::vector<OverEachDType::ParamType> TransportsAndDTypes() {
  std::vector<OverEachDType::ParamType> parameters;
  for (const Transport transport : Transports()) {
    for (const model::DType dtype : reference::AllDTypes())
      parameters.emplace_back(transport, dtype);
  }
  return parameters;
}

std::string NameOfTransport(const testing::TestParamInfo<Transport>& info) {
  return Name(info.param);
}

std::string NameOfTransportAndDType(const testing::TestParamInfo<OverEachDType::ParamType>& info) {
  const auto [transport, dtype] = info.param;
  return Name(transport) + "_" + std::string(model::Name(dtype));
}

}  // namespace arrayd::ops
