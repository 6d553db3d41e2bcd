#include "server/store/catalog.h"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "proto/model/error.h"
#include "proto/model/naming.h"
#include "proto/model/quote.h"
#include "server/store/sha256.h"

namespace arrayd::store {
namespace {

using model::NamedArray;

// Several pages fit in one message.
constexpr size_t kPageBytes = 256 << 10;

constexpr std::chrono::seconds kRestAfterFailure{5};
// A mapped array is read again and again to see whether it has changed. After finding that it has
// not, the daemon rests this many times as long as that took.
constexpr int kRestPerLook = 4;

absl::StatusOr<std::string> DigestOf(const Archive::Source& source, int64_t bytes) {
  constexpr int64_t kPieceBytes = 4 << 20;
  Sha256 sum;
  std::string piece;
  for (int64_t offset = 0; offset < bytes; offset += kPieceBytes) {
    piece.resize(std::min(kPieceBytes, bytes - offset));
    ARRAYD_RETURN_IF_ERROR(source(offset, std::as_writable_bytes(std::span(piece))));
    sum.Add(piece);
  }
  return sum.Finish();
}

bool Includes(const std::vector<std::string>& tenants, std::string_view tenant) {
  return std::ranges::any_of(tenants, [&](const std::string& listed) {
    return listed == tenant || listed == model::kEveryTenant;
  });
}

bool MayRead(std::string_view caller, const NamedArray& array) {
  return caller == array.owner || Includes(array.sharing.readers, caller) ||
         Includes(array.sharing.writers, caller);
}

NamedArray AsSeenBy(std::string_view caller, NamedArray array) {
  if (caller == array.owner) return array;
  array.writable = array.writable && Includes(array.sharing.writers, caller);
  array.sharing = {};
  return array;
}

// At least what it takes on the wire.
size_t ListedBytes(const NamedArray& array) {
  constexpr size_t kFixedBytes = 64;
  constexpr size_t kAxisBytes = 20;
  constexpr size_t kFramingBytes = 4;
  size_t bytes =
      kFixedBytes + array.name.size() + array.owner.size() + kAxisBytes * array.layout.rank();
  for (const auto* tenants : {&array.sharing.readers, &array.sharing.writers}) {
    for (const std::string& tenant : *tenants) bytes += kFramingBytes + tenant.size();
  }
  return bytes;
}

int64_t BytesInMemory(const model::Sharing& sharing) {
  constexpr int64_t kBytesOfAString = 64;
  int64_t bytes = 0;
  for (const auto* list : {&sharing.readers, &sharing.writers}) {
    for (const std::string& tenant : *list) bytes += std::ssize(tenant) + kBytesOfAString;
  }
  return bytes;
}

int64_t PersistedBytes(const NamedArray& array) {
  return array.persisted ? array.layout.bytes() : 0;
}

// The same for a name that the caller may not know of.
absl::Status Missing(std::string_view owner, std::string_view name) {
  return model::Error(model::ErrorKind::kName,
                      fmt::format("tenant {} has no array named {} that the caller may use",
                                  model::Quote(owner), model::Quote(name)));
}

// A client's views lie over the buffer as it was. So a file can stand for that only if it has the
// same bytes in the same order, and if every write was counted.
uint64_t GenerationFor(const Catalog::Named& named, const Catalog::Snapshot& snapshot) {
  const model::Layout& layout = named.array.layout;
  const bool is_whole = layout.bytes() == named.array.buffer_bytes &&
                        (IsCContiguous(layout) || IsFortranContiguous(layout));
  if (named.buffer == nullptr || named.buffer->mapped() || !is_whole) return 0;
  model::ArrayIdentity identity = named.buffer->identity();
  identity.writes = snapshot.writes;
  return identity.generation();
}

absl::StatusOr<NamedArray> Describe(const Record& record,
                                    const std::vector<kernels::DeviceInfo>& devices) {
  const model::Order order = record.fortran_order ? model::Order::kFortran : model::Order::kC;
  ARRAYD_ASSIGN_OR_RETURN(model::Layout layout,
                          model::DenseLayout(record.dtype, record.shape, order));
  const auto home = std::ranges::find(devices, record.device, &kernels::DeviceInfo::name);
  return NamedArray{
      .name = record.name,
      .owner = record.owner,
      .layout = std::move(layout),
      .buffer_bytes = record.bytes(),
      .device = home == devices.end() ? 0 : static_cast<uint32_t>(home - devices.begin()),
      .writable = true,
      .persisted = true,
      .sharing = record.sharing};
}

}  // namespace

NamedArray Catalog::Entry::Described() const {
  NamedArray described = array;
  const bool may_differ =
      buffer != nullptr && (buffer->mapped() || buffer->writes() != writes_saved);
  described.unsaved = array.persisted && (may_differ || file_is_damaged);
  return described;
}

bool Catalog::Entry::Has(const model::ArrayIdentity& identity) const {
  if (unloaded) return identity.IsKeptIn(unloaded->generation);
  if (buffer == nullptr) return identity.buffer == 0;
  // Not its present version, which may have gone on from an earlier one than the client has seen.
  const model::ArrayIdentity own = buffer->identity();
  return own.buffer == identity.buffer ||
         (own.loaded_from != 0 && identity.IsKeptIn(own.loaded_from));
}

Catalog::Claim::Claim(Catalog& catalog, const Key& key) : catalog_(catalog), key_(key) {
  std::unique_lock lock(catalog.mutex_);
  catalog.unclaimed_.wait(lock, [&] { return catalog.claimed_.insert(key).second; });
}

Catalog::Claim::~Claim() {
  const std::lock_guard lock(catalog_.mutex_);
  catalog_.claimed_.erase(key_);
  catalog_.unclaimed_.notify_all();
}

absl::Status Catalog::Restore(Archive& archive) {
  archive_ = &archive;
  ARRAYD_ASSIGN_OR_RETURN(std::vector<Stored> found, archive.Scan());
  for (Stored& stored : found) ARRAYD_RETURN_IF_ERROR(PutUnloaded(std::move(stored)));
  if (!found.empty()) spdlog::info("persisted arrays restored: {}", found.size());
  return absl::OkStatus();
}

absl::Status Catalog::CheckCanPersist() const {
  if (archive_ != nullptr) return absl::OkStatus();
  return model::Error(model::ErrorKind::kUnsupported,
                      "cannot persist: the daemon was started without --state-dir");
}

absl::Status Catalog::Publish(
    std::string_view tenant, std::string_view name,
    absl::FunctionRef<absl::StatusOr<Publication>(const NamedArray&)> prepare) {
  const Key key(tenant, name);
  tenant::Tenant& owner = tenants_.Get(key.first);
  const Claim claim(*this, key);
  const std::optional<Entry> previous = Find(key);
  ARRAYD_ASSIGN_OR_RETURN(Publication named, prepare(previous ? previous->array : NamedArray{}));
  std::optional<Snapshot> snapshot = std::move(named.snapshot);
  // The same version is on the disk already, and the new file needs another generation.
  if (snapshot && previous && previous->array.persisted && named.buffer != nullptr &&
      previous->buffer == named.buffer && previous->writes_saved == snapshot->writes &&
      named.buffer->CountWrite() == snapshot->writes + 1) {
    ++snapshot->writes;
  }

  const auto grants = std::make_shared<tenant::Holding>(owner.memory().overhead().grants);
  ARRAYD_RETURN_IF_ERROR(grants->Reach(BytesInMemory(named.array.sharing)));
  const int64_t more_names = previous ? 0 : 1;
  if (more_names > 0) ARRAYD_RETURN_IF_ERROR(owner.names().Take(more_names));
  absl::Cleanup give_names = [&] { owner.names().Give(more_names); };
  const int64_t growth =
      PersistedBytes(named.array) - (previous ? PersistedBytes(previous->array) : 0);
  if (growth > 0) ARRAYD_RETURN_IF_ERROR(owner.persisted().Take(growth));

  absl::Status status = UpdateArchive(named, snapshot, previous && previous->array.persisted);
  if (!status.ok()) {
    owner.persisted().Give(std::max<int64_t>(growth, 0));
    return status;
  }
  std::move(give_names).Cancel();
  owner.persisted().Give(std::max<int64_t>(-growth, 0));
  Entry entry{std::move(named), std::nullopt, snapshot ? snapshot->writes : 0};
  entry.grants = grants;
  Put(key, std::move(entry));
  return absl::OkStatus();
}

absl::Status Catalog::Save(const Key& key,
                           absl::FunctionRef<absl::StatusOr<Snapshot>(const Named&)> snapshot) {
  const auto began = std::chrono::steady_clock::now();
  bool only_looked = false;
  const auto save = [&] {
    const Claim claim(*this, key);
    std::optional<Entry> entry = Find(key);
    if (!entry || !entry->Described().unsaved) return absl::OkStatus();
    const bool has_bytes = entry->buffer != nullptr;
    Snapshot elements{.source = [](int64_t, std::span<std::byte>) { return absl::OkStatus(); }};
    if (has_bytes) {
      ARRAYD_ASSIGN_OR_RETURN(elements, snapshot(*entry));
    }
    std::string digest;
    if (has_bytes && entry->buffer->mapped()) {
      ARRAYD_ASSIGN_OR_RETURN(digest, DigestOf(elements.source, entry->array.layout.bytes()));
      only_looked = digest == entry->digest && !entry->file_is_damaged;
    }
    if (!only_looked) ARRAYD_RETURN_IF_ERROR(UpdateArchive(*entry, elements, true));
    entry->writes_saved = elements.writes;
    entry->digest = std::move(digest);
    entry->file_is_damaged = false;
    Put(key, *std::move(entry));
    return absl::OkStatus();
  };
  absl::Status status = save();
  if (!status.ok()) due_.Add(key, kRestAfterFailure);
  const auto took = std::chrono::steady_clock::now() - began;
  due_.Done(key, !status.ok() ? kRestAfterFailure : only_looked ? kRestPerLook * took : kSaveDelay);
  return status;
}

absl::StatusOr<Catalog::Named> Catalog::Attach(std::string_view caller,
                                               const model::action::Attach& attach, Loader load) {
  const Key key(attach.owner.empty() ? caller : std::string_view(attach.owner), attach.name);
  if (!attach.identity.empty()) return AttachAgain(caller, key, attach, load);
  ARRAYD_ASSIGN_OR_RETURN(Entry entry, FindFor(caller, key));
  ARRAYD_RETURN_IF_ERROR(CheckRoomToAttach(caller, entry.array));
  if (entry.unloaded) {
    const Claim claim(*this, key);
    ARRAYD_ASSIGN_OR_RETURN(entry, FindFor(caller, key));
    ARRAYD_RETURN_IF_ERROR(Load(key, entry, load));
  }
  Named named{AsSeenBy(caller, entry.Described()), entry.buffer};
  if (attach.read_only) named.array.writable = false;
  return named;
}

absl::StatusOr<Catalog::Named> Catalog::AttachAgain(std::string_view caller, const Key& key,
                                                    const model::action::Attach& attach,
                                                    Loader load) {
  const std::optional<model::ArrayIdentity> identity = model::ParseIdentity(attach.identity);
  if (!identity) return model::Error(model::ErrorKind::kValue, "the identity is malformed");
  const auto holding = holders_.Find(identity->buffer, caller, !attach.read_only);
  if (BufferPtr buffer = holding ? holding->buffer.lock() : nullptr) {
    ARRAYD_ASSIGN_OR_RETURN(model::Layout bytes,
                            model::DenseLayout(model::DType::kUInt8, {holding->bytes}));
    return Named{{.name = key.second,
                  .owner = key.first,
                  .layout = std::move(bytes),
                  .buffer_bytes = holding->bytes,
                  .device = holding->device,
                  .writable = !attach.read_only},
                 std::move(buffer)};
  }

  ARRAYD_ASSIGN_OR_RETURN(Entry entry, FindFor(caller, key));
  ARRAYD_RETURN_IF_ERROR(CheckRoomToAttach(caller, entry.array));
  if (entry.unloaded && entry.Has(*identity)) {
    const Claim claim(*this, key);
    ARRAYD_ASSIGN_OR_RETURN(entry, FindFor(caller, key));
    ARRAYD_RETURN_IF_ERROR(Load(key, entry, load));
  }
  const auto refusal = [&](model::ErrorKind kind, std::string_view cause) {
    return model::Error(kind, fmt::format("the array {} of tenant {} {}", model::Quote(key.second),
                                          model::Quote(key.first), cause));
  };
  if (!entry.Has(*identity)) {
    return refusal(model::ErrorKind::kName,
                   "is not that very version, or cannot be shown to be: it was replaced, has gone "
                   "back to an earlier version, was saved while mapped or not contiguous, or was "
                   "written between two restarts of the daemon while this client did not use it");
  }
  Named named{AsSeenBy(caller, entry.Described()), entry.buffer};
  if (!attach.read_only && !named.array.writable)
    return refusal(model::ErrorKind::kPermission, "may no longer be written by the caller");
  named.array.writable = !attach.read_only;
  return named;
}

// Whatever a tenant attaches may become its own to pay for, and that cannot be refused.
absl::Status Catalog::CheckRoomToAttach(std::string_view caller, const NamedArray& array) {
  if (caller == array.owner || array.buffer_bytes == 0) return absl::OkStatus();
  const tenant::Memory& payer = tenants_.Get(caller).memory();
  absl::Status status = payer.CheckMayAttach(static_cast<int>(array.device));
  if (status.ok()) return status;
  // Old versions alone are no reason: a read frees what it can of those, and fails otherwise.
  const bool has_inherited = std::ranges::any_of(holders_.HeldBy(caller), [&](const auto& buffer) {
    return &buffer->payer() == &payer && &buffer->owner() != &payer;
  });
  return has_inherited ? status : absl::OkStatus();
}

void Catalog::NoteHeld(std::string_view tenant, const Named& named,
                       std::weak_ptr<const void> holder) {
  named.buffer->AddKeeper(tenants_.Get(tenant).memory(), holder);
  holders_.Add(named.buffer->identity().buffer,
               {std::string(tenant), named.array.writable, named.array.buffer_bytes,
                named.array.device, named.buffer, std::move(holder)});
}

absl::Status Catalog::Remove(std::string_view owner, std::string_view name) {
  const Key key(owner, name);
  const Claim claim(*this, key);
  ARRAYD_ASSIGN_OR_RETURN(const Entry entry, FindFor(owner, key));
  if (entry.array.persisted) ARRAYD_RETURN_IF_ERROR(archive_->Remove(owner, name));
  Erase(key);
  return absl::OkStatus();
}

absl::StatusOr<Archive::Files> Catalog::OpenFiles(const Key& key) {
  const Claim claim(*this, key);
  const std::optional<Entry> entry = Find(key);
  if (!entry || !entry->array.persisted) return Missing(key.first, key.second);
  return archive_->Open(key.first, key.second);
}

absl::Status Catalog::Mend(const Key& key) {
  const Claim claim(*this, key);
  std::optional<Entry> entry = Find(key);
  if (!entry || !entry->array.persisted) return Missing(key.first, key.second);
  if (entry->unloaded) {
    absl::Status status = archive_->Read(
        *entry->unloaded, [](int64_t, std::span<const std::byte>) { return absl::OkStatus(); });
    if (absl::IsDataLoss(status)) Erase(key);
    return status;
  }
  // The new file needs another generation, or it would be discarded as the old one.
  if (entry->buffer != nullptr) entry->buffer->CountWrite();
  entry->file_is_damaged = true;
  Put(key, *std::move(entry));
  return absl::OkStatus();
}

absl::Status Catalog::Import(const Stored& stored, bool replace, const Archive::Source& source,
                             absl::FunctionRef<absl::Status()> verify) {
  // Without the claim, so that a slow sender holds up nobody.
  ARRAYD_ASSIGN_OR_RETURN(Archive::DraftPtr draft,
                          archive_->Write(stored.record, source, stored.generation));
  ARRAYD_RETURN_IF_ERROR(verify());
  const Key key(stored.record.owner, stored.record.name);
  const Claim claim(*this, key);
  if (!replace && Has(key)) {
    return model::Error(model::ErrorKind::kStorage, "its name has been published meanwhile");
  }
  ARRAYD_ASSIGN_OR_RETURN(Stored committed, archive_->Commit(std::move(draft)));
  return PutUnloaded(std::move(committed));
}

std::vector<NamedArray> Catalog::List(std::string_view caller,
                                      const model::action::ListNames& list) const {
  std::vector<NamedArray> page;
  size_t bytes = 0;
  const std::lock_guard lock(mutex_);
  auto next = entries_.upper_bound({list.after_owner, list.after_name});
  for (; next != entries_.end() && bytes < kPageBytes; ++next) {
    if (!MayRead(caller, next->second.array)) continue;
    bytes += ListedBytes(page.emplace_back(AsSeenBy(caller, next->second.Described())));
  }
  return page;
}

std::vector<NamedArray> Catalog::All() const {
  std::vector<NamedArray> all;
  const std::lock_guard lock(mutex_);
  all.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) all.push_back(entry.Described());
  return all;
}

