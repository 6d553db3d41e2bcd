// The side socket and the ring, as a client that is not the library may use and misuse them.
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>

#include "proto/local/conveyor.h"
#include "proto/local/messages.h"
#include "proto/local/ring.h"
#include "tests/harness/daemon.h"
#include "tests/server/eventually.h"
#include "tests/server/wire_client.h"

namespace arrayd::wire_test {
namespace {

namespace fs = std::filesystem;
using local::Kind;
using model::Descriptor;

constexpr int kRingBytes = 4096;

class SideSocket : public testing::Test {
 protected:
  using Call = grpc::ClientReaderWriter<v1::RingPiece, v1::RingPieceDone>;

  Descriptor Connect() const {
    local::Endpoint endpoint = local::Endpoint::For(local::SidePath(path_)).value();
    EXPECT_TRUE(Eventually([&] { return endpoint.Connect() == 0; }));
    return std::move(endpoint.socket);
  }

  // The reason of a refusal, or nothing.
  static std::string Answer(const Descriptor& socket) {
    pollfd readable{socket.get(), POLLIN, 0};
    poll(&readable, 1, static_cast<int>(std::chrono::milliseconds(harness::kPatience).count()));
    const absl::StatusOr<local::Packet> answer = local::Receive(socket.get());
    return std::string((answer.ok() ? local::StatusOf(*answer) : answer.status()).message());
  }

  std::string Ask(const local::Packet& request) const {
    const Descriptor socket = Connect();
    EXPECT_TRUE(local::Send(socket.get(), request).ok());
    return Answer(socket);
  }

  std::string Attach(Descriptor memory, uint64_t bytes = kRingBytes) const {
    return Ask({Kind::kAttachRing, bytes, session_.welcome().session_id(), std::move(memory)});
  }

  std::shared_ptr<const local::Ring> AttachRing() const {
    Descriptor memory = Sealed();
    auto ring = local::Ring::Map(memory, kRingBytes).value();
    EXPECT_EQ(Attach(std::move(memory)), "");
    return ring;
  }

  static Descriptor Sealed(int bytes = kRingBytes) { return local::Ring::Create(bytes).value(); }

  // Eight bytes, under one number for the handle and the transfer.
  void ExpectUpload(int id) {
    session_.Run({fmt::format(
        "results: {0} upload {{ array {{ dtype: DTYPE_INT8 shape: 8 }} transfer: {0} }}", id)});
  }

  bool Offer(Call& call, int transfer, int64_t position, int64_t size) const {
    v1::RingPiece piece;
    piece.set_session_id(session_.welcome().session_id());
    piece.set_transfer(transfer);
    piece.set_position(position);
    piece.set_size(size);
    v1::RingPieceDone done;
    return call.Write(piece) && call.Read(&done);
  }

  int64_t OpenFiles() const {
    return std::distance(fs::directory_iterator(fmt::format("/proc/{}/fd", daemon_.pid())), {});
  }

