#include "tests/server/wire_client.h"

#include <google/protobuf/text_format.h>

#include "tests/harness/child_process.h"

namespace arrayd::wire_test {

std::shared_ptr<grpc::Channel> ChannelTo(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

std::unique_ptr<grpc::ClientContext> Patient() {
  auto context = std::make_unique<grpc::ClientContext>();
  context->set_deadline(std::chrono::system_clock::now() + harness::kPatience);
  return context;
}

int HealthOf(const std::shared_ptr<grpc::Channel>& channel) {
  grpc::health::v1::HealthCheckResponse response;
  grpc::health::v1::Health::NewStub(channel)->Check(Patient().get(), {}, &response);
  return response.status();
}

v1::Batch BatchOf(const Operations& operations) {
  v1::Batch batch;
  for (const std::string& text : operations) {
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, batch.add_operations()))
        << text;
  }
  return batch;
}

UnarySession::UnarySession(const std::string& address)
    : stub_(v1::ArrayService::NewStub(ChannelTo(address))) {
  const grpc::Status status = stub_->OpenSession(Patient().get(), {}, &welcome_);
  EXPECT_TRUE(status.ok()) << status.error_message();
}

grpc::Status UnarySession::Send(const v1::Batch& batch, v1::Progress& progress) {
  v1::ExecuteRequest request;
  request.set_session_id(welcome_.session_id());
  *request.mutable_batch() = batch;
  return stub_->Execute(Patient().get(), request, &progress);
}

v1::Progress UnarySession::Execute(const Operations& operations) {
  v1::Progress progress;
  const grpc::Status status = Send(BatchOf(operations), progress);
  EXPECT_TRUE(status.ok()) << status.error_message();
  return progress;
}

v1::Completion UnarySession::Run(const Operations& operations) {
  const v1::Progress progress = Execute(operations);
  for (const v1::Rejection& rejection : progress.rejections()) {
    ADD_FAILURE() << rejection.ShortDebugString();
  }
  return progress.completions().empty() ? v1::Completion() : *progress.completions().rbegin();
}

v1::Completion UnarySession::Download(uint64_t handle) {
  return Run({"completion: 1 download {} operands { handle: " + std::to_string(handle) + " }"});
}

int64_t UnarySession::Stat(const std::string& name) {
  const v1::Completion completion = Run({"completion: 1 stats {}"});
  return completion.stats().contains(name) ? completion.stats().at(name) : -1;
}

grpc::Status UnarySession::SendChunks(uint64_t transfer,
                                      const std::vector<std::pair<int64_t, std::string>>& chunks) {
  const auto context = Patient();
  v1::UploadResponse response;
  const auto writer = stub_->Upload(context.get(), &response);
  v1::UploadChunk chunk;
  chunk.set_session_id(welcome_.session_id());
  chunk.set_transfer(transfer);
  for (const auto& [offset, bytes] : chunks) {
    chunk.set_offset(offset);
    chunk.set_data(bytes);
    writer->Write(chunk);
  }
  writer->WritesDone();
  return writer->Finish();
}

grpc::Status UnarySession::FetchChunks(uint64_t transfer, std::string& bytes) {
  const auto context = Patient();
  v1::DownloadRequest request;
  request.set_session_id(welcome_.session_id());
  request.set_transfer(transfer);
  const auto reader = stub_->Download(context.get(), request);
  for (v1::DownloadChunk chunk; reader->Read(&chunk); bytes += chunk.data()) {
    EXPECT_EQ(chunk.offset(), std::ssize(bytes));
  }
  return reader->Finish();
}

grpc::Status UnarySession::Close() {
  v1::CloseSessionRequest request;
  request.set_session_id(welcome_.session_id());
  v1::CloseSessionResponse response;
  return stub_->CloseSession(Patient().get(), request, &response);
}

}  // namespace arrayd::wire_test
