// Sends repeated runs of launches, with the memsets and small copies between them, as graphs.
// Only CUDA can. This file picks what may be held; the Batcher decides when.
//
// pass batched-launches COUNT CLIENT...   (the driver's clients that were seen in tuning)
#include "core/clients.h"
#include "passes/batched_launches/batcher.h"

namespace gridwright {
namespace {

class BatchedLaunches : public Pass {
 public:
  BatchedLaunches(Session& session, std::set<std::string> known_clients)
      : session_(session),
        vendor_(session.vendor),
        known_clients_(std::move(known_clients)),
        clients_(session.vendor),
        batcher_(session) {}

  bool handles(const std::string&) const override { return true; }

  void start_context(Context, const Gpu&) override {
    if (!vendor_.prepare_graphs()) return batcher_.stop("it needs CUDA 12.4 or later");
    batcher_.start();
    may_hold();
  }

  Result launch(Launch& launch) override {
    if (launch.route != Route::stream) return Pass::launch(launch);
    Command command = blank_command(Command::Kind::launch, launch.stream);
    return hold_or(describe(launch, command), command, [&] { return Pass::launch(launch); });
  }

  Result memset(Memset& memset) override {
    Command command = blank_command(Command::Kind::memset, memset.stream);
    command.key.bytes = memset.element_bytes;
    command.to = memset.address;
    command.count = memset.elements;
    command.value = memset.value;
    const bool holdable = memset.elements <= kMostBytes &&
                          memset.address % memset.element_bytes == 0 &&
                          on_gpu(memset.address, memset.elements * memset.element_bytes, command,
                                 memset.asynchronous);
    return hold_or(holdable, command, [&] { return Pass::memset(memset); });
  }

  Result copy(Copy& copy) override {
    Command command = blank_command(Command::Kind::copy, copy.stream);
    command.to = copy.to;
    command.from = copy.from;
    command.count = copy.bytes;
    const bool holdable = (copy.kind == CopyKind::on_device || copy.kind == CopyKind::inferred) &&
                          on_gpu(copy.to, copy.bytes, command, copy.asynchronous) &&
                          on_gpu(copy.from, copy.bytes, command, copy.asynchronous);
    return with_late_error(hold_or(holdable, command, [&] { return Pass::copy(copy); }));
  }

  Result wait(Wait& wait) override { return with_late_error(Pass::wait(wait)); }

  Result other(PlainCall& call) override {
    Fence::pass();
    return Pass::other(call);
  }

  void unload_code() override { batcher_.forget(); }

  Result end_context(ContextEnd& end) override {
    batcher_.forget();
    return Pass::end_context(end);
  }

  Result finish(PlainCall& exit) override {
    batcher_.stop();
    return Pass::finish(exit);
  }

 private:
  static constexpr size_t kMostBytes = 1 << 20;  // of a memset or copy; larger ones gain nothing

  Command blank_command(Command::Kind kind, Stream stream) const {
    return {{kind, vendor_.current_context(), stream}};
  }

  template <class Send>
  Result hold_or(bool holdable, const Command& command, Send send) {
    // The timer could not name another thread's own stream.
    const Stream stream = command.key.stream;
    if (!holdable || to_pointer(stream) == kPerThreadStream || !command.key.context ||
        (!is_legacy(stream) && vendor_.context_of(stream) != command.key.context) || !may_hold()) {
      Fence::pass();
      return send();
    }
    if (batcher_.offer(command)) return kSuccess;
    const Result status = send();
    if (status != kSuccess) batcher_.refused();
    return status;
  }

  bool may_hold() {
    const auto appeared = [&](const std::string& client) {
      if (known_clients_.count(client)) return;
      batcher_.stop(client + " was not seen in tuning, and its work could overtake held launches");
    };
    return !batcher_.stopped() && clients_.look(appeared);
  }

  // False if a node of a graph cannot stand for the launch, or the driver would refuse its grid.
  bool describe(const Launch& launch, Command& command) {
    const auto [x, y, z] = command.grid = launch.shape.grid;
    if (launch.pin != Pin::none || !x || !y || !z || x > INT32_MAX || y > 65535 || z > 65535) {
      return false;
    }
    Command::Key& key = command.key;
    for (unsigned index = 0; index < launch.attribute_count; ++index) {
      if (launch.attributes[index].id != kEarlyLaunch) return false;
      key.early = launch.attributes[index].value.flag;
    }
    if (launch.arguments.pointers) {
      const Parameters* parameters = session_.parameters(*launch.kernel);
      if (!parameters) return false;
      command.arguments.assign(packed_size(*parameters), '\0');
      if (!launch.arguments.pack(*parameters, command.arguments.data())) return false;
    } else {
      command.arguments = launch.arguments.packed;
    }
    key.kernel = launch.kernel;
    key.function = launch.function;
    key.block = launch.shape.block;
    key.dynamic_shared = launch.dynamic_shared;
    key.bytes = command.arguments.size();
    key.attribute_changes = session_.attribute_changes;
    return true;
  }

  // Even the synchronous calls return early for device memory, unless a program asks otherwise.
  bool on_gpu(Pointer address, size_t bytes, const Command& command, bool asynchronous) {
    if (!bytes || bytes > kMostBytes) return false;
    const auto found = session_.allocations.find(address, bytes, command.key.context);
    int synchronous = 0;
    return found && found->kind == Memory::device &&
           (asynchronous ||
            (vendor_.pointer_attribute(&synchronous, kSynchronousMemory, address) == kSuccess &&
             !synchronous)) &&
           !vendor_.is_capturing(command.key.stream);
  }

  Result with_late_error(Result status) {
    if (status != kSuccess && status != kNotReady) return status;
    const Result late = batcher_.take_error();
    return late ? late : status;
  }

  Session& session_;
  const Vendor& vendor_;
  const std::set<std::string> known_clients_;
  ClientWatch clients_;
  Batcher batcher_;
};

}  // namespace

std::unique_ptr<Pass> make_batched_launches(Session& session, Lines& lines) {
  if (lines.empty()) return nullptr;
  const std::vector<std::string> names = lines.front().texts();
  std::set<std::string> clients(names.begin(), names.end());
  session.allocations.keep();
  return std::make_unique<BatchedLaunches>(session, std::move(clients));
}

}  // namespace gridwright
