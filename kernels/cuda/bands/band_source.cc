#include "kernels/cuda/bands/band_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "kernels/cuda/program/source.h"

// In the source, operandN is an operand in memory, and stageN is what a stage passes on.
namespace arrayd::kernels::cuda {
namespace {

using Stage = JoinedBands::Stage;
using Varies = JoinedBands::Varies;

constexpr std::string_view kTemplate = R"({}
namespace arrayd::kernels::cuda {{
constexpr int kGroup = {};
}}
#define ARRAYD_INPUTS(X)
#define ARRAYD_OUTPUTS(X)
#include "kernels/cuda/skeleton/bands.cuh"

namespace arrayd::kernels::cuda {{
extern "C" __global__ void __launch_bounds__({}, 1)
    Kernel(const BandWork work, const Bindings bindings) {{
const Row row(work, bindings);
{}}}
}}
)";

// What is done for each packet before its points, for each point, and after them.
constexpr std::string_view kRowTemplate = R"(#pragma unroll
for (int u = 0; u < kUnroll; ++u) {{
if (!row.Has(u)) continue;
[[maybe_unused]] const Place place = row.PlaceOf(bindings, u);
{}#pragma unroll
for (int lane = 0; lane < kWidth; ++lane) {{
{}}}
{}}}
)";

// All that differs from row to row is asked for before any of it is used.
std::string Loads(const JoinedBands& bands, const Variant& variant) {
  std::string text;
  for (int i = 0; i < std::ssize(bands.operands); ++i) {
    if (bands.signature.operands[i].role != Role::kLoaded) continue;
    const std::string_view type = ReadAs(bands.operands[i].dtype);
    if (bands.operands[i].varies == Varies::kByRowOnly) {
      text += fmt::format("const {1} operand{0} = *AddressOf<{0}, {1}>(bindings, row.start);\n", i,
                          type);
    } else if (bands.operands[i].varies == Varies::kEverywhere) {
      text += fmt::format(
          "Packet<{1}> operand{0}[kUnroll] = {{}};\nLoadRow<{0}, {2}>(bindings, row, "
          "operand{0});\n",
          i, type, AccessOf(variant, i));
    }
  }
  return text;
}

std::string Statements(const JoinedBands& bands, const Stage& stage) {
  const auto element_of = [&](int operand) {
    const JoinedBands::Link link = stage.links[operand];
    if (link.stage >= 0) {
      return fmt::format("stage{}{}", link.stage,
                         bands.stages[link.stage].yields_row() ? "[u].lanes[lane]" : "");
    }
    const Varies varies = bands.operands[link.operand].varies;
    return fmt::format("operand{}{}{}", link.operand, varies == Varies::kEverywhere ? "[u]" : "",
                       varies == Varies::kByRowOnly ? "" : ".lanes[lane]");
  };
  return StatementsOf(*stage.program, /*inlines_all=*/true, element_of, stage.first_scalar);
}

// What all rows share is in the cache, and not worth registers.
std::string SharedLoads(const JoinedBands& bands, const Stage& stage, const Variant& variant) {
  std::string text;
  for (int i = 0; i < std::ssize(bands.operands); ++i) {
    if (bands.operands[i].varies != Varies::kAlongRowOnly ||
        std::ranges::count(stage.links, i, &JoinedBands::Link::operand) == 0) {
      continue;
    }
    text += fmt::format(
        "Packet<{1}> operand{0};\nLoadPacket<{0}, {2}, true>(bindings, place, kWidth, "
        "operand{0});\n",
        i, ReadAs(bands.operands[i].dtype), AccessOf(variant, i));
  }
  return text;
}

std::string StoreForRow(const Stage& stage, const ir::Store& store, std::string_view value) {
  const int operand = stage.links[store.operand].operand;
  return operand < 0 ? "" : fmt::format("StoreForRow<{}>(bindings, row, {});\n", operand, value);
}

std::string OnePoint(const JoinedBands& bands, int number) {
  const Stage& stage = bands.stages[number];
  std::string stores;
  for (const ir::Store& store : stage.program->stores) {
    stores += StoreForRow(stage, store, fmt::format("v{}", store.step));
  }
  return fmt::format("[[maybe_unused]] {0} stage{1};\n{{\n{2}stage{1} = v{3};\n{4}}}\n",
                     TypeName(stage.dtype()), number, Statements(bands, stage),
                     stage.program->stores[0].step, stores);
}

std::string FoldOfRow(const JoinedBands& bands, int number, const Variant& variant) {
  const Stage& stage = bands.stages[number];
  const ir::Store& store = stage.program->stores[0];
  const std::string addition =
      fmt::format("AddToRun(runs{}[lane], u, Cast<{}>(v{}), row.PositionOf(u) + lane);\n", number,
                  TypeName(FoldedType(*stage.program)), store.step);
  return fmt::format(
      "Run<{1}> runs{0}[kWidth];\n{2}const auto stage{0} = FoldRow<{0}>(row, "
      "runs{0});\n{3}",
      number, FolderOf(*stage.program),
      fmt::format(kRowTemplate, SharedLoads(bands, stage, variant),
                  Statements(bands, stage) + addition, ""),
      StoreForRow(stage, store, fmt::format("stage{}", number)));
}

std::string MapOfRow(const JoinedBands& bands, int number, const Variant& variant) {
  const Stage& stage = bands.stages[number];
  std::string before = SharedLoads(bands, stage, variant);
  std::string each = Statements(bands, stage);
  std::string after;
  each += fmt::format("stage{}[u].lanes[lane] = v{};\n", number, stage.program->stores[0].step);
  for (const ir::Store& store : stage.program->stores) {
    const int operand = stage.links[store.operand].operand;
    if (operand < 0) continue;
    before +=
        fmt::format("Packet<{}> operand{};\n", TypeName(bands.operands[operand].dtype), operand);
    each += fmt::format("operand{}.lanes[lane] = v{};\n", operand, store.step);
    after += fmt::format("StorePacket<{0}, {1}, true>(bindings, place, kWidth, operand{0});\n",
                         operand, AccessOf(variant, operand));
  }
  return fmt::format("[[maybe_unused]] Packet<{}> stage{}[kUnroll] = {{}};\n{}",
                     TypeName(stage.dtype()), number,
                     fmt::format(kRowTemplate, before, each, after));
}

}  // namespace

std::string GenerateSource(const JoinedBands& bands, const Variant& variant, int threads) {
  std::string body = Loads(bands, variant);
  for (int i = 0; i < std::ssize(bands.stages); ++i) {
    const Stage& stage = bands.stages[i];
    if (!stage.covers_row) {
      body += OnePoint(bands, i);
    } else {
      body += (stage.program->fold ? FoldOfRow : MapOfRow)(bands, i, variant);
    }
  }
  return fmt::format(kTemplate, PreambleOf(bands.signature, variant),
                     variant.family == Family::kFoldRows ? "kGroupLength" : "kShortRunLength",
                     threads, body);
}

}  // namespace arrayd::kernels::cuda