std::optional<Catalog::Entry> Catalog::Find(const Key& key) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end()) return std::nullopt;
  return found->second;
}

absl::StatusOr<Catalog::Entry> Catalog::FindFor(std::string_view caller, const Key& key) const {
  std::optional<Entry> entry = Find(key);
  if (!entry || !MayRead(caller, entry->array)) return Missing(key.first, key.second);
  return *std::move(entry);
}

absl::Status Catalog::UpdateArchive(const Named& named, const std::optional<Snapshot>& snapshot,
                                    bool was_persisted) {
  const NamedArray& array = named.array;
  if (!snapshot)
    return was_persisted ? archive_->Remove(array.owner, array.name) : absl::OkStatus();
  ARRAYD_RETURN_IF_ERROR(CheckCanPersist());
  Record record{.owner = array.owner,
                .name = array.name,
                .sharing = array.sharing,
                .device = places_.Describe()[array.device].name,
                .dtype = array.layout.dtype,
                .shape = array.layout.shape,
                .fortran_order = snapshot->fortran_order};
  ARRAYD_ASSIGN_OR_RETURN(
      Archive::DraftPtr draft,
      archive_->Write(std::move(record), snapshot->source, GenerationFor(named, *snapshot)));
  return archive_->Commit(std::move(draft)).status();
}

