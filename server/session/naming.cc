#include "server/session/interpreter.h"

namespace arrayd::session {

absl::Status Interpreter::Run(const Call&, const model::action::Publish&) { return absl::UnimplementedError("Publish"); }
absl::Status Interpreter::Run(const Call&, const model::action::Attach&) { return absl::UnimplementedError("Attach"); }
absl::Status Interpreter::Run(const Call&, const model::action::Unpublish&) { return absl::UnimplementedError("Unpublish"); }
absl::Status Interpreter::Run(const Call&, const model::action::ListNames&) { return absl::UnimplementedError("ListNames"); }

}  // namespace arrayd::session
