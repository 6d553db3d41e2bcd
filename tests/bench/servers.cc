#include "tests/bench/servers.h"

#include <stdexcept>

#include "tests/harness/child_process.h"
#include "tests/harness/temp_folder.h"

namespace arrayd::bench {

const Session& DaemonSession() {
  static const Session session = connect("private", {.daemon_arguments = {"--device", "cpu"}});
  return session;
}

const std::string& BareServerAddress() {
  static const harness::TempFolder folder;
  static const std::string address = "unix:" + folder.path() + "/bare.sock";
  static harness::ChildProcess server({ARRAYD_BARE_SERVER, address});
  if (!server.WaitForOutput("listening")) throw std::runtime_error(server.output());
  return address;
}

}  // namespace arrayd::bench
