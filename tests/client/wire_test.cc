// What the client sends, and what it makes of answers that a sound daemon gives rarely or never.
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include "arrayd/v1/service.grpc.pb.h"
#include "proto/codec/grpc_status.h"
#include "proto/model/error.h"
#include "tests/client/fixture.h"

namespace arrayd::test {
namespace {

using namespace std::chrono_literals;

// Records batches and computes nothing. Its script edits the answer to each operation.
class ScriptedDaemon final : public v1::ArrayService::Service {
 public:
  using Script = std::function<void(const v1::Operation&, v1::Progress&)>;

  explicit ScriptedDaemon(Script script = nullptr, std::vector<int> chunk_sizes = {})
      : script_(std::move(script)), chunk_sizes_(std::move(chunk_sizes)) {
    grpc::EnableDefaultHealthCheckService(true);
    server_ = grpc::ServerBuilder()
                  .AddListeningPort(address(), grpc::InsecureServerCredentials())
                  .RegisterService(this)
                  .BuildAndStart();
  }

  std::string address() const { return "unix:" + folder_.path() + "/scripted.sock"; }

  std::vector<v1::Operation> operations() {
    const std::lock_guard lock(mutex_);
    return operations_;
  }

  std::atomic<uint32_t> version = 1;

 private:
  grpc::Status Session(
      grpc::ServerContext* /*context*/,
      grpc::ServerReaderWriter<v1::SessionResponse, v1::SessionRequest>* stream) override {
    v1::SessionRequest request;
    v1::SessionResponse response;
    response.mutable_welcome()->set_version(version);
    if (stream->Read(&request)) stream->Write(response);
    for (uint64_t sequence = 1; stream->Read(&request); ++sequence) {
      EXPECT_EQ(request.batch().sequence(), sequence);
      for (const v1::Operation& operation : request.batch().operations()) {
        *response.mutable_progress() = Answer(operation);
        if (response.progress().ByteSizeLong() > 0) stream->Write(response);
      }
    }
    return grpc::Status::OK;
  }

  grpc::Status Upload(grpc::ServerContext* /*context*/,
                      grpc::ServerReader<v1::UploadChunk>* /*reader*/,
                      v1::UploadResponse* /*response*/) override {
    return codec::ToGrpc(model::Error(model::ErrorKind::kType, "not today"));
  }

  grpc::Status Download(grpc::ServerContext* /*context*/, const v1::DownloadRequest* /*request*/,
                        grpc::ServerWriter<v1::DownloadChunk>* writer) override {
    v1::DownloadChunk chunk;
    for (const int size : chunk_sizes_) {
      chunk.mutable_data()->resize(size);
      writer->Write(chunk);
      chunk.set_offset(chunk.offset() + size);
    }
    return grpc::Status::OK;
  }

  v1::Progress Answer(const v1::Operation& operation) {
    v1::Progress progress;
    if (operation.completion() != 0) progress.add_completions()->set_id(operation.completion());
    if (script_) script_(operation, progress);
    const std::lock_guard lock(mutex_);
    operations_.push_back(operation);
    if (operation.has_upload()) operations_.back().clear_upload();
    return progress;
  }

