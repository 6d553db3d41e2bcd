#include "client/python/profile.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "client/python/frames.h"
#include "client/src/profile/recording.h"
#include "client/src/profile/views.h"

namespace arrayd::python {
namespace {

namespace nb = nanobind;
using client::Recording;

double Seconds(std::chrono::nanoseconds time) {
  return std::chrono::duration<double>(time).count();
}

// In the order of the fields of the package's ProfileLine and ProfileWork.
nb::list Lines(const Recording& recording, nb::handle work_type) {
  nb::list lines;
  for (const ProfileLine& line : recording.findings().lines) {
    nb::list work;
    for (const ProfileWork& each : line.work) {
      work.append(work_type(each.device, each.operations, each.fused_lines, each.ending, each.count,
                            Seconds(each.device_time), each.bytes));
    }
    lines.append(nb::make_tuple(
        line.file, line.line, line.function, line.source, line.kernels, line.small_steps,
        Seconds(line.device_time), Seconds(line.run_time), line.bytes, line.bandwidth,
        line.compiles, Seconds(line.compile_time), line.uploads, line.uploaded_bytes,
        line.downloads, line.downloaded_bytes, line.copies, line.copied_bytes, line.cached_reads,
        line.waits, Seconds(line.wait_time), line.pending, work));
  }
  return lines;
}

}  // namespace

void BindProfile(nb::module_& module) {
  nb::class_<Recording>(module, "Recording")
      .def("__init__",
           [](Recording* self, const Session& session, nb::tuple skipped) {
             new (self) Recording(session, LocateByFrames(std::move(skipped)));
           })
      .def("stop", &Recording::Stop)
      .def("halt", &Recording::Halt)
      .def("has_halted", &Recording::has_halted)
      .def("table", &Recording::Table)
      .def("advice", &Recording::Advice)
      .def("lines", Lines)
      .def("duration", [](const Recording& self) { return Seconds(self.findings().duration); })
      .def("device_time",
           [](const Recording& self) { return Seconds(self.findings().Total().device_time); })
      .def("timeline", [](const Recording& self) { return Picture(self.findings()); })
      .def("html", [](const Recording& self) { return Html(self.findings()); })
      .def("save", [](const Recording& self, const nb::bytes& path) {
        self.Save(std::string(path.c_str(), path.size()));
      });
}

}  // namespace arrayd::python
