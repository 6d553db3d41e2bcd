#pragma once

#include "client/src/transport/link.h"
#include "client/src/transport/replies.h"
#include "client/src/transport/resumer.h"

namespace arrayd::client {

// The body of the thread that drives the channel for callbacks and asynchronous transfers, notices
// a silent daemon, and resumes the session after a break. Returns when the link has failed.
void Watch(Lock& lock, Link& link, const Replies& replies, Resumer& resumer);

}  // namespace arrayd::client
