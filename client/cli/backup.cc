// `backup` and `restore`. A backup is a state folder.
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "arrayd/error.h"
#include "arrayd/v1/backup.pb.h"
#include "client/cli/caller.h"
#include "client/cli/daemon.h"
#include "client/cli/json.h"
#include "client/cli/progress.h"
#include "client/cli/terminal.h"
#include "client/cli/text.h"
#include "client/src/array/files.h"
#include "client/src/transport/errors.h"
#include "proto/model/protocol.h"
#include "proto/model/quote.h"
#include "proto/model/text_file.h"

namespace arrayd::cli {
namespace {

namespace fs = std::filesystem;

// Written last, so a folder that has it is a whole backup.
constexpr const char* kVersionFile = "version";
constexpr const char* kArraysFolder = "arrays";

std::span<const std::byte> Bytes(const std::string& text) { return std::as_bytes(std::span(text)); }

std::string Describe(const std::string& owner, const std::string& name) {
  return fmt::format("the array {} of {}", model::Quote(name), model::Quote(owner));
}

// The daemon's word must not lead out of the folder.
fs::path FileIn(const fs::path& folder, const std::string& file) {
  if (file.empty() || file.starts_with('.') || file.find('/') != std::string::npos) {
    throw std::runtime_error("the daemon named the file " + model::Quote(file));
  }
  return folder / file;
}

void Write(const fs::path& path, const std::string& contents) {
  client::AtomicFile file("backup", path);
  file.Write(Bytes(contents));
  file.Commit();
}

v1::BackupPiece NextPiece(Caller::Stream& stream) {
  v1::BackupPiece piece;
  if (!stream.Receive(piece)) throw std::runtime_error("the daemon's answer ends early");
  return piece;
}

// Gives the daemon's problem with the array, if it has one.
std::string SaveArray(Caller::Stream& stream, const v1::BackupPiece::Array& array,
                      const fs::path& folder) {
  ProgressBar bar(array.name());
  std::optional<client::AtomicFile> npy;
  int64_t done = 0;
  v1::BackupPiece piece = NextPiece(stream);
  for (; !piece.has_end(); piece = NextPiece(stream)) {
    if (!npy) npy.emplace("backup", FileIn(folder, array.npy_file()));
    npy->Write(Bytes(piece.data()));
    bar.Update(done += std::ssize(piece.data()), array.npy_bytes());
  }
  if (npy && piece.end().problem().empty()) {
    npy->Commit();
    Write(FileIn(folder, array.record_file()), array.record());
  }
  return piece.end().problem();
}

void RestoreArray(Caller& caller, v1::RestorePiece piece, const fs::path& folder,
                  BackupReport& report) {
  Caller::Stream stream(caller, "/arrayd.v1.BackupService/Restore");
  stream.Send(piece);
  v1::RestoreAnswer answer;
  if (!stream.Receive(answer)) throw std::runtime_error("the daemon did not answer");
  const bool is_wanted = !answer.npy_file().empty();
  if (is_wanted) {
    client::InputFile npy("restore", FileIn(folder, answer.npy_file()));
    ProgressBar bar(answer.name());
    std::string& data = *piece.mutable_data();
    int64_t done = 0;
    for (bool is_last = false; !is_last;) {
      data.resize(model::kChunkBytes);
      data.resize(npy.Read(std::as_writable_bytes(std::span(data))));
      is_last = std::ssize(data) < model::kChunkBytes;
      stream.Send(piece, is_last);
      bar.Update(done += std::ssize(data), npy.size().value_or(done));
    }
  }
  stream.Finish();
  (is_wanted ? report.copied : report.kept).push_back({answer.owner(), answer.name()});
}

int Conclude(const Arguments& arguments, const char* verb, const BackupReport& report) {
  if (arguments.json) {
    json::PrintBackup(report);
  } else {
    Print(fmt::format("Arrays {}: {}\n", verb, report.copied.size()));
    for (const auto& [owner, name] : report.kept) {
      Print(Plain(fmt::format("Kept {}, which exists; --replace replaces it",
                              Describe(owner, name))) +
            '\n');
    }
  }
  for (const std::string& problem : report.problems) Complain(std::runtime_error(problem));
  return report.problems.empty() ? kSuccess : kFailure;
}

}  // namespace

int BackUp(const Arguments& arguments) {
  const fs::path folder = arguments.file;
  if (fs::exists(folder) && !(fs::is_directory(folder) && fs::is_empty(folder))) {
    throw std::runtime_error(arguments.file + " exists; name a new or an empty folder");
  }
  DeferInterrupts();
  Daemon daemon(arguments);
  Caller::Stream stream(daemon.caller(), "/arrayd.v1.BackupService/Backup");
  stream.Send(v1::BackupRequest(), /*last=*/true);
  const int format = NextPiece(stream).format();

  umask(S_IRWXG | S_IRWXO);
  const fs::path arrays = folder / kArraysFolder;
  const bool is_new = fs::create_directories(folder);
  fs::create_directory(arrays);
  absl::Cleanup remove = [&] {
    std::error_code ignored;
    fs::remove_all(is_new ? folder : arrays, ignored);
  };
  BackupReport report;
  for (v1::BackupPiece piece; stream.Receive(piece);) {
    const v1::BackupPiece::Array& array = piece.array();
    if (const std::string problem = SaveArray(stream, array, arrays); problem.empty()) {
      report.copied.push_back({array.owner(), array.name()});
    } else {
      report.problems.push_back(
          fmt::format("{} is left out: {}", Describe(array.owner(), array.name()), problem));
    }
  }
  Write(folder / kVersionFile, fmt::format("{}\n", format));
  std::move(remove).Cancel();
  return Conclude(arguments, "backed up", report);
}

int Restore(const Arguments& arguments) {
  const fs::path folder = arguments.file;
  const fs::path version = folder / kVersionFile;
  const std::string no_backup = arguments.file + " is not a whole backup: its file `version`";
  int format = 0;
  if (!absl::SimpleAtoi(client::Check(no_backup, model::ReadTextFile(version.string())), &format)) {
    throw std::runtime_error(no_backup + " holds no number");
  }
  std::set<fs::path> records;
  for (const fs::path& file : fs::directory_iterator(folder / kArraysFolder)) {
    // The .npy file of a lost record must not go unnoticed.
    if (file.extension() == ".record" || file.extension() == ".npy") {
      records.insert(file.parent_path() / file.stem().replace_extension(".record"));
    }
  }

  Daemon daemon(arguments);
  BackupReport report;
  for (const fs::path& record : records) {
    const auto note = [&](const std::exception& error) {
      report.problems.push_back(fmt::format("{}: {}", record.string(), error.what()));
    };
    v1::RestorePiece piece;
    v1::RestorePiece::Array& array = *piece.mutable_array();
    array.set_format(format);
    array.set_replace(arguments.replace);
    try {
      std::string& text = *array.mutable_record();
      text.resize(model::kChunkBytes);
      text.resize(
          client::InputFile("restore", record).Read(std::as_writable_bytes(std::span(text))));
      RestoreArray(daemon.caller(), std::move(piece), record.parent_path(), report);
    } catch (const fs::filesystem_error& error) {
      note(error);
    } catch (const Error& error) {
      note(error);
      if (error.kind() != ErrorKind::storage) break;
    }
  }
  return Conclude(arguments, "restored", report);
}

}  // namespace arrayd::cli
