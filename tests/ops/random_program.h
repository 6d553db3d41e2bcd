#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "arrayd/arrayd.h"
#include "tests/reference/elementwise.h"
#include "tests/reference/samples.h"

namespace arrayd::ops {

// One way of running a program.
struct Runner {
  std::string name;
  Session session;
  bool waits_for_every_result = false;
  int extra_streams = 0;
};

struct ProgramOptions {
  uint64_t seed = 0;
  // Whether to keep to bools and integers, whose results the reference gives exactly.
  bool exact = false;
  int statements = 0;
  int64_t extent = 0;  // The longest axis of the arrays that the program starts with.
};

// Makes up a program of expressions, views, reductions, releases and overlapping writes, and runs
// each operation on every runner and on the reference as it goes.
class RandomProgram {
 public:
  RandomProgram(std::vector<Runner> runners, const ProgramOptions& options);

  // Empty if all runners read the same bits throughout, and for an exact program the reference's.
  // Otherwise the first difference, and the program up to there.
  std::string Run();

 private:
  // Always of rank 2.
  struct Matrix {
    std::string name;
    reference::Array expected;
    std::vector<Array> actual;  // One for each runner.
  };
  using Maker = std::function<Array(size_t runner)>;

  bool OneIn(int64_t count) { return random_.Below(count) == 0; }
  model::DType AnyDType();
  reference::Shape AnyShape();
  const Matrix& AnyVariable() { return variables_[random_.Below(std::ssize(variables_))]; }

  Matrix Emit(const std::string& text, reference::Array expected, const Maker& make);
  Matrix Create(const reference::Shape& shape);
  Matrix Transposed(const Matrix& source);
  Matrix Part(const Matrix& source, const reference::Shape& shape);
  Matrix Reshaped(const Matrix& source);
  Matrix Reduced(const Matrix& source);
  Matrix Leaf(const reference::Shape& shape);
  Matrix Expression(const reference::Shape& shape, int depth);
  std::optional<Matrix> TryFunction(const std::vector<Matrix>& operands, const Matrix* out);
  void Write();
  void Statement();
  void Check(const Matrix& matrix);

  std::vector<Runner> runners_;
  std::vector<std::vector<Stream>> streams_;  // Of each runner.
  ProgramOptions options_;
  reference::Random random_;
  std::vector<Matrix> variables_;
  std::optional<Matrix> target_;  // Of the write whose operands are being made.
  uint64_t stream_choice_ = 0;
  int names_ = 0;
  std::string listing_;
  std::string faults_;
};

}  // namespace arrayd::ops
