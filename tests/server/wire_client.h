#pragma once

#include <grpcpp/grpcpp.h>
#include <gtest/gtest.h>

#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "arrayd/v1/service.grpc.pb.h"
#include "grpc/health/v1/health.grpc.pb.h"

// A client that speaks the wire directly, and so can say what the library never would.
namespace arrayd::wire_test {

std::shared_ptr<grpc::Channel> ChannelTo(const std::string& address);

// A context whose call fails, and does not hang, if the daemon never answers.
std::unique_ptr<grpc::ClientContext> Patient();

// grpc.health.v1's status, or 0 if there is no answer.
inline constexpr int kServing = 1;
inline constexpr int kNotServing = 2;
int HealthOf(const std::shared_ptr<grpc::Channel>& channel);

// Each string is an Operation in protobuf's text format.
using Operations = std::vector<std::string>;
v1::Batch BatchOf(const Operations& operations);

template <class T>
std::vector<T> Elements(const std::string& bytes) {
  std::vector<T> elements(bytes.size() / sizeof(T));
  if (!elements.empty()) std::memcpy(elements.data(), bytes.data(), bytes.size());
  return elements;
}

inline testing::AssertionResult Mentions(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "\"" << text << "\" does not mention \"" << part << "\"";
}

// A session made of unary calls.
class UnarySession {
 public:
  explicit UnarySession(const std::string& address);

  const v1::Welcome& welcome() const { return welcome_; }
  v1::ArrayService::Stub& stub() { return *stub_; }

  grpc::Status Send(const v1::Batch& batch, v1::Progress& progress);
  // Fails the test if the call fails.
  v1::Progress Execute(const Operations& operations);
  // Also fails it on any rejection. Returns the last completion, if there is one.
  v1::Completion Run(const Operations& operations);

  v1::Completion Download(uint64_t handle);
  int64_t Stat(const std::string& name);

  // Each chunk is an offset and its bytes.
  grpc::Status SendChunks(uint64_t transfer,
                          const std::vector<std::pair<int64_t, std::string>>& chunks);
  grpc::Status FetchChunks(uint64_t transfer, std::string& bytes);

  grpc::Status Close();

 private:
  std::unique_ptr<v1::ArrayService::Stub> stub_;
  v1::Welcome welcome_;
};

}  // namespace arrayd::wire_test
