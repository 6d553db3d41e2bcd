// `ls`, `put`, `get` and `rm`.
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <stdexcept>

#include "client/cli/daemon.h"
#include "client/cli/json.h"
#include "client/cli/progress.h"
#include "client/cli/table.h"
#include "client/cli/text.h"
#include "client/src/array/files.h"
#include "client/src/array/named.h"
#include "client/src/array/npy.h"
#include "proto/model/size.h"

namespace arrayd::cli {
namespace {

std::string Notes(const NamedArray& array) {
  std::string notes;
  const auto add = [&notes](const char* note) {
    notes += (notes.empty() ? "" : ",") + std::string(note);
  };
  if (array.persisted) add("persisted");
  if (array.unsaved) add("unsaved");
  if (!array.readers.empty() || !array.writers.empty()) add("shared");
  if (!array.writable) add("read-only");
  return notes;
}

std::string FormatShape(const Shape& shape) {
  std::string text;
  for (const int64_t extent : shape) text += fmt::format("{}{}", text.empty() ? "" : "x", extent);
  return text.empty() ? "scalar" : text;
}

void Report(const Arguments& arguments, const Session& session, const Array& array) {
  if (!arguments.json) return;
  json::PrintTransfer({.name = arguments.name,
                       .owner = arguments.owner.empty() ? session.tenant() : arguments.owner,
                       .dtype = array.dtype(),
                       .shape = array.shape(),
                       .nbytes = array.nbytes()},
                      arguments.file);
}

void Download(const Arguments& arguments, const Array& array, client::ByteSink write) {
  ProgressBar bar(arguments.name);
  client::WriteNpy(array, write, [&bar](int64_t done, int64_t total) {
    CheckInterrupt();
    bar.Update(done, total);
  });
}

}  // namespace

int ListArrays(const Arguments& arguments) {
  Daemon daemon(arguments);
  std::vector<NamedArray> arrays =
      arguments.all ? daemon.AllArrays() : daemon.session().published();
  const int64_t device_bytes = arguments.all ? daemon.Status().devices.front().bytes_limit
                                             : daemon.session().device().memory_bytes();
  const int64_t least = *model::ParseSize(arguments.min_size, device_bytes);
  std::erase_if(arrays, [least](const NamedArray& array) { return array.nbytes < least; });
  if (arguments.json) {
    json::PrintArrays(arrays);
    return kSuccess;
  }
  Table table({{"NAME", Table::kName},
               {"OWNER", Table::kName},
               {"DTYPE", Table::kWord},
               {"SHAPE", Table::kName},
               {"SIZE", Table::kNumber},
               {"DEVICE", Table::kName},
               {"NOTES", Table::kWord}});
  for (const NamedArray& array : arrays) {
    table.Add({array.name, array.owner, std::string(dtype_name(array.dtype)),
               FormatShape(array.shape), FormatBytes(array.nbytes), array.device, Notes(array)});
  }
  Print(table.Lines());
  return kSuccess;
}

int PutArray(const Arguments& arguments) {
  const PublishOptions& options = arguments.publish;
  // Before a long upload, not after.
  client::PublishAction("put", arguments.name, options);
  const bool from_input = arguments.file == "-";
  if (from_input && isatty(STDIN_FILENO) != 0) {
    throw std::runtime_error("a .npy file cannot be typed: name a file, or pipe one in");
  }
  // A put that is killed must free its memory at once, and not after the grace period.
  Arguments unresumable = arguments;
  unresumable.connection.reconnect = false;
  Daemon daemon(unresumable);
  Session session = daemon.session();
  if (!arguments.device.empty()) session = session.device(arguments.device).session();

  Array array;
  {
    ProgressBar bar(arguments.name);
    array = client::ReadNpy("put", session, from_input ? "/dev/stdin" : arguments.file,
                            [&bar](int64_t done, int64_t total) { bar.Update(done, total); });
  }
  array.publish(arguments.name, options);
  Report(arguments, session, array);
  return kSuccess;
}

int GetArray(const Arguments& arguments) {
  const bool to_output = arguments.file == "-";
  if (to_output && isatty(STDOUT_FILENO) != 0) {
    throw std::runtime_error("a .npy file is not for a terminal: name a file, or pipe it on");
  }
  Daemon daemon(arguments);
  const Array array =
      daemon.session().attach(arguments.name, {.owner = arguments.owner, .read_only = true});
  if (to_output) {
    Download(arguments, array, [](std::span<const std::byte> bytes) {
      Print(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
    });
    return kSuccess;
  }
  // A pipe has no temporary file to remove, and may block for ever.
  if (!std::filesystem::is_other(arguments.file)) DeferInterrupts();
  client::AtomicFile file("get", arguments.file);
  Download(arguments, array, [&file](std::span<const std::byte> bytes) { file.Write(bytes); });
  file.Commit();
  CheckInterrupt();
  Report(arguments, daemon.session(), array);
  return kSuccess;
}

int RemoveArrays(const Arguments& arguments) {
  Daemon daemon(arguments);
  std::vector<std::string> removed;
  for (const std::string& name : arguments.names) {
    try {
      if (arguments.owner.empty()) {
        daemon.session().unpublish(name);
      } else {
        daemon.Remove(arguments.owner, name);
      }
      removed.push_back(name);
    } catch (const Error& error) {
      Complain(error);
      if (error.code() != StatusCode::not_found) break;
    }
  }
  if (arguments.json) json::PrintRemoved(removed);
  return removed.size() == arguments.names.size() ? kSuccess : kFailure;
}

}  // namespace arrayd::cli
