#include "sampler/blocks.h"

namespace loopscope {
namespace {

constexpr double kShortestShareOfThreshold = 0.2;
// Past this, the longest are kept.
constexpr size_t kMostBlocks = 256;
// In one iteration libuv reads at most 2 MB from a socket, which TLS hands on in 128 callbacks. If
// they are shorter than this, they make no stall at the default threshold.
constexpr double kShortCallbackMs = 0.25;

}  // namespace

Blocks::Blocks(Hooks& hooks, Causes& causes, const Interrupts* interrupts)
    : hooks_(hooks), causes_(causes), interrupts_(interrupts) {}

Blocks::~Blocks() {
  ListenForSource(false);
  hooks_.callbacks().Observe(nullptr, INFINITY);
}

void Blocks::SetStallThreshold(double threshold) {
  shortest_ = threshold * kShortestShareOfThreshold;
  ListenForSource(listens_);
}

void Blocks::FollowStretch() {
  double start = hooks_.writer().stretch_start();
  if (std::exchange(stretch_, start) == start) return;
  kept_.clear();
  latest_ = {start, {}};
  latest_.times.sleeps = 0;
  run_ = {};
}

void Blocks::OnCallback(double start, double end) {
  FollowStretch();
  Block block{start, end - start, hooks_.writer().phase()};
  double async_id = std::exchange(async_id_, std::nullopt).value_or(0);
  bool continues_run = async_id > 0 && async_id == run_.async_id;
  if (continues_run) {
    run_.block.duration = end - run_.block.start;
    run_.block.callbacks++;
  } else {
    EndRun();
    run_ = {async_id, block, latest_};
  }
  ListenForSource(block.phase == kPoll && (continues_run || block.duration >= kShortCallbackMs));

  // A reading at every such interval leaves little between a block and the reading before it.
  if (end - latest_.time < shortest_ && block.duration < shortest_) return;
  Reading before = std::exchange(latest_, Read(end));
  if (block.duration >= shortest_) Keep(Measured(block, before, latest_));
}

// While it listens, it must hear of the end of every callback.
void Blocks::ListenForSource(bool listens) {
  hooks_.callbacks().Observe(this, listens ? 0 : std::min(shortest_, kShortCallbackMs));
  if (std::exchange(listens_, listens) == listens) return;
  bool any = false;
  ForEachOnThread([&](Blocks& blocks) { any |= blocks.listens_; });
  (any ? v8::AddCallListener : v8::RemoveCallListener)(hooks_.isolate(), OnCall);
}

// At a callback's first call, the async id is that of the handle which makes it.
void Blocks::OnCall(v8::Isolate* isolate) {
  ForEachOnThread([&](Blocks& blocks) {
    if (!blocks.listens_ || blocks.async_id_) return;
    blocks.async_id_ = v8::ExecutionAsyncId(isolate);
    if (blocks.async_id_ != blocks.run_.async_id) blocks.EndRun();
  });
}

void Blocks::EndRun() {
  Run run = std::exchange(run_, {});
  bool counts = run.block.callbacks > 1 && run.block.duration >= shortest_;
  if (!counts || stretch_ != hooks_.writer().stretch_start()) return;
  Keep(Measured(run.block, run.before, Read(hooks_.clock().Now())));
}

Blocks::Reading Blocks::Read(double now) {
  return {now, causes_.Measure(now, gc_ ? gc_->InStretch() : GcTimes())};
}

// The short callbacks between the block and either reading are taken to have been on the CPU.
Block Blocks::Measured(Block block, const Reading& before, const Reading& after) const {
  const CauseTimes &from = before.times, &to = after.times;
  block.times = {to.cpu - from.cpu - (after.time - before.time - block.duration),
                 {to.gc.wall - from.gc.wall, to.gc.cpu - from.gc.cpu},
                 to.run_queue - from.run_queue,
                 to.throttled - from.throttled,
                 to.suspended - from.suspended,
                 to.runnable - from.runnable,
                 to.asleep - from.asleep,
                 to.sleeps - from.sleeps};
  block.starvation = interrupts_ && interrupts_->IsStarved(block.start);
  return block;
}

void Blocks::Keep(const Block& block) {
  if (block.duration * kShortestShareOfThreshold >= shortest_) LookForClients();
  if (kept_.size() < kMostBlocks) return kept_.push_back(block);
  auto shortest = std::min_element(kept_.begin(), kept_.end(), [](auto& one, auto& other) {
    return one.duration < other.duration;
  });
  if (shortest->duration < block.duration) *shortest = block;
}

// Here and not at the end of the stall, by when the client may have gone.
void Blocks::LookForClients() {
  serving_ = serving_ || internals::HasAcceptedConnection(hooks_.loop());
}

void Blocks::Complete(RawStall& stall) {
  FollowStretch();
  LookForClients();
  stall.serving = serving_;
  stall.blocks = kept_;
  Reading now{stall.end(), *stall.times};
  if (run_.block.callbacks > 1 && run_.block.duration >= shortest_)
    stall.blocks.push_back(Measured(run_.block, run_.before, now));
  double start = std::max(stall.start, hooks_.callbacks().last_end());
  Block last{start, now.time - start, hooks_.writer().phase()};
  if (last.duration < shortest_) return;
  // Node does not announce the end of an ES module's evaluation, so the loop may have moved on.
  if (stall.phases[last.phase] < last.duration / 2)
    last.phase = static_cast<Phase>(std::max_element(stall.phases, stall.phases + kPhaseCount) -
                                    stall.phases);
  stall.blocks.push_back(Measured(last, latest_, now));
}

}  // namespace loopscope
