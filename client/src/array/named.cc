// Publishing, attaching and listing named arrays.
#include "arrayd/named.h"

#include <utility>

#include "client/src/array/access.h"
#include "client/src/array/arguments.h"
#include "client/src/array/named.h"
#include "client/src/array/pending.h"
#include "client/src/transport/connection.h"
#include "client/src/transport/errors.h"
#include "proto/model/naming.h"

namespace arrayd {
namespace {

namespace action = model::action;
using client::Access;
using client::ArrayState;
using client::Check;
using client::Connection;

const std::string& DeviceName(std::string_view caller, const Connection& connection,
                              const model::NamedArray& named) {
  const auto& devices = connection.welcome().devices;
  if (named.device >= devices.size()) {
    client::Throw(caller, model::ErrorKind::kInternal, "the daemon named a device that it lacks");
  }
  return devices[named.device].name;
}

}  // namespace

NamedArray client::ToPublic(const model::NamedArray& named, const std::string& device) {
  return {.name = named.name,
          .owner = named.owner,
          .dtype = static_cast<DType>(named.layout.dtype),
          .shape = client::ToShape(named.layout.shape),
          .nbytes = named.layout.bytes(),
          .device = device,
          .writable = named.writable,
          .persisted = named.persisted,
          .readers = named.sharing.readers,
          .writers = named.sharing.writers,
          .unsaved = named.unsaved};
}

action::Publish client::PublishAction(std::string_view caller, std::string_view name,
                                      const PublishOptions& options) {
  action::Publish publish{.name = std::string(name),
                          .persist = options.persist,
                          .sharing = {options.readers, options.writers},
                          .sets_readers = !options.readers.is_unchanged(),
                          .sets_writers = !options.writers.is_unchanged()};
  Check(caller, model::CheckNames(publish));
  return publish;
}

void Array::publish(std::string_view name, const PublishOptions& options) const {
  constexpr std::string_view kCaller = "publish";
  const action::Publish publish = client::PublishAction(kCaller, name, options);
  const ArrayState& state = *Access::State(kCaller, *this);
  // No attacher may change a snapshot.
  if (state.snapshot) return client::AsWritable(copy()).publish(name, options);
  if (state.write_denied && !options.writers.empty()) {
    client::Throw(kCaller, model::CannotGrantWriting());
  }
  model::Operation operation{
      .action = publish, .operands = {state.operand()}, .stream = CurrentStream(*state.connection)};
  state.root().shared = true;
  NoteChange(state.root());
  state.connection->Publish(operation, state.buffer(), state.root().layout, state.write_denied);
}

Array::Part Session::attach(std::string_view name, const AttachOptions& options) const {
  constexpr std::string_view kCaller = "attach";
  const action::Attach attach{std::string(name), options.owner, options.read_only};
  Check(kCaller, model::CheckNames(attach));
  const auto& connection = Access::State(kCaller, *this);
  model::Operation operation{.action = attach, .stream = CurrentStream(*connection)};
  auto buffer = std::make_shared<ArrayState>(connection, model::Layout());
  const model::Completion answer = connection->Attach(operation, buffer->handle);

  const model::NamedArray& named = answer.named.front();
  DeviceName(kCaller, *connection, named);
  buffer->layout = Check(kCaller, model::DenseLayout(model::DType::kUInt8, {named.buffer_bytes}));
  buffer->shared = true;
  buffer->device = named.device;
  buffer->read_only = buffer->write_denied = !named.writable;
  buffer->first_handle = answer.address;
  return client::ViewOf(Access::Wrap<Array>(std::move(buffer)), named.layout);
}

void Session::unpublish(std::string_view name) const {
  const action::Unpublish unpublish{std::string(name)};
  Check("unpublish", model::CheckNames(unpublish));
  model::Operation operation{.action = unpublish};
  Access::State("unpublish", *this)->Ask(operation);
}

std::vector<NamedArray> Session::published() const {
  constexpr std::string_view kCaller = "published";
  Connection& connection = *Access::State(kCaller, *this);
  std::vector<NamedArray> all;
  while (true) {
    model::Operation operation{.action = action::ListNames{}};
    if (!all.empty()) operation.action = action::ListNames{all.back().owner, all.back().name};
    const client::ReplyPtr page = connection.Ask(operation);
    if (page->completion.named.empty()) return all;
    for (const model::NamedArray& named : page->completion.named) {
      all.push_back(client::ToPublic(named, DeviceName(kCaller, connection, named)));
    }
  }
}

}  // namespace arrayd
