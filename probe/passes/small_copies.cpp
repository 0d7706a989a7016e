// Has a kernel make each small, blocking copy to the host that follows a launch. The driver would
// hand the stream over to a copy engine, which takes longer than the copy. Only CUDA can.
//
// pass small-copies
#include <cstring>

#include "core/session.h"
#include "passes/small_copies/kernel.h"

namespace gridwright {
namespace {

class SmallCopies : public Pass {
 public:
  explicit SmallCopies(Session& session)
      : session_(session),
        vendor_(session.vendor),
        made_(session.recording.counter("small copies")) {}

  bool handles(const std::string&) const override { return true; }

  void start_context(Context context, const Gpu& gpu) override {
    const RelaxedCapture relaxed(vendor_);
    const auto copier = std::make_shared<Copier>();
    copier->early = std::atoi(gpu.architecture.c_str() + std::strlen("sm_")) >= 90;
    try {
      copier->kernel = vendor_.load_function(copy_kernel_ptx(copier->early), kCopyKernel);
    } catch (const std::runtime_error& error) {
      return step_aside(std::string("their kernel could not be loaded: ") + error.what());
    }
    if (vendor_.allocate_pinned(&copier->buffer, kMostBytes, 0) != kSuccess) {
      return step_aside("no pinned memory could be had");
    }
    const std::lock_guard lock(mutex_);
    copiers_[context] = copier;
  }

  Result launch(Launch& launch) override {
    if (launch.route == Route::stream) latest_ = {launch.stream, ++launches_};
    return Pass::launch(launch);
  }

  Result launch_graph(GraphLaunch& graph) override {
    latest_ = {graph.stream, ++launches_};
    return Pass::launch_graph(graph);
  }

  // In an idle stream the copy engine is as quick.
  Result wait(Wait& wait) override {
    if (wait.blocks) latest_ = {};
    return Pass::wait(wait);
  }

  Result copy(Copy& copy) override {
    const bool follows = follows_a_launch(copy.stream);
    const std::shared_ptr<Copier> copier = follows ? copier_for(copy) : nullptr;
    if (follows) latest_ = {};
    const std::optional<Result> status = copier ? make(copy, *copier) : std::nullopt;
    return status ? *status : Pass::copy(copy);
  }

  Result end_context(ContextEnd& end) override {
    const Result status = Pass::end_context(end);
    const std::lock_guard lock(mutex_);
    if (end.ended) copiers_.erase(end.context);
    return status;
  }

 private:
  struct Copier {
    Function kernel = nullptr;
    bool early = false;
    Pointer buffer = 0;  // pinned, on the way to pageable memory
    std::mutex buffer_mutex;
  };

  struct Latest {
    Stream stream;
    uint64_t number;  // among all threads' launches, from 1
  };

  static constexpr size_t kMostBytes = 4096;
  static constexpr uint32_t kThreads = 256;
  static constexpr unsigned kWriteCombined = 4;  // the GPU sees such memory at another address

  // Unlike a copy, a kernel needs room on the GPU. A later launch in another stream could fill
  // that, and wait for the host to see this copy.
  bool follows_a_launch(Stream stream) const {
    return latest_.number && latest_.number == launches_ &&
           (latest_.stream == stream || (is_legacy(latest_.stream) && is_legacy(stream)));
  }

  // Null unless it is a small copy out of plain device memory, which the driver would accept.
  std::shared_ptr<Copier> copier_for(const Copy& copy) {
    const bool may_go_to_host = copy.kind == CopyKind::to_host || copy.kind == CopyKind::inferred;
    if (!may_go_to_host || !copy.bytes || copy.bytes > kMostBytes) return nullptr;
    const Context context = vendor_.current_context();
    if (!lies_in(Memory::device, copy.from, copy.bytes, context) || session_.has_stream_capture() ||
        (!is_legacy(copy.stream) && vendor_.context_of(copy.stream) != context)) {
      return nullptr;
    }
    const std::lock_guard lock(mutex_);
    const auto found = copiers_.find(context);
    return found == copiers_.end() ? nullptr : found->second;
  }

  bool lies_in(Memory kind, Pointer address, size_t bytes, Context context) {
    const auto found = session_.allocations.find(address, bytes, context);
    return found && found->kind == kind && !(found->flags & kWriteCombined);
  }

  // Nothing if the driver has to make it after all, and give the program any error itself.
  std::optional<Result> make(const Copy& copy, Copier& copier) {
    if (lies_in(Memory::pinned, copy.to, copy.bytes, vendor_.current_context())) {
      // Were the host to go on, its next launch could take the room that this kernel needs.
      if (copy.asynchronous || !send(copy, copy.to, copier)) return std::nullopt;
      return wait_for(copy.stream);
    }
    if (!vendor_.is_pageable(copy.to, copy.bytes)) return std::nullopt;
    // A pageable target is complete on return, even from an asynchronous copy.
    const std::unique_lock lock(copier.buffer_mutex, std::try_to_lock);
    if (!lock || !send(copy, copier.buffer, copier)) return std::nullopt;
    const Result status = wait_for(copy.stream);
    if (status == kSuccess) {
      std::memcpy(reinterpret_cast<void*>(copy.to), reinterpret_cast<void*>(copier.buffer),
                  copy.bytes);
    }
    return status;
  }

  bool send(const Copy& copy, Pointer to, const Copier& copier) {
    const CopyKernelArguments arguments{to, copy.from, copy.bytes};
    Command command;
    command.key.stream = copy.stream;
    command.key.function = copier.kernel;
    command.key.block = {kThreads, 1, 1};
    command.key.early = copier.early;
    command.grid = {1, 1, 1};
    command.arguments.assign(reinterpret_cast<const char*>(&arguments), sizeof arguments);
    Fence::pass();
    if (vendor_.submit(command) != kSuccess) return false;
    ++made_;
    return true;
  }

  // Through the later passes, which may have the error of a launch that they held.
  Result wait_for(Stream stream) {
    const auto synchronize = [&](Wait&) { return vendor_.wait_for(stream); };
    Wait request{Wait::For::stream, true, stream, Send<Wait>(&synchronize)};
    return Pass::wait(request);
  }

  void step_aside(const std::string& cause) {
    session_.recording.warn("Small copies were left to the driver: " + cause + ".");
  }

  static inline thread_local Latest latest_{};  // this thread's launch, until it has waited

  Session& session_;
  const Vendor& vendor_;
  Count& made_;
  std::atomic<uint64_t> launches_{0};

  std::mutex mutex_;
  std::map<Context, std::shared_ptr<Copier>> copiers_;
};

}  // namespace

std::unique_ptr<Pass> make_small_copies(Session& session, Lines& lines) {
  if (lines.empty()) return nullptr;
  session.allocations.keep();
  return std::make_unique<SmallCopies>(session);
}

}  // namespace gridwright
