#pragma once

#include <tuple>
#include <type_traits>

#include "arrayd/v1/operation.pb.h"
#include "proto/model/operation.h"

// Finds a routine's message on the wire, and pairs that message's fields with its attributes.
namespace arrayd::codec {

template <model::IsRoutine Routine>
const google::protobuf::FieldDescriptor* ActionField() {
  static const auto* const kAction = v1::Operation::descriptor()->FindFieldByName(Routine::kWire);
  return kAction;
}

// Calls `visit(field, attribute)` for each.
template <class Routine, class Visit>
void ForEachField(Routine& routine, Visit visit) {
  using Plain = std::remove_const_t<Routine>;
  const auto* message = ActionField<Plain>()->message_type();
  std::apply(
      [&](const auto&... fields) {
        (visit(message->FindFieldByName(fields.name), routine.*fields.member), ...);
      },
      Plain::kFields);
}

}  // namespace arrayd::codec
