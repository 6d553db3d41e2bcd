#pragma once

#include "kernels/cuda/skeleton/routine_parameters.h"

// What the host and users' kernels agree on. Each is Kernel(UserWork, UserBindings).
namespace arrayd::kernels::cuda {

// All axes but the outermost.
inline constexpr int kMaxInnerAxes = 31;

// A thread that pauses keeps these words beside its variables.
inline constexpr int kProgressWords = 3;

// An element looks at the clock once its loops have taken so many steps.
inline constexpr int kStepsBetweenLooks = 1024;

// Where the blocks of one slice meet. It starts as zeros.
struct Rendezvous {
  unsigned began;  // By the clock.
  unsigned blocks;
};

// What one slice tells the host. It starts as zeros.
struct SliceReport {
  Field fault;
  Field unfinished;
};

struct UserWork {
  TaskRange tasks;  // Row-major positions.
  Field inner_axes;
  Field status;

  // The rest is for a function that can pause.
  Field most_steps;
  Field nanoseconds;  // After which the slice ends.
  Field resumes;      // Whether an earlier slice has filled the frames.
  Field frames;
  Field rendezvous;
  Field report;
};

}  // namespace arrayd::kernels::cuda
