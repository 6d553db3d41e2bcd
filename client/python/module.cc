// The module arrayd._core, with its sessions, pools, streams and transfers.
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "arrayd/version.h"
#include "client/python/algebra.h"
#include "client/python/convert.h"
#include "client/python/fft.h"
#include "client/python/front.h"
#include "client/python/gil.h"
#include "client/python/kernel.h"
#include "client/python/profile.h"
#include "client/python/spellings.h"
#include "client/python/ufunc.h"
#include "client/src/transport/at_exit.h"

namespace arrayd::python {
namespace {

std::chrono::nanoseconds ToDuration(double seconds) {
  constexpr double kLongest = 1e9;
  if (std::isnan(seconds)) Raise(PyExc_ValueError, "a timeout cannot be NaN");
  return std::chrono::nanoseconds(std::llround(std::clamp(seconds, 0.0, kLongest) * 1e9));
}

std::chrono::milliseconds ToMilliseconds(double seconds) {
  return std::chrono::ceil<std::chrono::milliseconds>(ToDuration(seconds));
}

void Wait(const auto& future, H timeout) {
  if (timeout.is_none()) return future.wait();
  const auto seconds = static_cast<double>(nb::float_(timeout));
  if (future.wait_for(ToDuration(seconds))) return;
  Raise(PyExc_TimeoutError, std::string("not done after ") + nb::str(timeout).c_str() + " seconds");
}

Session Connect(const std::string& address, double timeout, double keepalive_interval,
                double keepalive_timeout, const std::string& client_name, H daemon_arguments,
                const std::string& daemon_program, const std::string& token,
                const std::string& token_file, const std::string& tls_ca,
                const std::string& tls_cert, const std::string& tls_key, bool tls, bool reconnect,
                const std::string& tls_server_name, const std::string& device) {
  ConnectOptions options{.connect_timeout = ToMilliseconds(timeout),
                         .keepalive_interval = ToMilliseconds(keepalive_interval),
                         .keepalive_timeout = ToMilliseconds(keepalive_timeout),
                         .client_name = client_name,
                         .daemon_program = daemon_program,
                         .token = token,
                         .token_file = token_file,
                         .tls_ca = tls_ca,
                         .tls_cert = tls_cert,
                         .tls_key = tls_key,
                         .tls = tls,
                         .reconnect = reconnect,
                         .tls_server_name = tls_server_name,
                         .device = device,
                         .around_blocking = BlockWithoutGil,
                         .check_interrupt = CheckSignals};
  for (const H argument : daemon_arguments) {
    options.daemon_arguments.emplace_back(nb::str(argument).c_str());
  }
  return connect(address, options);
}

ArrayObject Full(const Session& session, H shape, H value, H numpy_dtype, H order, H pool) {
  const std::optional<DType> dtype = ToOptionalDType(numpy_dtype);
  return Wrap(session.full(ToShape(shape), ToScalar(value, dtype), dtype, ToOrder(order),
                           OrNone<Pool>(pool)));
}

ArrayObject Empty(const Session& session, H shape, H dtype, H order, H pool) {
  return Wrap(session.empty(ToShape(shape), ToDType(dtype), ToOrder(order), OrNone<Pool>(pool)));
}

ArrayObject Arange(const Session& session, H start, H stop, H step, H dtype, H pool) {
  return Wrap(session.arange(ToScalar(start), ToScalar(stop), ToScalar(step),
                             ToOptionalDType(dtype), OrNone<Pool>(pool)));
}

ArrayObject FromHost(const Session& session, H host, H order, H pool, bool async, H stream) {
  const DType dtype = ToDType(host.attr("dtype"));
  return Wrap(session.from_host_async(BytesOf(host), async ? Share(host) : nullptr, dtype,
                                      ToShape(host.attr("shape")), ToOrder(order),
                                      OrNone<Stream>(stream), OrNone<Pool>(pool)));
}

void BindTransfers(nb::module_& module) {
  const auto any = nb::arg().none();
  module.def("wait", [](H a, H timeout) { Wait(ToArray(a), timeout); }, any, any);
  module.def("upload_event", [](H a) { return upload_event(ToArray(a)); });
  module.def("get", [](H a, H host, H order) {
    ToArray(a).get(BytesOf(host, PyBUF_WRITABLE), ToOrder(order));
  });
  module.def("set", [](H a, H host, H order) { ToArray(a).set(BytesOf(host), ToOrder(order)); });
  module.def(
      "get_async",
      [](H a, H host, H order, H stream) {
        return ToArray(a).get_async(BytesOf(host, PyBUF_WRITABLE), Share(host), ToOrder(order),
                                    OrNone<Stream>(stream));
      },
      any, any, any, any);
  module.def(
      "set_async",
      [](H a, H host, H order, H stream) {
        return ToArray(a).set_async(BytesOf(host), Share(host), ToOrder(order),
                                    OrNone<Stream>(stream));
      },
      any, any, any, any);
}

void BindSession(nb::module_& module) {
  const auto any = nb::arg().none();
  nb::class_<Event>(module, "Event")
      .def("ready", &Event::ready)
      .def("cancel", &Event::cancel)
      .def("progress",
           [](const Event& event) {
             const TransferProgress progress = event.progress();
             return std::make_tuple(progress.moved_bytes, progress.total_bytes);
           })
      .def(
          "wait", [](const Event& event, H timeout) { Wait(event, timeout); }, any)
      .def("nanoseconds_since",
           [](const Event& end, const Event& start) { return end.elapsed_since(start).count(); });
  nb::class_<Stream>(module, "Stream")
      .def("record", &Stream::record)
      .def("wait", &Stream::wait)
      .def("synchronize", &Stream::synchronize);
  nb::class_<StreamGuard>(module, "StreamGuard").def(nb::init<Stream>());
  nb::class_<Pool>(module, "Pool").def("stats", &Pool::stats);

  nb::class_<Session>(module, "Session")
      .def("same_as", &Session::operator==)
      .def("facts",
           [](const Session& session) {
             return std::make_tuple(session.address(), session.daemon_version(), session.tenant());
           })
      .def(
          "pool",
          [](const Session& session, const std::string& name, H limit) {
            return session.pool(name, ToOptionalInteger(limit));
          },
          any, any)
      .def("empty", Empty, any, any, any, any)
      .def("full", Full, any, any, any, any, any)
      .def("arange", Arange, any, any, any, any, any)
      .def("from_host", FromHost, any, any, any, nb::arg(), any)
      .def("stream", &Session::stream)
      .def("current_stream", &Session::current_stream)
      .def("flush", &Session::flush)
      .def("synchronize", &Session::synchronize)
      .def("cancel", &Session::cancel)
      .def("close", &Session::close)
      .def("reopen_when_lost", &Session::reopen_when_lost)
      .def("stats", &Session::stats);
  module.def("connect", Connect);
}

void InstallUploads(H upload, H upload_indices) {
  ThePackage().upload = upload.inc_ref();
  ThePackage().upload_indices = upload_indices.inc_ref();
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares it.
NB_MODULE(_core, module) {
  // The package's types and functions are kept on purpose until the process ends.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* /*payload*/) { SetPythonError(thrown); });
  module.def("prepare_to_exit", [] { BlockWithoutGil(client::AtExit::RunAll); });
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(StopCollecting));
  ImportNumpy();
  module.attr("version") = std::string(header_version);

  module.def("install_uploads", InstallUploads);
  BindSession(module);
  BindArray(module);
  BindScalars(module);
  BindUfunc(module);
  BindTransfers(module);
  BindRoutines(module);
  BindFunctions(module);
  BindAlgebra(module);
  BindFft(module);
  BindRandom(module);
  BindPlaces(module);
  BindProfile(module);
  BindKernelBuilder(module);
  BindKernel(module);
  BindSpellings(module);
  BindFront(module);
  BindPlainCalls(module);
  BindMapping(module);
  BindArrow(module);
  BindFiles(module);
  BindNamed(module);
}

}  // namespace arrayd::python
