#pragma once

#include <string>

#include "client/src/profile/findings.h"

// What people get to see of a profile. All but the advice are safe to show, and in UTF-8.
namespace arrayd::client {

Findings::Advice Advise(const Findings& findings);

// One sentence.
std::string Summary(const Findings& findings);
std::string Table(const Findings& findings, int width);
// Chrome's JSON.
std::string Trace(const Findings& findings);
// An SVG image of the timeline.
std::string Picture(const Findings& findings);
// The picture and the table, for a notebook.
std::string Html(const Findings& findings);

}  // namespace arrayd::client
