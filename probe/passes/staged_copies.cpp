// Takes large copies of pageable memory through pinned buffers, on several threads.
//
// pass staged-copies THREADS CHUNK_BYTES
#include "core/session.h"
#include "passes/staged_copies/stager.h"

namespace gridwright {
namespace {

class StagedCopies : public Pass {
 public:
  StagedCopies(Session& session, unsigned threads, size_t chunk_bytes)
      : session_(session),
        vendor_(session.vendor),
        threads_(threads),
        chunk_bytes_(chunk_bytes),
        staged_(session.recording.counter("staged copies")),
        used_threads_(session.recording.counter("staging threads")) {}

  void start_context(Context context, const Gpu&) override {
    const unsigned threads = std::min(threads_, usable_cores());
    const size_t slots = std::max<size_t>({kRingBytes / chunk_bytes_, 2 * threads, 4});
    const std::lock_guard lock(mutex_);
    if (!crew_) {
      crew_ = new CopyCrew(threads - 1, slots);
      slots_ = slots;
      used_threads_ = threads;
    }
    stagers_[context] = Stager::make(vendor_, *crew_, chunk_bytes_, slots_);
    if (!stagers_[context]) step_aside("no pinned memory could be had");
  }

  Result copy(Copy& copy) override {
    if (copy.bytes < kLeastStagedBytes || copy.kind == CopyKind::on_device) return Pass::copy(copy);
    const Context context = vendor_.current_context();
    const bool to_device = copy.kind != CopyKind::to_host && on_gpu(copy.to, copy.bytes, context);
    const bool to_host = copy.kind != CopyKind::to_device && on_gpu(copy.from, copy.bytes, context);
    if (to_device == to_host || !vendor_.is_pageable(to_device ? copy.from : copy.to, copy.bytes) ||
        vendor_.is_capturing(copy.stream) || vendor_.context_of(copy.stream) != context) {
      return Pass::copy(copy);
    }
    return stage(copy, context, to_device) ? kSuccess : Pass::copy(copy);
  }

  Result end_context(ContextEnd& end) override {
    const Result status = Pass::end_context(end);
    if (!end.ended) return status;
    const std::lock_guard lock(mutex_);
    stagers_.erase(end.context);
    return status;
  }

 private:
  static constexpr size_t kDriverBufferBytes = 2 << 20;  // as measured with CUDA 13
  static constexpr size_t kRingBytes = 16 << 20;

  // Managed memory is left to the driver, and so is a copy that it will refuse.
  bool on_gpu(Pointer address, size_t bytes, Context context) {
    const auto found = session_.allocations.find(address, bytes, context);
    return found && (found->kind == Memory::device || found->kind == Memory::stream_ordered ||
                     found->kind == Memory::mapping);
  }

  bool stage(const Copy& copy, Context context, bool to_device) {
    // A second thread's copy goes to the driver, rather than wait behind another stream's work.
    const std::unique_lock crew_lock(crew_mutex_, std::try_to_lock);
    if (!crew_lock) return false;
    const std::shared_ptr<Stager> stager = stager_of(context);
    if (!stager) return false;
    const RelaxedCapture relaxed(vendor_);
    if (to_device && !may_read_source(copy)) return false;
    if (to_device ? stager->to_device(copy) && (copy.asynchronous || stager->drain())
                  : stager->to_host(copy)) {
      ++staged_;
      return true;
    }
    // The driver now makes the whole copy, and gives the program any error itself.
    step_aside("the driver refused a part of one");
    const std::lock_guard lock(mutex_);
    stagers_.erase(context);
    return false;
  }

  // A synchronous copy waits for its stream before it reads the source. An asynchronous one does
  // not, and a small one then returns at once, which is certain here only if the stream is idle.
  bool may_read_source(const Copy& copy) const {
    if (!copy.asynchronous) return vendor_.synchronize_stream(copy.stream) == kSuccess;
    return copy.bytes > kDriverBufferBytes || vendor_.query_stream(copy.stream) == kSuccess;
  }

  std::shared_ptr<Stager> stager_of(Context context) {
    const std::lock_guard lock(mutex_);
    const auto found = stagers_.find(context);
    return found == stagers_.end() ? nullptr : found->second;
  }

  void step_aside(const std::string& cause) {
    session_.recording.warn("Copies were left to the driver, and not staged: " + cause + ".");
  }

  Session& session_;
  const Vendor& vendor_;
  const unsigned threads_;
  const size_t chunk_bytes_;
  Count &staged_, &used_threads_;

  std::mutex crew_mutex_;  // held for the length of a copy
  std::mutex mutex_;
  CopyCrew* crew_ = nullptr;  // one for all contexts, to stay within the cores
  size_t slots_ = 0;
  std::map<Context, std::shared_ptr<Stager>> stagers_;
};

}  // namespace

std::unique_ptr<Pass> make_staged_copies(Session& session, Lines& lines) {
  if (lines.empty()) return nullptr;
  const auto threads = static_cast<unsigned>(lines.front().number(1, 64));
  const size_t chunk_bytes = lines.front().number(4 << 10, 16 << 20);
  session.allocations.keep();
  return std::make_unique<StagedCopies>(session, threads, chunk_bytes);
}

}  // namespace gridwright
