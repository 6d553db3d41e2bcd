// What an operation costs when its arithmetic costs nothing, beside bare gRPC.
#include <benchmark/benchmark.h>
#include <grpcpp/grpcpp.h>

#include <vector>

#include "arrayd/arrayd.h"
#include "arrayd/v1/service.grpc.pb.h"
#include "tests/bench/servers.h"

namespace arrayd::bench {
namespace {

constexpr int kBatchSize = 256;
constexpr int kOperations = 200 * kBatchSize;

class BareStream {
 public:
  BareStream()
      : stub_(v1::ArrayService::NewStub(
            grpc::CreateChannel(BareServerAddress(), grpc::InsecureChannelCredentials()))),
        stream_(stub_->Session(&context_)) {
    ping_.mutable_batch()->set_acknowledge(true);
    RoundTrip();
  }
  BareStream(const BareStream&) = delete;
  BareStream& operator=(const BareStream&) = delete;
  ~BareStream() {
    stream_->WritesDone();
    stream_->Finish();
  }

  bool Send(const v1::SessionRequest& request) { return stream_->Write(request); }
  bool RoundTrip() { return Send(ping_) && stream_->Read(&pong_); }

 private:
  std::unique_ptr<v1::ArrayService::Stub> stub_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::SessionRequest, v1::SessionResponse>> stream_;
  v1::SessionRequest ping_;
  v1::SessionResponse pong_;
};

void RoundTripBare(benchmark::State& state) {
  BareStream stream;
  while (state.KeepRunning()) {
    if (!stream.RoundTrip()) state.SkipWithError("the bare server has gone");
  }
}
BENCHMARK(RoundTripBare)->Name("round_trip/peer")->UseRealTime();

void RoundTripArrayd(benchmark::State& state) {
  const Array x = DaemonSession().from_host(std::vector{2.0});
  while (state.KeepRunning()) {
    if ((x + 1).item<double>() != 3) state.SkipWithError("wrong answer");
  }
}
BENCHMARK(RoundTripArrayd)->Name("round_trip/arrayd")->UseRealTime();

// The messages that SmallOperationsArrayd causes.
void SmallOperationsBare(benchmark::State& state) {
  BareStream stream;
  std::vector<char> first_block(256 << 10);
  google::protobuf::Arena arena(first_block.data(), first_block.size());
  uint64_t handle = 1;
  while (state.KeepRunningBatch(kOperations)) {
    for (int sent = 0; sent < kOperations; sent += kBatchSize) {
      arena.Reset();
      auto& request = *google::protobuf::Arena::CreateMessage<v1::SessionRequest>(&arena);
      for (int i = 0; i < kBatchSize; ++i, ++handle) {
        v1::Operation& operation = *request.mutable_batch()->add_operations();
        operation.set_elementwise(v1::OP_ADD);
        operation.add_operands()->set_handle(handle);
        operation.add_operands()->set_float_value(1);
        operation.add_results(handle + 1);
        operation.add_release(handle);
      }
      stream.Send(request);
    }
    if (!stream.RoundTrip()) state.SkipWithError("the bare server has gone");
  }
}
BENCHMARK(SmallOperationsBare)->Name("small_operations/peer")->UseRealTime();

// Each depends on the last, so none can be skipped.
void SmallOperationsArrayd(benchmark::State& state) {
  const std::vector<double> zeros(16);
  while (state.KeepRunningBatch(kOperations)) {
    Array x = DaemonSession().from_host(zeros);
    for (int i = 0; i < kOperations; ++i) x = x + 1.0;
    if (x.to_vector<double>().back() != kOperations) state.SkipWithError("wrong answer");
  }
}
BENCHMARK(SmallOperationsArrayd)->Name("small_operations/arrayd")->UseRealTime();

}  // namespace
}  // namespace arrayd::bench