  const harness::TempFolder folder_;
  const Script script_;
  const std::vector<int> chunk_sizes_;
  std::mutex mutex_;
  std::vector<v1::Operation> operations_;
  std::unique_ptr<grpc::Server> server_;
};

void SetTypeError(v1::Error& error) {
  error.set_code(grpc::INVALID_ARGUMENT);
  error.set_kind(v1::ERROR_KIND_TYPE);
  error.set_message("not today");
}

TEST(Wire, ADaemonOfAnotherVersionIsRefusedWithBothVersionsNamed) {
  ScriptedDaemon daemon;
  daemon.version = 7;

  EXPECT_TRUE(Fails(ErrorKind::connection, "protocol version 7 and this client version 1",
                    [&] { connect(daemon.address()); }));
}

TEST(Wire, TheLibrarysOwnWritesFillAndTheUsersDoNot) {
  ScriptedDaemon daemon;
  const Session session = connect(daemon.address());
  const Array a = session.ones({3, 3}, DType::complex64);
  const auto writes = [&](bool fills) {
    session.synchronize();
    return std::ranges::count_if(daemon.operations(), [=](const v1::Operation& operation) {
      return operation.has_out() && operation.fills() == fills;
    });
  };

  const std::vector<Array> results = {
      concat({a, a}), roll(a, 1),  pad(a, {{1, 2}}, PadMode::reflect), full_like(a, a),
      nan_to_num(a),  corrcoef(a), Ufunc("hypot").reduce(a.real())};
  EXPECT_GE(writes(true), std::ssize(results));
  EXPECT_EQ(writes(false), 0);

  for (const Array& result : results) result.fill(0);
  concat({a, a}, 0, {}, results[0]);
  EXPECT_EQ(writes(false), std::ssize(results) + 1);
}

TEST(Wire, ASessionsEndAsksOnlyAboutWritesThatAreStillInDoubt) {
  const auto questions_after = [](const std::function<void(const Array&)>& use) {
    ScriptedDaemon daemon;
    use(connect(daemon.address()).zeros(1));
    return std::ranges::count_if(daemon.operations(), [](const v1::Operation& operation) {
      return operation.wait().writes_only();
    });
  };

  EXPECT_EQ(questions_after([](const Array& a) { concat({a, a}).wait(); }), 0);
  EXPECT_EQ(questions_after([](const Array& a) { (a += 1).session().synchronize(); }), 0);
  EXPECT_EQ(questions_after([](const Array& a) { (a += 1) += 1; }), 1);
}

TEST(Wire, OperationsLeaveWithoutAWait) {
  ScriptedDaemon daemon;
  const Session session = connect(daemon.address());

  const Array first = session.zeros(1);
  EXPECT_TRUE(Eventually([&] { return daemon.operations().size() == 1; }));
  std::this_thread::sleep_for(50ms);  // Lets the flusher fall asleep.
  const Array second = session.zeros(1);
  EXPECT_TRUE(Eventually([&] { return daemon.operations().size() == 2; }));
}

TEST(Wire, AFullBatchDoesNotPartAnOperationFromItsRelease) {
  constexpr int kSteps = 20'000;
  ScriptedDaemon daemon;
  Array x = connect(daemon.address()).zeros(1);

  for (int i = 0; i < kSteps; ++i) x = x + 1;
  x.wait();

  int parted = 0;
  for (const v1::Operation& operation : daemon.operations()) {
    if (!operation.has_elementwise()) continue;
    parted += operation.release().empty() ? 1 : 0;
    for (const uint64_t handle : operation.release())
      ASSERT_EQ(handle, operation.operands(0).handle());
  }
  // Only a thread that loses the processor between the two parts them; batches are 78.
  EXPECT_LT(parted, 39);
}

TEST(Wire, EveryHandleIsReleasedOnceHoweverManyDieTogether) {
  constexpr int kArrays = 10'000;
  ScriptedDaemon daemon;
  const Session session = connect(daemon.address());
  std::vector<Array> arrays(kArrays);
  for (Array& array : arrays) array = session.empty(1);

  arrays.clear();
  session.synchronize();

  std::vector<int32_t> released;
  for (const v1::Operation& operation : daemon.operations()) {
    released.insert(released.end(), operation.release().begin(), operation.release().end());
  }
  EXPECT_TRUE(released == Counting(kArrays, 1));
}

TEST(Wire, AGuardChoosesTheStreamOfItsOwnThreadAndSessionOnly) {
  ScriptedDaemon daemon;
  const Session session = connect(daemon.address());
  const Stream stream = session.stream();
  {
    const StreamGuard guard(stream);
    const StreamGuard foreign(connect(daemon.address()).current_stream());
    session.zeros(1);
    std::thread([&] { session.zeros(1); }).join();
  }
  session.zeros(1).wait();

  std::vector<uint64_t> streams;
  for (const v1::Operation& operation : daemon.operations()) {
    if (operation.has_fill()) streams.push_back(operation.stream());
  }
  EXPECT_EQ(streams, (std::vector<uint64_t>{daemon.operations()[0].results(0), 0, 0}));
}

TEST(Wire, ARejectionIsThrownOnceByTheNextWait) {
  ScriptedDaemon daemon([](const v1::Operation& operation, v1::Progress& progress) {
    if (operation.has_out()) SetTypeError(*progress.add_rejections()->mutable_error());
  });
  const Array a = connect(daemon.address()).zeros(1);

  a += 1;

  EXPECT_TRUE(Fails(ErrorKind::type, "not today", [&] { a.wait(); }));
  EXPECT_NO_THROW(a.wait());
}

TEST(Wire, AWaitThatTimedOutPassesOnAFailedWriteButNotItsArraysOwnError) {
  for (const bool write_failed : {false, true}) {
    std::mutex gate;
    ScriptedDaemon daemon([&](const v1::Operation& operation, v1::Progress& progress) {
      const std::lock_guard pass(gate);
      if (operation.completion() != 1) return;
      SetTypeError(*progress.mutable_completions(0)->mutable_error());
      progress.mutable_completions(0)->set_write_failed(write_failed);
    });
    const Session session = connect(daemon.address());
    {
      const std::lock_guard closed(gate);
      ASSERT_FALSE(session.zeros(1).wait_for(1ms));
    }

    const bool thrown = Fails(ErrorKind::type, "not today", [&] { session.synchronize(); });
    EXPECT_EQ(thrown, write_failed);
  }
}

TEST(Wire, ARejectedLargeUploadIsThrownByItsCallAndNotAgain) {
  const ScriptedDaemon daemon([](const v1::Operation& operation, v1::Progress& progress) {
    if (operation.has_upload()) SetTypeError(*progress.add_rejections()->mutable_error());
  });
  const Session session = connect(daemon.address());

  EXPECT_TRUE(Fails(ErrorKind::type, "not today", [&] { session.from_host(Counting(kLarge)); }));
  EXPECT_NO_THROW(session.synchronize());
}

TEST(Wire, LongWorkOnALiveDaemonIsNoTimeout) {
  ScriptedDaemon daemon([](const v1::Operation& operation, v1::Progress&) {
    if (operation.has_wait()) std::this_thread::sleep_for(1500ms);
  });
  const Session session =
      connect(daemon.address(), {.keepalive_interval = 20ms, .keepalive_timeout = 1000ms});

  EXPECT_NO_THROW(session.synchronize());
}

TEST(Wire, BlockedWritesDoNotDeadlockAgainstUnreadAnswers) {
  ScriptedDaemon daemon([](const v1::Operation& operation, v1::Progress& progress) {
    if (operation.has_upload()) progress.add_completions()->set_data(operation.upload().data());
  });
  const Session session = connect(daemon.address());
  const std::vector<int32_t> block = Counting(1 << 18);

  for (int i = 0; i < 64; ++i) session.from_host(block);

  EXPECT_NO_THROW(session.synchronize());
}

TEST(Wire, ADownloadOfTheWrongSizeIsAnErrorAndStaysInBounds) {
  constexpr int kBytes = 2 << 20;
  for (const int second_chunk : {kBytes / 2 - 1, kBytes / 2 + 1}) {
    const ScriptedDaemon daemon(nullptr, {kBytes / 2, second_chunk});
    const Session session = connect(daemon.address());
    std::vector<uint8_t> host(kBytes + 1, 0xff);

    EXPECT_TRUE(Fails(ErrorKind::internal, "do not add up",
                      [&] { session.zeros(kBytes, DType::uint8).get(Bytes(host).first(kBytes)); }));
    EXPECT_EQ(host.back(), 0xff);
    EXPECT_TRUE(
        Fails(ErrorKind::internal, "instead of 8", [&] { session.zeros(1).item<double>(); }));
  }
}

}  // namespace
}  // namespace arrayd::test
