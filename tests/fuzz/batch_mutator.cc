// Changes batches field by field, since a change to their bytes would seldom pass the parser. It
// goes by protobuf's reflection, and so reaches a new field or action without being told.
#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <random>
#include <vector>

#include "tests/fuzz/batch_text.h"

namespace arrayd::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

constexpr int kMaxOperations = 64;
constexpr int64_t kMaxUploadBytes = 2048;

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  void Mutate(v1::Batch& batch) {
    auto& operations = *batch.mutable_operations();
    do {
      if (operations.empty()) operations.Add();
      const int at = Below(operations.size());
      if (OneIn(8)) {
        operations.DeleteSubrange(at, 1);
      } else if (OneIn(7)) {
        Insert(batch, at, OneIn(6) ? v1::Operation() : operations[Below(operations.size())]);
      } else {
        Change(operations[at]);
      }
    } while (OneIn(2));
    if (!OneIn(16)) Repair(batch);
  }

  void Splice(v1::Batch& batch, const v1::Batch& other) {
    if (other.operations().empty()) return;
    int at = Below(batch.operations_size() + 1);
    for (int from = Below(other.operations_size()); from < other.operations_size(); ++from) {
      Insert(batch, at++, other.operations(from));
      if (OneIn(4)) break;
    }
    Repair(batch);
  }

 private:
  int Below(size_t bound) { return static_cast<int>(random_() % bound); }
  bool OneIn(int times) { return Below(times) == 0; }
  template <class Values>
  auto Any(const Values& values) {
    return values[Below(values.size())];
  }

  int64_t Integer() {
    if (OneIn(2)) return Below(9);
    if (OneIn(3)) return -Below(9);
    if (OneIn(2)) return (Below(41) - 8) * 8;
    const uint64_t near_power = (uint64_t{1} << Below(OneIn(2) ? 18 : 64)) + Below(3) - 1;
    return static_cast<int64_t>(OneIn(4) ? -near_power : near_power);
  }

  double Real() {
    using Limits = std::numeric_limits<double>;
    if (OneIn(2)) return static_cast<double>(Integer()) / 2;
    return Any(std::array{-0.0, Limits::quiet_NaN(), Limits::infinity(), Limits::lowest(),
                          Limits::denorm_min()});
  }

  std::string Text(std::string old) {
    if (old.empty() || OneIn(2)) return Any(std::array{"", "x", "y", "alice", "bob", "*", "../\n"});
    if (OneIn(8)) return std::string(255 + Below(3), 'n');
    old[Below(old.size())] = static_cast<char>(OneIn(2) ? Integer() : Below(256));
    return old;
  }

  static void Insert(v1::Batch& batch, int at, v1::Operation operation) {
    if (batch.operations_size() >= kMaxOperations) return;
    *batch.add_operations() = std::move(operation);
    for (int i = batch.operations_size() - 1; i > at; --i) {
      batch.mutable_operations()->SwapElements(i, i - 1);
    }
  }

  void Change(Message& message) {
    const Reflection& reflection = *message.GetReflection();
    const auto& type = *message.GetDescriptor();
    if (type.field_count() == 0) return;
    std::vector<const FieldDescriptor*> present;
    reflection.ListFields(message, &present);
    const FieldDescriptor* field =
        present.empty() || OneIn(3) ? type.field(Below(type.field_count())) : Any(present);
    if (OneIn(16)) {
      reflection.ClearField(&message, field);
    } else if (!field->is_repeated()) {
      Set(message, field);
    } else if (const int size = reflection.FieldSize(message, field); size == 0 || OneIn(4)) {
      Append(message, field);
    } else if (field->message_type() != nullptr && !OneIn(8)) {
      Change(*reflection.MutableRepeatedMessage(&message, field, Below(size)));
    } else {
      if (!OneIn(4)) Append(message, field);
      reflection.SwapElements(&message, field, Below(size),
                              reflection.FieldSize(message, field) - 1);
      reflection.RemoveLast(&message, field);
    }
  }

  void Set(Message& message, const FieldDescriptor* field) {
    const Reflection& reflection = *message.GetReflection();
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT64:
        return reflection.SetInt64(&message, field, Integer());
      case FieldDescriptor::CPPTYPE_UINT64:
        return reflection.SetUInt64(&message, field, Integer());
      case FieldDescriptor::CPPTYPE_UINT32:
        return reflection.SetUInt32(&message, field, OneIn(4) ? Integer() : Below(2));
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return reflection.SetDouble(&message, field, Real());
      case FieldDescriptor::CPPTYPE_BOOL:
        return reflection.SetBool(&message, field, !reflection.GetBool(message, field));
      case FieldDescriptor::CPPTYPE_ENUM:
        return reflection.SetEnumValue(
            &message, field,
            OneIn(16) ? static_cast<int>(Integer()) : Below(field->enum_type()->value_count()));
      case FieldDescriptor::CPPTYPE_STRING:
        return reflection.SetString(&message, field, Text(reflection.GetString(message, field)));
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return Change(*reflection.MutableMessage(&message, field));
      default:
        return;
    }
  }

  void Append(Message& message, const FieldDescriptor* field) {
    const Reflection& reflection = *message.GetReflection();
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT64:
        return reflection.AddInt64(&message, field, Integer());
      case FieldDescriptor::CPPTYPE_UINT64:
        return reflection.AddUInt64(&message, field, Integer());
      case FieldDescriptor::CPPTYPE_STRING:
        return reflection.AddString(&message, field, Text(""));
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return Change(*reflection.AddMessage(&message, field));
      default:
        return;
    }
  }

  // Restores what any operation needs to get past the first checks: results that count up, handles
  // that exist, a stride for each extent, and as many bytes as an upload describes.
  void Repair(v1::Batch& batch) {
    std::array<std::map<uint64_t, uint64_t>, kSessions> renamed;
    std::array<uint64_t, kSessions> last{};
    int session = 0;
    const auto rename = [&](uint64_t handle) -> uint64_t {
      if (handle == 0 || last[session] == 0) return 0;
      const auto known = renamed[session].find(handle);
      return known != renamed[session].end() ? known->second : 1 + Below(last[session]);
    };
    const auto repair = [&](v1::Operand& operand) {
      if (operand.has_handle()) operand.set_handle(rename(operand.handle()));
      if (!operand.has_layout()) return;
      operand.mutable_layout()->mutable_strides()->Resize(operand.layout().shape_size(), 0);
    };
    uint64_t transfers = 0;
    const auto count = [&](auto& action) {
      if (action.transfer() != 0) action.set_transfer(++transfers);
    };

    for (v1::Operation& operation : *batch.mutable_operations()) {
      if (EndsTurn(operation)) session = (session + 1) % kSessions;
      for (v1::Operand& operand : *operation.mutable_operands()) repair(operand);
      if (operation.has_out()) repair(*operation.mutable_out());
      operation.set_stream(rename(operation.stream()));
      operation.set_pool(rename(operation.pool()));
      for (uint64_t& result : *operation.mutable_results()) {
        result = renamed[session][result] = ++last[session];
      }
      for (uint64_t& handle : *operation.mutable_release()) handle = rename(handle);
      if (operation.has_map()) count(*operation.mutable_map());
      if (operation.has_download()) count(*operation.mutable_download());
      if (operation.has_upload()) {
        count(*operation.mutable_upload());
        FitData(*operation.mutable_upload());
      }
    }
  }

  static void FitData(v1::Upload& upload) {
    const int64_t bytes = BytesOf(upload.array());
    upload.mutable_data()->resize(upload.transfer() == 0 && bytes <= kMaxUploadBytes ? bytes : 0,
                                  1);
  }

  std::mt19937 random_;
};

v1::Batch Read(const uint8_t* data, size_t size) {
  v1::Batch batch;
  if (!ParseBatch({reinterpret_cast<const char*>(data), size}, batch)) batch.Clear();
  return batch;
}

// One operation to a line, for as many as fit.
size_t Write(const v1::Batch& batch, uint8_t* data, size_t room) {
  size_t size = 0;
  for (const v1::Operation& operation : batch.operations()) {
    const std::string line = "operations { " + operation.ShortDebugString() + " }\n";
    if (line.size() > room - size) break;
    std::ranges::copy(line, data + size);
    size += line.size();
  }
  return size;
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  v1::Batch batch = Read(data, size);
  Mutator(seed).Mutate(batch);
  return Write(batch, data, room);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size,
                                            const uint8_t* second, size_t second_size,
                                            uint8_t* data, size_t room, unsigned seed) {
  v1::Batch batch = Read(first, first_size);
  Mutator(seed).Splice(batch, Read(second, second_size));
  return Write(batch, data, room);
}

}  // namespace arrayd::fuzz
