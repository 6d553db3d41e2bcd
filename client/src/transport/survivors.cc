#include "client/src/transport/survivors.h"

#include <algorithm>
#include <set>

namespace arrayd::client {
namespace {

using model::Handle;

bool Attaches(const model::Action& action, const model::NamedArray& named) {
  const auto* attach = std::get_if<model::action::Attach>(&action);
  return attach != nullptr && attach->name == named.name && attach->owner == named.owner;
}

}  // namespace

void Survivors::Add(Handle handle, model::Action action) {
  survivors_[handle] = {.actions = {std::move(action)}, .handle = handle};
  greatest_ = std::max(greatest_, handle);
}

Survivor& Survivors::AddArray(Handle handle, const model::NamedArray& named, bool read_only) {
  constexpr size_t kMostNames = 8;
  const auto [entry, is_new] = survivors_.try_emplace(handle);
  Survivor& array = entry->second;
  if (is_new) {
    array = {.handle = handle,
             .bytes = named.buffer_bytes,
             .device = named.device,
             .buffer = handle,
             .first_handle = handle};
    greatest_ = std::max(greatest_, handle);
  }
  std::erase_if(array.actions, [&](const model::Action& other) { return Attaches(other, named); });
  if (array.actions.size() == kMostNames) array.actions.erase(array.actions.begin());
  array.actions.emplace_back(model::action::Attach{named.name, named.owner, read_only});
  Identify(array, named);
  return array;
}

Handle Survivors::RemoveIfKnown(Handle handle) {
  const auto entry = survivors_.extract(handle);
  if (entry.empty()) return handle;
  greatest_ = survivors_.empty() ? 0 : survivors_.rbegin()->first;
  return entry.mapped().handle;
}

Survivor* Survivors::Find(Handle handle) {
  const auto found = survivors_.find(handle);
  return found != survivors_.end() ? &found->second : nullptr;
}

std::vector<Handle> Survivors::Named(const model::NamedArray& named, Handle last) const {
  std::vector<Handle> handles;
  for (auto next = survivors_.begin(); next != survivors_.end() && next->first <= last; ++next) {
    const auto attaches = [&](const model::Action& action) { return Attaches(action, named); };
    if (std::ranges::any_of(next->second.actions, attaches)) handles.push_back(next->first);
  }
  return handles;
}

void Survivors::Identify(Survivor& array, const model::NamedArray& named) {
  array.identity = model::ParseIdentity(named.identity).value_or(model::ArrayIdentity());
  NoteSeen(array.identity.buffer, array.identity.writes);
}

std::string Survivors::IdentityOf(const Survivor& array) {
  model::ArrayIdentity identity = array.identity;
  identity.writes = writes_seen_[identity.buffer];
  return ToBytes(identity);
}

void Survivors::NoteWrite(Handle handle, Handle stream, uint64_t next_reply) {
  if (const Survivor* array = Find(handle))
    unconfirmed_[{array->identity.buffer, stream}] = next_reply;
}

void Survivors::EndSession(Survivor::Writes writes) {
  for (auto& [handle, survivor] : survivors_) {
    const uint64_t buffer = survivor.identity.buffer;
    const auto first = unconfirmed_.lower_bound({buffer, 0});
    if (buffer != 0 && first != unconfirmed_.end() && first->first.first == buffer)
      survivor.writes = std::max(survivor.writes, writes);
  }
  unconfirmed_.clear();
}

void Survivors::TakeNews(const model::Completion& completion) {
  for (const auto& [key, writes] : completion.stats) {
    if (const std::optional<uint64_t> buffer = model::BufferOfKey(key)) NoteSeen(*buffer, writes);
  }
}

void Survivors::Confirm(const Reply& reply, const model::Completion& completion) {
  if (!reply.waits_for_work || !(completion.status.ok() || completion.write_failed)) return;
  if (completion.stats.contains(std::string(model::kWritesPendingKey))) return;
  std::erase_if(unconfirmed_, [&](const auto& write) {
    return write.first.second == reply.stream && write.second <= reply.id;
  });
}

void Survivors::NoteSeen(uint64_t buffer, uint64_t writes) {
  constexpr size_t kSlack = 64;
  uint64_t& seen = writes_seen_[buffer];
  seen = std::max(seen, writes);
  if (naming > 0 || writes_seen_.size() <= 2 * survivors_.size() + kSlack) return;
  std::set<uint64_t> held;
  for (const auto& [handle, survivor] : survivors_) held.insert(survivor.identity.buffer);
  std::erase_if(writes_seen_, [&](const auto& entry) { return !held.contains(entry.first); });
}

}  // namespace arrayd::client
