#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "proto/model/operation.h"
#include "server/memory/named_buffer.h"
#include "server/store/archive.h"
#include "server/store/due_list.h"
#include "server/store/holders.h"
#include "server/tenant/tenant.h"

namespace arrayd::store {

// The named arrays of all tenants: who may attach each, and what it costs its owner in names and in
// persisted bytes. Thread-safe; a slow disk holds up only the calls that change or load that name.
class Catalog {
 public:
  using BufferPtr = std::shared_ptr<memory::NamedBuffer>;
  using Key = std::pair<std::string, std::string>;  // The owner and the name.

  // From a write to the start of its saving, and between two savings of one array.
  static constexpr std::chrono::seconds kSaveDelay{1};

  struct Named {
    model::NamedArray array;
    BufferPtr buffer;  // Null if it has no bytes.
  };

  // The dense elements of an array at one moment.
  struct Snapshot {
    bool fortran_order = false;
    int64_t writes = 0;  // It has at least so many of its buffer's.
    Archive::Source source;
  };

  struct Publication : Named {
    std::optional<Snapshot> snapshot;  // If it is to be persisted.
  };

  // Makes the buffer of a persisted array, at the cost of its owner, out of what `read` delivers.
  using Reader = absl::FunctionRef<absl::Status(const Archive::Sink&)>;
  using Loader = absl::FunctionRef<absl::StatusOr<BufferPtr>(
      tenant::Tenant& owner, const model::NamedArray& array, Reader read)>;

  Catalog(tenant::Tenants& tenants, const memory::Places& places)
      : tenants_(tenants), places_(places) {}

  // Comes before any other call, if at all. Checks and lists what `archive` holds, but takes no
  // memory: each array is loaded when it is first attached.
  absl::Status Restore(Archive& archive);

  absl::Status CheckCanPersist() const;

  // `prepare` is told what the name has, if anything. After an error, the name is as it was.
  absl::Status Publish(
      std::string_view owner, std::string_view name,
      absl::FunctionRef<absl::StatusOr<Publication>(const model::NamedArray&)> prepare);

  // Waits for a persisted array whose writes are due to be saved, which the caller then must.
  std::optional<Key> AwaitUnsaved(const std::stop_token& stop) { return due_.Take(stop); }
  // After an error, the array is due again later.
  absl::Status Save(const Key& key,
                    absl::FunctionRef<absl::StatusOr<Snapshot>(const Named&)> snapshot);
  // The array is described as `caller` may see it. With an identity, it is that array or an error,
  // and only its buffer is described for certain.
  absl::StatusOr<Named> Attach(std::string_view caller, const model::action::Attach& attach,
                               Loader load);
  // A session of `tenant` has the array for as long as `holder` lives, which owns a Parting of its
  // buffer.
  void NoteHeld(std::string_view tenant, const Named& named, std::weak_ptr<const void> holder);
  absl::Status Remove(std::string_view owner, std::string_view name);

  // For backups. These need CheckCanPersist to have passed.

  // A persisted array as it was last saved. The kind is kName if there is none.
  absl::StatusOr<Archive::Files> OpenFiles(const Key& key);
  // For an array whose files proved damaged or missing. If it is in memory, the next Save writes it
  // anew. Otherwise its file is checked, and DATA_LOSS means that the array has been set aside.
  absl::Status Mend(const Key& key);
  // Persists the elements from `source`, whatever the quotas say, if `verify` then passes.
  absl::Status Import(const Stored& stored, bool replace, const Archive::Source& source,
                      absl::FunctionRef<absl::Status()> verify);
  bool Has(const Key& key) const { return Find(key).has_value(); }

  // One page of what `caller` may attach.
  std::vector<model::NamedArray> List(std::string_view caller,
                                      const model::action::ListNames& list) const;
  // By owner and then by name, as their owners see them.
  std::vector<model::NamedArray> All() const;

 private:
  struct Entry : Named {
    std::optional<Stored> unloaded;
    int64_t writes_saved = 0;
    std::string digest;  // Of a mapped buffer's elements, as they were last saved.
    bool file_is_damaged = false;
    std::shared_ptr<void> watch;
    std::shared_ptr<void> parting;            // The name keeps the buffer at its owner's cost.
    std::shared_ptr<tenant::Holding> grants;  // What its lists of readers and writers cost.

    model::NamedArray Described() const;
    bool Has(const model::ArrayIdentity& identity) const;
  };

  // The sole right to change one name, on the disk and here.
  class Claim {
   public:
    Claim(Catalog& catalog, const Key& key);
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

   private:
    Catalog& catalog_;
    const Key& key_;
  };

  std::optional<Entry> Find(const Key& key) const;
  absl::StatusOr<Entry> FindFor(std::string_view caller, const Key& key) const;
  absl::StatusOr<Named> AttachAgain(std::string_view caller, const Key& key,
                                    const model::action::Attach& attach, Loader load);
  absl::Status CheckRoomToAttach(std::string_view caller, const model::NamedArray& array);
  // These need the claim.
  absl::Status UpdateArchive(const Named& named, const std::optional<Snapshot>& snapshot,
                             bool was_persisted);
  absl::Status Load(const Key& key, Entry& entry, Loader load);
  absl::Status PutUnloaded(Stored stored);
  void Put(const Key& key, Entry entry);
  void Erase(const Key& key);

  tenant::Tenants& tenants_;
  const memory::Places& places_;
  Archive* archive_ = nullptr;

  DueList<Key> due_;
  Holders holders_;
  mutable std::mutex mutex_;
  std::map<Key, Entry> entries_;
  std::set<Key> claimed_;
  std::condition_variable unclaimed_;
};

}  // namespace arrayd::store
