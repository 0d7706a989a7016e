#include "cuda/tracer.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "core/threads.h"
#include "passes/small_copies/kernel.h"

namespace gridwright::cuda {
namespace {

constexpr int kOldestCupti = 12;
constexpr size_t kBufferBytes = 1 << 20;
constexpr useconds_t kFlushPeriod = 250'000;
// At exit, running kernels get this long to end. Waiting for the GPU itself could last for ever.
constexpr useconds_t kLastWait = 500'000, kLastWaitStep = 2'000;

struct Source {
  std::string path;
  int flags;
};

// A second CUPTI beside the program's own would fight with it, so a loaded one comes first.
// One that is newer than the driver cannot work.
std::vector<Source> cupti_sources(const Schedule& schedule, int driver_major) {
  std::vector<Source> loaded, others;
  for (int major = driver_major; major >= kOldestCupti; --major) {
    const std::string name = "libcupti.so." + std::to_string(major);
    loaded.push_back({name, RTLD_NOLOAD});
    others.push_back({name, 0});
    for (const std::string& path : schedule.libraries) {
      if (path.substr(path.rfind('/') + 1) == name) others.push_back({path, 0});
    }
  }
  loaded.insert(loaded.end(), others.begin(), others.end());
  return loaded;
}

std::string cupti_advice(std::optional<int> status, int driver_major) {
  const std::string major = std::to_string(driver_major);
  if (!status) {
    return "No kernel was timed: CUPTI (libcupti.so." + major + ") was not found. Set CUDA_HOME " +
           "to a CUDA toolkit, or run: pip install 'gridwright[cuda" + major + "]'";
  }
  if (*status == cupti::kMultipleSubscribers) {
    return "No kernel was timed: another profiler holds CUPTI. Run without nsys, ncu or the "
           "program's own profiler.";
  }
  return "No kernel was timed: CUPTI failed to start, with error " + std::to_string(*status) +
         ". Stop other profilers, and set CUDA_HOME to a toolkit that suits this driver and GPU.";
}

// Null for the many calls that only ask the driver something.
std::optional<CallKind> kind_of_call(std::string_view name) {
  static constexpr std::pair<std::string_view, CallKind> kParts[] = {
      {"GraphLaunch", CallKind::graph_launch},
      {"Graph", CallKind::other},  // ahead of the rest, for the likes of cudaGraphAddMemcpyNode
      {"LaunchKernel", CallKind::launch},
      {"LaunchCooperative", CallKind::launch},
      {"Memcpy", CallKind::copy},
      {"Memset", CallKind::memset},
      {"Synchronize", CallKind::host_wait},
      {"StreamWaitEvent", CallKind::stream_wait},
      {"EventRecord", CallKind::other},
      {"Alloc", CallKind::other},
      {"Malloc", CallKind::other},
      {"Free", CallKind::other},
      {"HostRegister", CallKind::other},
      {"CtxCreate", CallKind::other},
      {"PrimaryCtxRetain", CallKind::other},
  };
  for (const auto& [part, kind] : kParts) {
    if (name.find(part) != name.npos) return kind;
  }
  return std::nullopt;
}

Direction direction_of(cupti::CopyKind kind) {
  switch (kind) {
    case cupti::kHostToDevice:
    case cupti::kHostToArray:
      return Direction::to_device;
    case cupti::kDeviceToHost:
    case cupti::kArrayToHost:
      return Direction::to_host;
    case cupti::kArrayToArray:
    case cupti::kArrayToDevice:
    case cupti::kDeviceToArray:
    case cupti::kDeviceToDevice:
      return Direction::on_device;
    case cupti::kPeerToPeer:
      return Direction::peer;
    default:
      return Direction::other;
  }
}

int32_t pageable(const cupti::TransferRecord& copy) {
  const auto either = [&](uint8_t kind) {
    return copy.source_kind == kind || copy.destination_kind == kind;
  };
  if (either(cupti::kPageableMemory)) return 1;
  return either(cupti::kUnknownMemory) ? -1 : 0;
}

template <class T>
const T& record_as(const cupti::Record& record) {
  return reinterpret_cast<const T&>(record);
}

}  // namespace

Tracer* Tracer::start(Session& session, int driver_major) {
  std::optional<int> status;
  for (const Source& source : cupti_sources(session.schedule, driver_major)) {
    void* library = dlopen(source.path.c_str(), RTLD_LAZY | source.flags);
    if (!library) continue;
    auto* tracer = new Tracer(session, library);
    status = tracer->enable();
    if (status == cupti::kSuccess) return tracer;
    if (status == cupti::kMultipleSubscribers) break;
  }
  session.recording.warn(cupti_advice(status, driver_major));
  return nullptr;
}

std::vector<cupti::Kind> Tracer::kinds() const {
  using namespace cupti;
  if (session_.schedule.tracing == Tracing::kernels) return {kConcurrentKernel};
  return {kConcurrentKernel, kCopy,        kPeerCopy,       kMemset,
          kDriverCall,       kRuntimeCall, kSynchronization};
}

int Tracer::enable() {
  const auto requested = [](uint8_t** buffer, size_t* size, size_t* most_records) {
    *buffer = static_cast<uint8_t*>(std::malloc(kBufferBytes));
    *size = *buffer ? kBufferBytes : 0;
    *most_records = 0;
  };
  const auto completed = [](void*, uint32_t, uint8_t* buffer, size_t, size_t filled) {
    quietly([&] { active_.load()->read_buffer(buffer, filled); });
    std::free(buffer);
  };
  active_ = this;
  cupti_.set_thread_id_type(cupti::kSystemThreadIds);
  if (const int status = cupti_.register_callbacks(requested, completed)) return status;
  for (const cupti::Kind kind : kinds()) {
    const int status = cupti_.enable(kind);
    if (status == cupti::kSuccess) continue;
    if (kind == cupti::kConcurrentKernel) return status;
    session_.recording.warn("CUPTI would not record some copies or host calls (error " +
                            std::to_string(status) + "), so they are missing from the trace.");
  }
  flush_in_background();
  return cupti::kSuccess;
}

void Tracer::flush_in_background() {
  start_thread([this] {
    for (;;) {
      usleep(kFlushPeriod);
      quietly([&] { flush(); });
    }
  });
}

void Tracer::flush() {
  const std::lock_guard lock(flush_mutex_);
  if (finished_) return;
  if (session_.recording.header().hit_limit && !std::exchange(disabled_, true)) {
    for (const cupti::Kind kind : kinds()) cupti_.disable(kind);
  }
  cupti_.flush_all(0);
  session_.recording.flush();
}

void Tracer::finish() {
  const std::lock_guard lock(flush_mutex_);
  finished_ = true;
  for (useconds_t waited = 0; waited < kLastWait; waited += kLastWaitStep) {
    if (cupti_.flush_all(0) != cupti::kSuccess || kernels_ >= session_.launches_recorded()) break;
    usleep(kLastWaitStep);
  }
  cupti_.flush_all(cupti::kFlushForced);
}

void Tracer::read_buffer(uint8_t* buffer, size_t filled) {
  const std::lock_guard lock(read_mutex_);
  cupti::Record* record = nullptr;
  while (cupti_.next_record(buffer, filled, &record) == cupti::kSuccess) read_record(*record);
  size_t dropped = 0;
  cupti_.dropped(nullptr, 0, &dropped);
  session_.recording.header().dropped += dropped;
}

void Tracer::read_record(const cupti::Record& record) {
  switch (record.kind) {
    case cupti::kConcurrentKernel:
      return read_kernel(record_as<cupti::KernelRecord>(record));
    case cupti::kCopy:
    case cupti::kMemset: {
      const auto& transfer = record_as<cupti::TransferRecord>(record);
      return read_transfer(transfer, transfer.correlation);
    }
    case cupti::kPeerCopy: {
      const auto& copy = record_as<cupti::PeerCopyRecord>(record);
      return read_transfer(copy.transfer, copy.correlation);
    }
    case cupti::kDriverCall:
    case cupti::kRuntimeCall:
      return read_call(record_as<cupti::CallRecord>(record));
    case cupti::kSynchronization: {
      const auto& wait = record_as<cupti::SynchronizationRecord>(record);
      if (wait.stream != kNoStream) session_.recording.add(WaitRow{wait.correlation, wait.stream});
      return;
    }
  }
}

// A forced flush also hands over work that has not ended, with no times.
bool Tracer::ended(const Work& work) {
  const bool timed = work.start != 0 && work.end >= work.start;
  if (!timed) ++session_.recording.header().dropped;
  return timed;
}

void Tracer::read_kernel(const cupti::KernelRecord& record) {
  if (record.symbol && record.symbol == std::string_view(kCopyKernel)) return;  // the probe's own
  ++kernels_;
  const Work work{record.start, record.end, record.device, record.stream, record.correlation};
  if (!ended(work)) return;
  Recording& recording = session_.recording;
  recording.add(KernelRow{work, record.graph_node, record.shape,
                          recording.text(record.symbol ? record.symbol : ""), record.registers,
                          record.static_shared, record.dynamic_shared});
}

void Tracer::read_transfer(const cupti::TransferRecord& record, uint32_t correlation) {
  const Work work{record.start, record.end, record.device, record.stream, correlation};
  if (!ended(work)) return;
  if (record.kind == cupti::kMemset) return session_.recording.add(MemsetRow{work, record.bytes});
  session_.recording.add(
      CopyRow{work, record.bytes, direction_of(record.copy_kind), pageable(record)});
}

void Tracer::read_call(const cupti::CallRecord& record) {
  const int domain =
      record.kind == cupti::kDriverCall ? cupti::kDriverDomain : cupti::kRuntimeDomain;
  const auto [entry, is_new] = call_names_.try_emplace({domain, record.callback});
  if (is_new) entry->second = name_call(domain, record.callback);
  const auto& name = entry->second;
  if (!name || record.start == 0 || record.end < record.start) return;
  session_.recording.add(
      CallRow{record.start, record.end, record.correlation, record.thread, name->text, name->kind});
}

std::optional<Tracer::CallName> Tracer::name_call(int domain, uint32_t callback) {
  const char* spelt = nullptr;
  if (cupti_.callback_name(domain, callback, &spelt) != cupti::kSuccess) return std::nullopt;
  std::string_view name = spelt;
  name = name.substr(0, name.find('_', name.find("cu")));  // as in cudaMemcpy_ptds_v7000
  const auto kind = kind_of_call(name);
  if (!kind) return std::nullopt;
  return CallName{session_.recording.text(name), *kind};
}

}  // namespace gridwright::cuda