absl::Status Catalog::Load(const Key& key, Entry& entry, Loader load) {
  if (!entry.unloaded) return absl::OkStatus();
  const Stored stored = *std::exchange(entry.unloaded, std::nullopt);
  absl::StatusOr<BufferPtr> buffer =
      load(tenants_.Get(key.first), entry.array,
           [&](const Archive::Sink& sink) { return archive_->Read(stored, sink); });
  // The archive has set it aside.
  if (absl::IsDataLoss(buffer.status())) Erase(key);
  ARRAYD_ASSIGN_OR_RETURN(entry.buffer, std::move(buffer));
  entry.buffer->NoteLoadedFrom(stored.generation);
  Put(key, entry);
  return absl::OkStatus();
}

absl::Status Catalog::PutUnloaded(Stored stored) {
  Entry entry;
  ARRAYD_ASSIGN_OR_RETURN(entry.array, Describe(stored.record, places_.Describe()));
  const Key key(entry.array.owner, entry.array.name);
  const std::optional<Entry> previous = Find(key);
  tenant::Tenant& owner = tenants_.Get(key.first);
  owner.names().Force(previous ? 0 : 1);
  entry.grants = std::make_shared<tenant::Holding>(owner.memory().overhead().grants);
  entry.grants->Force(BytesInMemory(entry.array.sharing));
  owner.persisted().Force(PersistedBytes(entry.array) -
                          (previous ? PersistedBytes(previous->array) : 0));
  if (entry.array.buffer_bytes > 0) entry.unloaded = std::move(stored);
  Put(key, std::move(entry));
  return absl::OkStatus();
}

// What the name had is left in `entry`, so that its memory is not freed under the lock.
void Catalog::Put(const Key& key, Entry entry) {
  if (entry.buffer != nullptr && entry.parting.use_count() == 0) {
    entry.parting = entry.buffer->Parting();
    entry.buffer->AddKeeper(entry.buffer->owner(), entry.parting);
  }
  if (entry.array.persisted && entry.buffer != nullptr && entry.watch == nullptr) {
    entry.watch = entry.buffer->Watch([this, key] { due_.Add(key, kSaveDelay); });
  }
  if (entry.Described().unsaved) due_.Add(key, kSaveDelay);
  const std::lock_guard lock(mutex_);
  std::swap(entries_[key], entry);
}

void Catalog::Erase(const Key& key) {
  std::unique_lock lock(mutex_);
  const auto erased = entries_.extract(key);
  lock.unlock();
  tenant::Tenant& owner = tenants_.Get(key.first);
  owner.names().Give(1);
  owner.persisted().Give(PersistedBytes(erased.mapped().array));
}

}  // namespace arrayd::store
