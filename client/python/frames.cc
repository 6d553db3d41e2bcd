#include "client/python/frames.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#if PY_VERSION_HEX < 0x030C0000
#include <internal/pycore_frame.h>
#endif

namespace arrayd::python {
namespace {

namespace nb = nanobind;

// Calls `visit(code, offset)` for this thread's frames, from the innermost on, until it gives a
// site.
#if PY_VERSION_HEX < 0x030C0000
// Python 3.11's public way makes frame objects, and may collect garbage while it does. Finalizers
// would then run under the connection's lock.
uint32_t VisitFrames(auto visit) {
  const PyThreadState* thread = PyGILState_GetThisThreadState();
  if (thread == nullptr) return 0;
  for (const auto* frame = thread->cframe->current_frame; frame != nullptr;
       frame = frame->previous) {
    const int offset = _PyInterpreterFrame_LASTI(frame) * static_cast<int>(sizeof(_Py_CODEUNIT));
    if (const uint32_t site = visit(frame->f_code, offset)) return site;
  }
  return 0;
}
#else
uint32_t VisitFrames(auto visit) {
  if (PyGILState_Check() == 0) return 0;
  for (PyFrameObject* frame = PyEval_GetFrame(); frame != nullptr;) {
    // The frames that are running keep these alive.
    PyCodeObject* code = PyFrame_GetCode(frame);
    Py_DECREF(code);
    if (const uint32_t site = visit(code, PyFrame_GetLasti(frame))) return site;
    frame = PyFrame_GetBack(frame);
    Py_XDECREF(frame);
  }
  return 0;
}
#endif

std::string Utf8(nb::handle text) {
  const auto bytes =
      nb::steal<nb::bytes>(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "backslashreplace"));
  if (!bytes.is_valid()) throw nb::python_error();
  return {bytes.c_str(), bytes.size()};
}

class Frames final : public client::SourceLocator {
 public:
  explicit Frames(nb::tuple skipped) : skipped_(std::move(skipped)) {}

  uint32_t Here() override {
    const uint32_t site = VisitFrames([this](PyCodeObject* code, int offset) {
      // Instructions lie within their code object, so this is the address of no other.
      const uintptr_t key = reinterpret_cast<uintptr_t>(code) + std::max(offset, 0);
      Recent& recent = recent_[key / 2 % recent_.size()];
      return recent.key == key ? recent.site : Learn(code, offset, key, recent);
    });
    return site != 0 ? site : kUnknown;
  }

  size_t size() const override { return lines_.size(); }

  void Describe(uint32_t site, ProfileLine& line) override {
    if (site == kUnknown) return;
    const Line& found = lines_[site - 1];
    line.file = Utf8(found.file);
    line.line = found.number;
    line.function = Utf8(found.function);
    const nb::object source =
        nb::module_::import_("linecache").attr("getline")(found.file, found.number);
    line.source = Utf8(source.attr("strip")());
  }

 private:
  static constexpr uint32_t kUnknown = 1;
  static constexpr size_t kMostKept = 1 << 14;

  struct Recent {
    uintptr_t key = 0;
    uint32_t site = 0;  // Zero in a file that is skipped.
  };
  struct Line {
    nb::object file;
    int number = 0;
    nb::object function;
  };

  [[gnu::noinline]] uint32_t Learn(PyCodeObject* code, int offset, uintptr_t key, Recent& recent) {
    if (PyGILState_Check() == 0) return kUnknown;
    const bool is_skipped = std::any_of(skipped_.begin(), skipped_.end(), [&](nb::handle folder) {
      return PyUnicode_Tailmatch(code->co_filename, folder.ptr(), 0, PY_SSIZE_T_MAX, -1) == 1;
    });
    const uint32_t site =
        is_skipped ? 0 : SiteOf(code, std::max(PyCode_Addr2Line(code, offset), 0));
    // Its address stands for it only as long as it lives.
    if (kept_.size() < kMostKept)
      kept_.try_emplace(code, nb::borrow(reinterpret_cast<PyObject*>(code)));
    if (kept_.contains(code)) recent = {key, site};
    return site;
  }

  uint32_t SiteOf(PyCodeObject* code, int number) {
    std::pair place(Utf8(code->co_filename), number);
    if (const auto found = sites_.find(place); found != sites_.end()) return found->second;
    if (lines_.size() + 1 == kOtherSites) return kOtherSites;
    lines_.push_back({nb::borrow(code->co_filename), number, nb::borrow(code->co_qualname)});
    return sites_[std::move(place)] = lines_.size();
  }

  const nb::tuple skipped_;
  std::array<Recent, 4096> recent_;
  std::unordered_map<const PyCodeObject*, nb::object> kept_;
  std::map<std::pair<std::string, int>, uint32_t> sites_;
  std::vector<Line> lines_{1};  // By site.
};

}  // namespace

std::unique_ptr<client::SourceLocator> LocateByFrames(nb::tuple skipped) {
  return std::make_unique<Frames>(std::move(skipped));
}

}  // namespace arrayd::python
