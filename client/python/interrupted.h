#pragma once

namespace arrayd::python {

// For when an exception is about to end a wait, with the GIL. Once it has left the package's own
// frames, their variables are cleared. A prompt or a notebook keeps the traceback, which would
// otherwise hold the array that was awaited, and so keep the daemon at work on it.
void ClearOwnFramesSoon();

}  // namespace arrayd::python