  harness::Daemon daemon_;
  const std::string path_ = daemon_.address().substr(std::strlen("unix:"));
  UnarySession session_{daemon_.address()};
};

TEST_F(SideSocket, HasTheMainSocketsPermissionsAndGoesWithIt) {
  EXPECT_EQ(fs::status(path_ + ".fd").permissions(), fs::status(path_).permissions());

  daemon_.Signal(SIGTERM);

  EXPECT_EQ(daemon_.Wait(), 0);
  EXPECT_FALSE(fs::exists(path_ + ".fd"));
}

TEST_F(SideSocket, AWriteToMappedMemoryLandsWholeOrNotAtAllWhenItsSessionEnds) {
  constexpr int64_t kBytes = 4 << 20;
  constexpr int kWrites = 50;
  const int host = session_.welcome().devices(0).name() == "cpu" ? 0 : 1;
  session_.Run({fmt::format("results: 1 device: {} fill {{ array {{ dtype: DTYPE_UINT8 "
                            "shape: {} }} }}",
                            host, kBytes),
                "completion: 1 map { transfer: 1 } operands { handle: 1 }"});
  const Descriptor socket = Connect();
  ASSERT_TRUE(
      local::Send(socket.get(), {Kind::kFetchDescriptor, 1, session_.welcome().session_id()}).ok());
  absl::StatusOr<local::Packet> answer;
  ASSERT_TRUE(Eventually([&] { return (answer = local::Receive(socket.get())).ok(); }));
  const auto memory = local::Ring::Map(answer->descriptor, kBytes).value();

  session_.Run(Operations(
      kWrites,
      "elementwise: OP_ADD out { handle: 1 } operands { handle: 1 } operands { int_value: 1 }"));
  ASSERT_TRUE(session_.Close().ok());

  const std::string expected(kBytes, *reinterpret_cast<const char*>(memory->bytes().data()));
  EXPECT_EQ(std::memcmp(memory->bytes().data(), expected.data(), kBytes), 0);
}

TEST_F(SideSocket, ThatOfAKilledDaemonIsReplaced) {
  daemon_.Signal(SIGKILL);
  daemon_.Wait();

  harness::ChildProcess next(
      {harness::DaemonProgram(), "--device", "cpu", "--listen", daemon_.address()});

  ASSERT_TRUE(next.WaitForOutput("listening on"));
  EXPECT_TRUE(Mentions(Attach(Sealed()), "unknown session"));
}

TEST_F(SideSocket, OnlyASealedMemfdOfFullLengthBecomesARingAndOnlyOne) {
  Descriptor unsealed(memfd_create("unsealed", MFD_ALLOW_SEALING));
  ASSERT_EQ(ftruncate(unsealed.get(), kRingBytes), 0);

  EXPECT_TRUE(Mentions(Attach(std::move(unsealed)), "sealed"));
  EXPECT_TRUE(Mentions(Attach(Descriptor(open("/dev/null", O_RDWR))), "sealed"));
  EXPECT_TRUE(Mentions(Attach({}), "sealed"));
  EXPECT_TRUE(Mentions(Attach(Sealed(kRingBytes - 1)), "short"));
  EXPECT_TRUE(Mentions(Attach(Sealed(), 0), "not 0"));
  EXPECT_TRUE(Mentions(Attach(Sealed(1 << 30), 1 << 30), "not 1073741824"));
  EXPECT_EQ(Attach(Sealed()), "");
  EXPECT_TRUE(Mentions(Attach(Sealed()), "already"));
}

TEST_F(SideSocket, ABadRequestIsToldWhy) {
  const std::string& id = session_.welcome().session_id();

  EXPECT_TRUE(Mentions(Ask({Kind::kAttachRing, kRingBytes, "guess", Sealed()}), "unknown session"));
  EXPECT_TRUE(Mentions(Ask({Kind::kFetchDescriptor, 5, id}), "unknown transfer 5"));
  EXPECT_TRUE(Mentions(Ask({Kind{77}, 0, id}), "kind 77"));
  EXPECT_TRUE(Mentions(Ask({.version = 9}), "version 9 came to a side socket of version 1"));
  for (const std::string& junk : {std::string("a"), std::string(5000, 'x')}) {
    const Descriptor socket = Connect();
    send(socket.get(), junk.data(), junk.size(), 0);
    EXPECT_TRUE(Mentions(Answer(socket), "not of arrayd"));
  }
}

TEST_F(SideSocket, ExtraDescriptorsAreRefusedAndClosed) {
  const int64_t before = OpenFiles();
  const Descriptor memory = Sealed();
  for (const size_t count : {2, 20}) {
    std::array<char, 16> header = {'a', 'r', 'r', 'd', 1, 0, 1};
    iovec part{header.data(), header.size()};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(20 * sizeof(int))> control{};
    const msghdr message{.msg_iov = &part,
                         .msg_iovlen = 1,
                         .msg_control = control.data(),
                         .msg_controllen = CMSG_SPACE(count * sizeof(int))};
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_len = CMSG_LEN(count * sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    const std::vector<int> numbers(count, memory.get());
    std::memcpy(CMSG_DATA(rights), numbers.data(), count * sizeof(int));
    const Descriptor socket = Connect();

    ASSERT_GT(sendmsg(socket.get(), &message, 0), 0);

    EXPECT_TRUE(Mentions(Answer(socket), "more than one descriptor"));
  }
  EXPECT_TRUE(Eventually([&] { return OpenFiles() <= before; }));
}

TEST_F(SideSocket, SilentPeersAreBoundedAndKeepNobodyOut) {
  const int64_t before = OpenFiles();
  std::vector<Descriptor> silent(200);
  for (Descriptor& socket : silent) socket = Connect();

  EXPECT_EQ(Attach(Sealed()), "");
  EXPECT_TRUE(Eventually([&] { return OpenFiles() <= before + 64; }));
  EXPECT_TRUE(Mentions(Answer(silent.front()), "hung up"));
}

TEST_F(SideSocket, PiecesMayLieAnywhereInTheRing) {
  const auto ring = AttachRing();
  std::memcpy(ring->bytes().data(), "fghabcde", 8);
  ExpectUpload(1);

  const auto up = Patient();
  const auto upload = session_.stub().UploadShared(up.get());
  EXPECT_TRUE(Offer(*upload, 1, 3, 5) && Offer(*upload, 1, 0, 3) && upload->WritesDone());
  EXPECT_TRUE(upload->Finish().ok());
  session_.Run({"completion: 1 download { transfer: 2 } operands { handle: 1 }"});
  const auto down = Patient();
  const auto download = session_.stub().DownloadShared(down.get());
  EXPECT_TRUE(Offer(*download, 2, kRingBytes - 2, 2) && Offer(*download, 2, kRingBytes - 8, 6));
  EXPECT_TRUE(download->Finish().ok());

  EXPECT_EQ(std::memcmp(ring->bytes().last(8).data(), "cdefghab", 8), 0);
}

TEST_F(SideSocket, APieceOutsideTheRingOrTheArrayLeavesAnError) {
  int id = 0;
  const auto refusal = [&](int64_t position, int64_t size) {
    ExpectUpload(++id);
    const auto context = Patient();
    const auto call = session_.stub().UploadShared(context.get());
    EXPECT_FALSE(Offer(*call, id, position, size));
    EXPECT_FALSE(call->Finish().ok());
    return session_.Download(id).error().message();
  };

  EXPECT_TRUE(Mentions(refusal(0, 8), "no ring"));
  const auto ring = AttachRing();
  EXPECT_TRUE(Mentions(refusal(-1, 8), "outside the ring"));
  EXPECT_TRUE(Mentions(refusal(kRingBytes - 7, 8), "outside the ring"));
  EXPECT_TRUE(Mentions(refusal(INT64_MAX, INT64_MAX), "outside the ring"));
  EXPECT_TRUE(Mentions(refusal(0, 0), "empty"));
  EXPECT_TRUE(Mentions(refusal(0, 9), "does not continue"));
}

class Conveyor : public SideSocket {
 protected:
  static constexpr int kBytes = 2 * local::Conveyor::kTalliesBytes;

  Conveyor() {
    Descriptor memory = Sealed(kBytes);
    ring_ = local::Ring::Map(memory, kBytes).value();
    EXPECT_EQ(Attach(std::move(memory), kBytes), "");
  }

  // Starts an upload of eight bytes.
  std::unique_ptr<Call> Start(int id, const local::Conveyor::Shape& shape) {
    ExpectUpload(id);
    v1::RingPiece first;
    first.set_session_id(session_.welcome().session_id());
    first.set_transfer(id);
    first.mutable_conveyor()->set_position(shape.position);
    first.mutable_conveyor()->set_piece_bytes(shape.piece_bytes);
    first.mutable_conveyor()->set_slots(shape.slots);
    first.mutable_conveyor()->set_total_bytes(shape.total_bytes);
    auto call = session_.stub().UploadShared(contexts_.emplace_back(Patient()).get());
    EXPECT_TRUE(call->Write(first));
    return call;
  }

  static grpc::Status Finish(Call& call) {
    call.WritesDone();
    for (v1::RingPieceDone wake; call.Read(&wake);) {
    }
    return call.Finish();
  }

  std::shared_ptr<const local::Ring> ring_;
  std::vector<std::unique_ptr<grpc::ClientContext>> contexts_;
};

TEST_F(Conveyor, PiecesGoRoundItsSlotsAndEachEndWakesTheOther) {
  const auto conveyor = local::Conveyor::In(*ring_, {0, 3, 2, 8}).value();
  const auto call = Start(1, conveyor.shape());

  for (int number = 0; number < 3; ++number) {
    const std::span<std::byte> piece = conveyor.Piece(number);
    std::memcpy(piece.data(), &"abcdefgh"[3 * number], piece.size());
    conveyor.copied().bell.Sleep();
    if (conveyor.offered().Raise()) call->Write({});
    v1::RingPieceDone wake;
    ASSERT_TRUE(call->Read(&wake));
    EXPECT_EQ(conveyor.copied().count, number + 1);
  }

  EXPECT_TRUE(Finish(*call).ok());
  EXPECT_EQ(session_.Download(1).data(), "abcdefgh");
}

TEST_F(Conveyor, ABadShapeOrCountLeavesAnError) {
  int id = 0;
  const auto refusal = [&](const local::Conveyor::Shape& shape, int64_t offered = INT64_MAX) {
    local::Conveyor::In(*ring_, {0, 1, 1, 1})->offered().count = offered;
    EXPECT_FALSE(Finish(*Start(++id, shape)).ok());
    return session_.Download(id).error().message();
  };

  EXPECT_TRUE(Mentions(refusal({0, 0, 1, 8}), "is empty"));
  EXPECT_TRUE(Mentions(refusal({0, 8, 1, 0}), "is empty"));
  EXPECT_TRUE(Mentions(refusal({0, INT64_MAX, INT64_MAX, 8}), "too long"));
  EXPECT_TRUE(Mentions(refusal({8, 8, 1, 8}), "multiple of 4096"));
  EXPECT_TRUE(Mentions(refusal({-4096, 8, 1, 8}), "outside the ring"));
  EXPECT_TRUE(Mentions(refusal({0, 2049, 2, 8}), "outside the ring"));
  EXPECT_TRUE(Mentions(refusal({0, 4, 2, INT64_MAX}), "does not continue"));
  EXPECT_TRUE(Mentions(refusal({0, 4, 2, 7}), "cut off after 7 of 8 bytes"));
  EXPECT_TRUE(Mentions(refusal({0, 4, 2, 8}, -1), "cut off after 0 of 8 bytes"));
}

TEST_F(SideSocket, AnUploadWhoseCallIsDroppedHalfWayLeavesAnError) {
  const auto ring = AttachRing();
  ExpectUpload(1);
  const auto context = Patient();
  const auto call = session_.stub().UploadShared(context.get());
  ASSERT_TRUE(Offer(*call, 1, 0, 4));

  context->TryCancel();

  EXPECT_FALSE(call->Finish().ok());
  const v1::Completion completion = session_.Download(1);
  EXPECT_TRUE(Mentions(completion.error().message(), "cut off after 4 of 8 bytes"));
  EXPECT_EQ(completion.data(), "");
}

}  // namespace
}  // namespace arrayd::wire_test
