#include "client/src/array/masks.h"

#include <array>
#include <cstring>
#include <mutex>

#include "client/src/transport/fork.h"

namespace arrayd::client {
namespace {

using Key = MaskFacts::Key;

// What begins each part of a key, and so decides its length.
enum Tag : int8_t { kView, kRecipe, kElement, kNumber };

// An operand with a longer key is named by its buffer.
constexpr size_t kLongestNestedKey = 96;

ForkSafeMutex facts_mutex;  // Guards ArrayState::facts of every array.

void AppendBits(const auto& value, Key& key) {
  static_assert(sizeof(value) <= 2 * sizeof(int64_t));
  std::array<int64_t, 2> words{};
  std::memcpy(words.data(), &value, sizeof(value));
  key.insert(key.end(), words.begin(), words.end());
}

// Returns the buffer's writes so far. ForgetFacts does these two steps the other way round, so a
// key is either watched or out of date.
uint64_t AppendView(const ArrayState& array, Key& key) {
  const uint64_t writes = array.root().writes;
  if (!array.root().watched) array.root().watched = true;
  const model::Layout& layout = array.layout;
  key.insert(key.end(), {kView, static_cast<int64_t>(array.handle), static_cast<int64_t>(writes),
                         static_cast<int64_t>(layout.dtype), layout.offset, layout.rank()});
  key.insert(key.end(), layout.shape.begin(), layout.shape.end());
  key.insert(key.end(), layout.strides.begin(), layout.strides.end());
  return writes;
}

// Needs the lock.
bool HasFacts(const ArrayState& mask) {
  return mask.facts != nullptr && mask.facts->writes == mask.root().writes;
}

void AppendOperand(const Term& term, Key& key) {
  if (const model::Scalar* number = term.number) {
    key.insert(key.end(), {kNumber, static_cast<int64_t>(number->value.index()),
                           number->dtype ? static_cast<int64_t>(*number->dtype) : -1});
    return std::visit([&](const auto& value) { AppendBits(value, key); }, number->value);
  }
  if (term.element != nullptr) {
    key.insert(key.end(), {kElement, static_cast<int64_t>(term.dtype)});
    return AppendBits(term.element->bytes, key);
  }
  if (term.dtype == model::DType::kBool) {
    const std::lock_guard lock(facts_mutex);
    if (HasFacts(*term.array) && term.array->facts->key.size() <= kLongestNestedKey) {
      key.insert(key.end(), term.array->facts->key.begin(), term.array->facts->key.end());
      return;
    }
  }
  AppendView(*term.array, key);
}

}  // namespace

void NoteRecipe(model::Op op, std::span<const Term> operands, const ArrayState& result) {
  for (const Term& term : operands) {
    if (term.array != nullptr && term.array->root().shared) return;
  }
  result.facts = std::make_shared<MaskFacts>();
  result.watched.store(true, std::memory_order_relaxed);
  Key& key = result.facts->key;
  key = {kRecipe, static_cast<int64_t>(op)};
  for (const Term& term : operands) AppendOperand(term, key);
}

std::shared_ptr<MaskFacts> FactsOf(const ArrayState& mask) {
  if (mask.root().shared) return nullptr;
  const std::lock_guard lock(facts_mutex);
  if (!HasFacts(mask)) {
    mask.facts = std::make_shared<MaskFacts>();
    mask.facts->writes = AppendView(mask, mask.facts->key);
  }
  return mask.facts;
}

void ForgetFacts(const ArrayState& root) {
  root.watched = false;
  ++root.writes;
}

}  // namespace arrayd::client
