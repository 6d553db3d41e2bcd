#include "server/engine/step.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "proto/model/error.h"
#include "proto/model/infer.h"
#include "server/engine/recorder.h"
#include "server/plan/effort.h"
#include "server/plan/recipes.h"

namespace arrayd::engine {
namespace {

using model::DType;
using model::Layout;
using model::Op;
using model::Packing;
using plan::Node;
using plan::NodePtr;
using plan::Reason;
using plan::View;
using plan::Whole;

// A kernel that sums up more status words would be a new one to compile for each number of them.
constexpr size_t kWordsPerSummary = 4;

// Waits for the uploads that a value is made of.
void AwaitUploads(Node& root) {
  absl::InlinedVector<Node*, 8> next = {&root};
  absl::flat_hash_set<const Node*> seen;
  while (!next.empty()) {
    Node& node = *next.back();
    next.pop_back();
    AwaitArrival(node).IgnoreError();
    for (const plan::Input& input : node.inputs()) {
      if (input.node != nullptr && seen.insert(input.node.get()).second)
        next.push_back(input.node.get());
    }
  }
}

// A client copies a mask in case it is written while being counted. If that copy is still pending,
// the stored version that it reads serves.
View OriginalOf(View mask) {
  const Node& copy = *mask.node;
  if (!copy.pending() || copy.recipe() != Node::Recipe::kCopy) return mask;
  const plan::Input& original = copy.inputs()[0];
  if (original.node == nullptr || original.node->pending()) return mask;
  const bool same_bytes = original.layout.dtype == DType::kBool &&
                          original.cast_to == DType::kBool && copy.layout().dtype == DType::kBool &&
                          original.layout.strides == copy.layout().strides;
  // A copy makes each true byte 1, which only another dtype could tell.
  if (!same_bytes || mask.layout.dtype != DType::kBool) return mask;
  mask.layout.offset += original.layout.offset;
  return {original.node, std::move(mask.layout)};
}

absl::StatusOr<NodePtr> Converted(plan::Origin origin, const View& view, model::action::Copy copy) {
  ARRAYD_ASSIGN_OR_RETURN(Layout layout, model::InferCopy(view.layout, copy));
  return plan::Copy(origin, view, std::move(layout));
}

// The addresses of stored views, which are good only while these are pinned.
absl::InlinedVector<kernels::Bound, 3> BoundsOf(std::span<const View> views) {
  absl::InlinedVector<kernels::Bound, 3> bounds;
  for (const View& view : views)
    bounds.push_back({view.node->block()->data() + view.layout.offset, &view.layout});
  return bounds;
}

// Whether a failed write spoils its target. One that others can see must stay as it was.
bool Spoils(const Buffer& target, Step::Author author) {
  return author == Step::Author::kLibrary && target.named == nullptr && !target.value->mapped;
}

void AddEnd(const Node& node, schedule::Events& events) {
  if (node.block() == nullptr) return;
  if (auto event = node.block()->last_write().event) events.push_back(std::move(event));
}

}  // namespace

Step::Step(Engine& engine, std::string_view name)
    : origin{.name = name, .pending = engine.evaluator_.pending_count()}, engine_(engine) {
  if (engine_.doubts_.has_words()) engine_.doubts_.Tidy();
  if (const Recorder* recorder = engine_.recorder()) origin.site = recorder->origin_site();
}

absl::Status Step::Open(std::span<Buffer* const> reads, Buffer* written) {
  bool any_named = written != nullptr && written->named != nullptr;
  for (Buffer* buffer : reads) {
    opened_.push_back(buffer);
    any_named |= buffer->named != nullptr;
    if (buffer->doubt == nullptr) continue;
    buffer->doubt = engine_.doubts_.Merge(std::move(buffer->doubt), nullptr);
    doubt_ = engine_.doubts_.Merge(std::move(doubt_), buffer->doubt);
  }
  if (written != nullptr) opened_.push_back(written);
  return any_named ? OpenNamed(written) : absl::OkStatus();
}

absl::Status Step::OpenNamed(Buffer* written) {
  absl::InlinedVector<Buffer*, 4> named;
  for (Buffer* buffer : opened_) {
    if (buffer->named != nullptr) {
      ARRAYD_RETURN_IF_ERROR(engine_.versions_.CheckRoomToKeep(buffer->place));
      named.push_back(buffer);
    }
  }
  // A mapped buffer has only one version, so its writers wait for its readers too.
  const auto holds_others_up = [&](const Buffer* buffer) {
    return buffer == written || buffer->named->mapped();
  };
  if (std::ranges::any_of(named, holds_others_up)) ARRAYD_RETURN_IF_ERROR(PrepareOperands());
  // All sessions take their turns in one order.
  std::ranges::sort(named, {}, [](const Buffer* buffer) { return buffer->named.get(); });
  named.erase(std::unique(named.begin(), named.end()), named.end());
  for (Buffer* buffer : named) {
    const memory::Requester requester = engine_.queues_.RequesterFor(origin.stream, 0);
    ARRAYD_RETURN_IF_ERROR(turns_.emplace_back(*buffer->named, buffer == written).Await(requester));
    engine_.versions_.See(*buffer, origin);
    // A lease keeps any other version as it is.
    if (buffer != written && !buffer->value->mapped) turns_.pop_back();
  }
  return absl::OkStatus();
}

// Other sessions will wait for the step's turn, and then for its kernel. They must not wait for its
// client, nor for all the work that leads up to it.
absl::Status Step::PrepareOperands() {
  schedule::Events ends;
  for (const Buffer* buffer : opened_) {
    if (buffer->named != nullptr) continue;
    AwaitUploads(*buffer->value);
    StoreIfCostly(buffer->value);
    if (engine_.errands().any()) AddEnd(*buffer->value, ends);
  }
  if (auto end = engine_.errands().EndOfPrivateWork(origin.stream)) ends.push_back(std::move(end));
  for (const auto& end : ends) end->WaitUnless(engine_.queues_.interrupted());
  return engine_.queues_.CheckWanted();
}

// A write that others can see cannot be stopped once it has begun. So a long one is made in two
// parts where there is room: the value, which can be stopped, and then a copy.
bool Step::StoreIfCostly(const NodePtr& value) {
  return plan::IsCostly(*value) && engine_.evaluator_.TryStore({value, Reason::kWrite}).ok();
}

void Step::Close() {
  for (Buffer* buffer : opened_) {
    if (buffer->value == nullptr) continue;
    // No operation will announce its next write.
    if (buffer->value->mapped) engine_.evaluator_.StoreDependents(buffer->value, Reason::kMapped);
    if (!buffer->value->pending()) engine_.evaluator_.Review(buffer->value);
    if (buffer->named != nullptr) buffer->value.reset();
  }
  for (; !brought_.empty(); brought_.pop_back()) engine_.evaluator_.Review(brought_.back());
  opened_.clear();
  turns_.clear();
  engine_.evaluator_.SettleBacklog();
  engine_.launcher_.EndStep();
}

BufferPtr Step::Adopt(NodePtr node) {
  auto buffer = std::make_shared<Buffer>();
  buffer->bytes = node->layout().bytes();
  buffer->place = node->origin.place;
  buffer->doubt = doubt_;
  buffer->value = std::move(node);
  Engine::Retain(*buffer);
  engine_.evaluator_.Adopt(buffer->value);
  return buffer;
}

View Step::Bring(const View& view) {
  if (view.node->origin.place == origin.place) return view;
  View copy = engine_.copies_.Bring(origin, view);
  brought_.push_back(copy.node);
  return copy;
}

NodePtr Step::Upload(Layout layout, Filler fill) {
  auto node = std::make_shared<Node>(origin, std::move(layout));
  absl::StatusOr<std::shared_ptr<memory::Block>> block = nullptr;
  if (node->pending()) block = engine_.evaluator_.Allocate(*node);
  absl::Status status = fill(block, *node);
  status.Update(block.status());
  if (status.ok()) {
    node->Store(*std::move(block));
  } else {
    node->Fail(std::move(status));
  }
  return node;
}

absl::StatusOr<View> Step::Stored(NodePtr node, const model::Need& need) {
  View view{std::move(node), need.view};
  if (need.packing == Packing::kMask) view = OriginalOf(std::move(view));
  const bool repacks = need.packing != Packing::kAny && !model::IsCContiguous(view.layout);
  const bool may_change = need.packing >= Packing::kSteady && view.node->mapped;
  if (repacks || may_change || view.layout.dtype != need.dtype) {
    const model::Order order =
        need.packing == Packing::kAny ? model::Order::kKeep : model::Order::kC;
    ARRAYD_ASSIGN_OR_RETURN(const NodePtr copy, Converted(temporary(), view, {need.dtype, order}));
    view = Whole(copy);
  }
  ARRAYD_RETURN_IF_ERROR(engine_.evaluator_.Store(view.node, Reason::kUnfusable));
  return view;
}

Step::Nodes Step::Call(const model::RoutineTyping& typing, std::span<const NodePtr> operands,
                       Binder bind) {
  const auto working = [&](DType dtype) {
    return typing.widens_halves ? model::ArithmeticType(dtype) : dtype;
  };
  const bool has_work =
      std::ranges::none_of(typing.operands,
                           [](const model::Need& need) { return need.view.size() == 0; }) &&
      std::ranges::any_of(typing.results, [](const Layout& result) { return result.size() > 0; });
  Nodes results;
  const auto run = [&] {
    for (const NodePtr& operand : operands) ARRAYD_RETURN_IF_ERROR(operand->error());
    if (!has_work) {
      for (const Layout& layout : typing.results) {
        ARRAYD_ASSIGN_OR_RETURN(results.emplace_back(), plan::Fill(origin, {false}, layout));
      }
      return absl::OkStatus();
    }
    absl::InlinedVector<View, 1> out;
    for (const Layout& result : typing.results) {
      ARRAYD_ASSIGN_OR_RETURN(Layout layout,
                              working(result.dtype) == result.dtype
                                  ? result
                                  : model::InferCopy(result, {working(result.dtype)}));
      const auto node = std::make_shared<Node>(origin, std::move(layout));
      ARRAYD_ASSIGN_OR_RETURN(auto block, engine_.evaluator_.Allocate(*node));
      node->Store(std::move(block));
      out.push_back(Whole(node));
    }
    absl::InlinedVector<View, 2> in;
    for (size_t i = 0; i < operands.size(); ++i) {
      const model::Need& need = typing.operands[i];
      if (working(need.dtype) == need.dtype) {
        ARRAYD_ASSIGN_OR_RETURN(in.emplace_back(), Stored(operands[i], need));
        continue;
      }
      ARRAYD_ASSIGN_OR_RETURN(const NodePtr rounded,
                              Converted(temporary(), {operands[i], need.view}, {need.dtype}));
      ARRAYD_ASSIGN_OR_RETURN(
          in.emplace_back(),
          Stored(rounded, {rounded->layout(), working(need.dtype), need.packing}));
    }
    ARRAYD_RETURN_IF_ERROR(engine_.launcher_.Run(
        origin, in, out, /*updates=*/false, [&] { return bind(BoundsOf(in), BoundsOf(out)); }));
    for (size_t i = 0; i < out.size(); ++i) {
      const bool is_final = out[i].layout.dtype == typing.results[i].dtype;
      results.push_back(is_final ? out[i].node : plan::Copy(origin, out[i], typing.results[i]));
    }
    return absl::OkStatus();
  };
  if (const absl::Status status = run(); !status.ok()) {
    results.clear();
    for (const Layout& layout : typing.results) {
      results.emplace_back(std::make_shared<Node>(origin, layout))->Fail(status);
    }
  }
  return results;
}

void Step::Check(const NodePtr& word, uint64_t limit, Doubts::Describer describe) {
  if (absl::Status status = engine_.evaluator_.Store(word, Reason::kWanted); !status.ok()) {
    return Fail(std::move(status));
  }
  absl::StatusOr<schedule::Queue::Readback> readback =
      engine_.queues_.at(origin.stream, origin.place)
          .CopyToHost(*word->block(), 0, sizeof(uint64_t));
  if (!readback.ok()) return Fail(readback.status());
  DoubtPtr check = engine_.doubts_.Check({word, limit}, *std::move(readback), std::move(describe),
                                         engine_.errands().WriterOf(*word->block()));
  doubt_ = engine_.doubts_.Merge(std::move(doubt_), std::move(check));
}

void Step::Fail(absl::Status error) {
  doubt_ = engine_.doubts_.Merge(std::move(doubt_), Doubts::Spoiled(std::move(error)));
}

absl::StatusOr<NodePtr> Step::Veto() {
  if (doubt_ == nullptr) return nullptr;
  ARRAYD_ASSIGN_OR_RETURN(std::vector<StatusWord> words, engine_.doubts_.OpenWords(doubt_));
  if (words.empty()) return nullptr;
  do {
    plan::Source any = model::Scalar{false};
    for (size_t i = 0; i < kWordsPerSummary && !words.empty(); ++i, words.pop_back()) {
      const model::Scalar limit{words.back().limit, DType::kUInt64};
      ARRAYD_ASSIGN_OR_RETURN(const NodePtr failed,
                              plan::Elementwise(temporary(), Op::kGreaterEqual,
                                                {Bring(Whole(words.back().node)), limit}));
      ARRAYD_ASSIGN_OR_RETURN(const NodePtr either,
                              plan::Elementwise(temporary(), Op::kLogicalOr, {any, Whole(failed)}));
      any = Whole(either);
    }
    words.push_back({plan::Copy(temporary(), std::get<View>(any), {DType::kUInt64})});
    ARRAYD_RETURN_IF_ERROR(engine_.evaluator_.Store(words.back().node, Reason::kReadThroughView));
  } while (words.size() > 1);
  engine_.doubts_.Summarize(doubt_, words[0]);
  return words[0].node;
}

void Step::Write(const Array& target, NodePtr value, Author author) {
  const auto guard = [&] {
    const bool is_spoiled_too = doubt_ == target.buffer->doubt || Spoils(*target.buffer, author);
    if (!value->pending() || is_spoiled_too) return value->error();
    ARRAYD_ASSIGN_OR_RETURN(const NodePtr veto, Veto());
    if (veto == nullptr) return absl::OkStatus();
    const std::array<plan::Source, 3> choice = {
        View{veto, {DType::kBool}}, View{target.buffer->value, target.layout}, Whole(value)};
    ARRAYD_ASSIGN_OR_RETURN(value,
                            plan::Elementwise(temporary(), Op::kWhere, choice, &target.layout));
    return value->error();
  };
  const absl::Status ready = guard();
  // If it is stored at all, it is as a temporary that the client never asked for.
  value->origin.pool = nullptr;
  const bool is_exposed = target.buffer->named != nullptr || target.buffer->value->mapped;
  if (is_exposed && ready.ok() && StoreIfCostly(value))
    value = plan::Copy(temporary(), Whole(value), value->layout());
  const bool whole = target.layout.bytes() == target.buffer->bytes;
  Change(target, whole ? Versions::Extent::kWhole : Versions::Extent::kPart, author, ready,
         [&](const NodePtr& version) {
           return engine_.writer_.Write({version, target.layout}, value);
         });
}

void Step::Update(const Array& target, std::span<const View> operands, Updater bind,
                  Author author) {
  const absl::StatusOr<NodePtr> veto = Veto();
  Change(target, Versions::Extent::kPart, author, veto.status(), [&](const NodePtr& version) {
    Evaluator& evaluator = engine_.evaluator_;
    ARRAYD_RETURN_IF_ERROR(evaluator.WithRoom(
        [&] { return evaluator.TryStore({version, Reason::kPartlyOverwritten}); }));
    ARRAYD_RETURN_IF_ERROR(version->error());
    engine_.writer_.Forget(*version);
    absl::InlinedVector<View, 3> reads(operands.begin(), operands.end());
    if (*veto != nullptr) reads.push_back(Whole(*veto));
    ARRAYD_RETURN_IF_ERROR(engine_.launcher_.Run(
        origin, reads, std::array{View{version, target.layout}}, /*updates=*/true, [&] {
          return bind(BoundsOf(operands), version->block()->data() + target.layout.offset,
                      *veto != nullptr ? (*veto)->block()->data() : nullptr);
        }));
    version->origin.stream = origin.stream;
    return absl::OkStatus();
  });
}

void Step::Change(const Array& target, Versions::Extent extent, Author author,
                  const absl::Status& ready, Versions::Write write) {
  Buffer& buffer = *target.buffer;
  absl::Status status = ready;
  if (status.ok() && target.layout.size() > 0) {
    const NodePtr old = buffer.value;
    const Errands::Writing writing(engine_.errands(), buffer.value, target.buffer);
    status = engine_.versions_.Change(buffer, origin, extent, write);
    if (buffer.value != old) engine_.writer_.Forget(*old);
  }
  if (!status.ok()) Fail(std::move(status));
  Skip(buffer, author);
}

void Step::Skip(Buffer& target, Author author) {
  if (doubt_ == nullptr) return;
  Doubts& doubts = engine_.doubts_;
  // A buffer that has failed says so at every read.
  if (target.value != nullptr && !target.value->error().ok()) return;
  if (Spoils(target, author)) {
    target.doubt = doubts.Merge(std::move(target.doubt), doubt_);
    return;
  }
  engine_.NoteWrite(target, doubt_, origin.stream);
}

absl::StatusOr<Outcome> Step::Await(std::span<const NodePtr> values) {
  engine_.writer_.ForgetAll();
  absl::Status status;
  schedule::Events events;
  for (const NodePtr& node : values) {
    status.Update(engine_.evaluator_.Store(node, Reason::kWanted));
    AddEnd(*node, events);
    if (!node->mapped) continue;
    // The client may be about to write it.
    node->block()->NoteChange();
    for (const memory::Fence& use : node->block()->uses()) events.push_back(use.event);
  }
  if (status.ok()) return Judged(std::move(events));
  if (doubt_ == nullptr) return status;
  // A write that lacked the same memory is reported now, and not a second time by a later wait.
  Outcome outcome = Judged({});
  outcome.judge = [judge = std::move(outcome.judge), status] {
    const Verdict verdict = judge();
    return verdict.status.ok() ? Verdict{status} : verdict;
  };
  return outcome;
}

bool Step::CanPeek(const View& view) {
  constexpr int64_t kMostBytesStarted = 1 << 20;
  const Node& node = *view.node;
  if (doubt_ != nullptr || node.mapped || node.lease != nullptr || node.arrival) return false;
  if (node.pending() && node.layout().bytes() <= kMostBytesStarted) {
    engine_.evaluator_.TryStore({view.node, Reason::kWanted}).IgnoreError();
  }
  return node.block() != nullptr;
}

absl::StatusOr<std::pair<std::shared_ptr<const std::byte>, Outcome>> Step::Fetch(
    const View& view, model::Order order) {
  ARRAYD_ASSIGN_OR_RETURN(const View packed, Packed(view, order, /*copied=*/false));
  engine_.queues_.NoteWait(origin.stream);
  if (packed.layout.size() == 0) return std::pair(nullptr, Judged({}));
  ARRAYD_ASSIGN_OR_RETURN(
      schedule::Queue::Readback readback,
      engine_.queues_.at(origin.stream, origin.place)
          .CopyToHost(*packed.node->block(), packed.layout.offset, packed.layout.bytes()));
  schedule::Events ends = {std::move(readback.filled)};
  if (engine_.errands().any()) AddEnd(*packed.node, ends);
  return std::pair(std::move(readback.bytes), Judged(std::move(ends)));
}

absl::StatusOr<Reading> Step::Read(const View& view, model::Order order, Pace pace) {
  // A write cannot move a mapped buffer out of a slow reader's way, so that reads a copy if it can.
  absl::StatusOr<View> packed = Packed(view, order, /*copied=*/view.node->mapped);
  if (!packed.ok() && view.node->mapped) packed = Packed(view, order, /*copied=*/false);
  ARRAYD_RETURN_IF_ERROR(packed.status());
  if (packed->layout.size() == 0) return Reading{.outcome = Judged({})};
  ARRAYD_ASSIGN_OR_RETURN(Reading reading, ReadInPlace(*packed, pace));
  reading.offset = packed->layout.offset;
  return reading;
}

absl::StatusOr<Reading> Step::ReadInPlace(const View& view, Pace pace) {
  ARRAYD_RETURN_IF_ERROR(engine_.evaluator_.Store(view.node, Reason::kWanted));
  schedule::Events written;
  AddEnd(*view.node, written);
  auto lease = engine_.versions_.LeaseOut(view.node->block(), pace == Pace::kDaemon);
  engine_.errands().Keep(written, lease);
  return Reading{std::move(lease), 0, Judged(std::move(written))};
}

absl::StatusOr<uint64_t> Step::AddressOf(const View& view) {
  ARRAYD_RETURN_IF_ERROR(engine_.evaluator_.Store(view.node, Reason::kWanted));
  const std::shared_ptr<memory::Block>& block = view.node->block();
  if (block == nullptr) return 0;
  ARRAYD_ASSIGN_OR_RETURN(const memory::Pins pins, engine_.launcher_.Pin(*block, origin));
  return reinterpret_cast<uintptr_t>(block->data()) + view.layout.offset;
}

absl::StatusOr<Outcome> Step::Map(Buffer& buffer) {
  engine_.writer_.ForgetAll();
  if (buffer.bytes > 0) {
    const Errands::Writing moving(engine_.errands(), buffer.value, {});
    ARRAYD_RETURN_IF_ERROR(engine_.versions_.Map(buffer, origin));
  }
  if (buffer.value->mapped) engine_.evaluator_.StoreDependents(buffer.value, Reason::kMapped);
  doubt_ = engine_.doubts_.Merge(std::move(doubt_), buffer.doubt);
  return Await({&buffer.value, 1});
}

absl::StatusOr<std::shared_ptr<memory::NamedBuffer>> Step::Name(Buffer& buffer) {
  if (buffer.named != nullptr || buffer.bytes == 0) return buffer.named;
  ARRAYD_RETURN_IF_ERROR(engine_.evaluator_.Store(buffer.value, Reason::kWanted));
  // Once it is named, a write that was cut short with its session would show.
  schedule::Events written;
  AddEnd(*buffer.value, written);
  ARRAYD_RETURN_IF_ERROR(Outcome{std::move(written)}.Await().status);
  ARRAYD_RETURN_IF_ERROR(engine_.queues_.CheckWanted());
  engine_.writer_.Forget(*buffer.value);
  engine_.versions_.Name(buffer);
  engine_.evaluator_.Review(std::exchange(buffer.value, nullptr));
  return buffer.named;
}

absl::StatusOr<View> Step::Packed(const View& view, model::Order order, bool copied) {
  engine_.writer_.ForgetAll();
  const bool is_packed = order == model::Order::kFortran ? model::IsFortranContiguous(view.layout)
                                                         : model::IsCContiguous(view.layout);
  View packed = view;
  if (copied || !is_packed) {
    // In no pool: one that is nearly full must still be readable.
    ARRAYD_ASSIGN_OR_RETURN(const NodePtr copy, Converted(temporary(), view, {.order = order}));
    packed = Whole(copy);
  }
  ARRAYD_RETURN_IF_ERROR(engine_.evaluator_.Store(packed.node, Reason::kWanted));
  return packed;
}

Outcome Step::Judged(schedule::Events events) {
  Outcome outcome{std::move(events)};
  if (engine_.errands().any()) {
    outcome.hold = std::make_shared<char>();
    engine_.errands().Keep(outcome.events, outcome.hold);
  }
  if (doubt_ == nullptr) return outcome;
  engine_.doubts_.AddEvents(doubt_, outcome.events);
  outcome.judge = [&doubts = engine_.doubts_, doubt = doubt_] { return doubts.Judge(doubt); };
  return outcome;
}

}  // namespace arrayd::engine
