#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "proto/model/layout.h"
#include "proto/model/named_array.h"
#include "proto/model/op_table.h"
#include "proto/model/routines/accumulate.h"
#include "proto/model/routines/bincount.h"
#include "proto/model/routines/combine.h"
#include "proto/model/routines/compress.h"
#include "proto/model/routines/factorize.h"
#include "proto/model/routines/fourier.h"
#include "proto/model/routines/histogram.h"
#include "proto/model/routines/masked_sum.h"
#include "proto/model/routines/matmul.h"
#include "proto/model/routines/nonzero.h"
#include "proto/model/routines/search.h"
#include "proto/model/routines/select.h"
#include "proto/model/routines/sort.h"
#include "proto/model/routines/top_k.h"
#include "proto/model/scalar.h"
#include "proto/model/views.h"

// The wire's operations and completions without protobuf. arrayd/v1/operation.proto says what
// each one means.
namespace arrayd::model {

using Handle = uint64_t;

struct ArrayOperand {
  Handle handle = 0;
  std::optional<Layout> layout;
};
using Operand = std::variant<ArrayOperand, Scalar>;

// A new dense array.
struct ArraySpec {
  DType dtype = DType::kFloat64;
  Dims shape;
  Order order = Order::kC;
};

namespace action {

struct Release {};
struct Elementwise {
  Op op;
};
struct Copy {
  std::optional<DType> dtype;
  Order order = Order::kKeep;
};
struct Reduce {
  ReduceOp op;
  std::optional<Dims> axes;
  bool keepdims = false;
  std::optional<DType> dtype;
  double ddof = 0;
};
struct Fill {
  ArraySpec array;
};
struct Range {
  DType dtype;
  int64_t count;
};
struct Reshape {
  Dims shape;
  Order order = Order::kC;
};
struct Transpose {
  std::optional<Dims> axes;
};
struct Subscript {
  std::vector<Index> indices;
};
struct Upload {
  ArraySpec array;
  std::string_view data;  // Points into the message, or at the caller's memory.
  uint64_t transfer = 0;
};
struct Download {
  Order order = Order::kC;
  uint64_t transfer = 0;
  bool peek = false;
};
struct Wait {
  bool writes_only = false;
};
struct OpenStream {};
struct RecordEvent {};
struct AwaitEvent {
  Handle event;
};
struct Elapsed {
  Handle start;
  Handle end;
};
struct Stats {};
struct Take {};
struct Put {};
struct OpenPool {
  std::string name;
  std::optional<int64_t> limit_bytes;
};
struct Address {};
struct Map {
  uint64_t transfer = 0;
};
struct Publish {
  std::string name;
  std::optional<bool> persist;
  Sharing sharing;
  // Whether an empty list means nobody, and not whom the name has now.
  bool sets_readers = false;
  bool sets_writers = false;
};
struct Attach {
  std::string name;
  std::string owner;
  bool read_only = false;
  std::string identity = {};
};
struct Unpublish {
  std::string name;
};
struct ListNames {
  std::string after_owner;
  std::string after_name;
};
struct CallKernel {
  std::string_view function;  // Points into the message, or at the caller's memory.
};
struct Profile {
  enum class Command : uint8_t { kStart = 1, kStop, kNextPage };  // The values are the wire's.
  Command command = Command::kStart;
};

}  // namespace action

using Action = std::variant<
    action::Release, action::Elementwise, action::Copy, action::Reduce, action::Fill, action::Range,
    action::Reshape, action::Transpose, action::Subscript, action::Upload, action::Download,
    action::Wait, action::OpenStream, action::RecordEvent, action::AwaitEvent, action::Elapsed,
    action::Stats, action::Take, action::Put, action::Accumulate, action::Nonzero, action::Matmul,
    action::OpenPool, action::Address, action::Sort, action::Search, action::Bincount, action::Map,
    action::Publish, action::Attach, action::Unpublish, action::ListNames, action::Compress,
    action::Histogram, action::MaskedSum, action::Select, action::Fourier, action::Factorize,
    action::Combine, action::ReduceSegments, action::TopK, action::CallKernel, action::Profile>;

struct Operation {
  Action action;
  absl::InlinedVector<Operand, kMaxArity> operands;
  std::optional<ArrayOperand> out;
  absl::InlinedVector<Handle, 1> results;
  absl::InlinedVector<Handle, 4> release;
  Handle stream = 0;
  uint64_t completion = 0;
  Handle pool = 0;
  std::optional<uint32_t> device;
  bool fills = false;
  uint32_t site = 0;
};

// What messages call it: "add", "sum", "upload". The text is static.
std::string_view Name(const Action& action);

absl::Status CheckPool(const action::OpenPool& pool);

struct Completion {
  uint64_t id = 0;
  absl::Status status;
  bool write_failed = false;
  std::string data;
  int64_t elapsed_nanoseconds = 0;
  std::map<std::string, int64_t> stats;
  uint64_t address = 0;
  int64_t shared_bytes = 0;
  std::vector<NamedArray> named;
};

}  // namespace arrayd::model
