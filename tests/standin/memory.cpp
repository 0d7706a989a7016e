// The stand-in driver's memory, copies and events.
//
// An asynchronous copy of pinned memory is made as late as it may be, so that a buffer which is
// reused too early spoils the result.
#include <sys/mman.h>

#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <utility>

#include "state.h"

namespace gridwright {
struct OpaqueEvent {
  uint64_t copies = 0;  // how many late ones had been asked for
  uint64_t time = 0;
};
}  // namespace gridwright

namespace standin {
namespace {

// Real allocations have neighbours too, so a small overrun goes unpunished.
constexpr size_t kSlackBytes = 64 << 20;
constexpr unsigned kHostMemory = 1;
constexpr int kDeviceOrdinal = 9;
constexpr uint64_t kHungNanoseconds = 1'000'000'000'000;  // a kernel that takes longer never ends

struct Block {
  size_t bytes;
  unsigned type;
  bool mapped = false;
};

auto& blocks = *new std::map<Pointer, Block>;
size_t used_bytes = 0;
auto& late_copies = *new std::deque<std::function<void()>>;
uint64_t late_copies_made = 0;

size_t total_bytes() {
  return std::strtoull(getenv("STANDIN_MEMORY") ?: "0", nullptr, 10) ?: 1ul << 40;
}

unsigned type_of(Pointer address) {
  auto block = blocks.upper_bound(address);
  if (block == blocks.begin()) return 0;
  --block;
  return address - block->first < block->second.bytes ? block->second.type : 0;
}

void make_late_copy() {
  late_copies.front()();
  late_copies.pop_front();
  ++late_copies_made;
}

Result allocate(Pointer* pointer, size_t bytes, unsigned type) {
  const Call call(type == kHostMemory ? "cuMemHostAlloc" : "cuMemAlloc_v2");
  if (driver_acts("slow-allocations")) spend(100);
  if (type == kHostMemory ? driver_acts("no-pinned") : bytes > total_bytes() - used_bytes) {
    return kOutOfMemory;
  }
  void* memory = mmap(nullptr, bytes + kSlackBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  blocks[Pointer(memory)] = {bytes, type};
  if (type == kDeviceMemory) used_bytes += bytes;
  return give(pointer, Pointer(memory));
}

Result copy(const char* name, Pointer to, Pointer from, size_t bytes, Stream stream, bool waits) {
  const Call call(name, true);
  if (const Result error = broken()) return error;
  Activity work{type_of(from) != kDeviceMemory ? Activity::copy_in
                : type_of(to) != kDeviceMemory ? Activity::copy_out
                                               : Activity::copy_on_device};
  work.bytes = bytes;
  work.pinned = type_of(from) == kHostMemory || type_of(to) == kHostMemory;
  late_copies.push_back([=] { std::memcpy((void*)to, (void*)from, bytes); });
  if (waits || !work.pinned) make_late_copies();
  const bool pageable = !work.pinned && work.kind != Activity::copy_on_device;
  const double handover = driver_acts("slow-copies") ? 8 : 0;
  enqueue(work, stream, 1 + handover + bytes * (pageable ? 1e-4 : 2e-5));
  return waits || pageable ? wait_for(stream_of(stream)) : kSuccess;
}

Result fill(const char* name, const MemsetNodeParams& params, Stream stream) {
  const Call call(name);
  run_memset(params, stream);
  return broken();
}

}  // namespace

void make_late_copies() {
  while (!late_copies.empty()) make_late_copy();
}

void free_everything() {
  make_late_copies();
  used_bytes = 0;
  for (const auto& [pointer, block] : std::exchange(blocks, {})) {
    if (block.mapped) {  // it outlives its context
      blocks[pointer] = block;
      used_bytes += block.bytes;
    } else {
      munmap((void*)pointer, block.bytes + kSlackBytes);
    }
  }
}

void run_memset(const MemsetNodeParams& params, Stream stream) {
  auto* const start = reinterpret_cast<char*>(params.address);
  Activity work{Activity::memset};
  work.bytes = params.width * params.element_bytes;
  if (params.element_bytes == 1) std::memset(start, params.value, work.bytes);
  for (size_t at = 0; params.element_bytes > 1 && at < work.bytes; at += params.element_bytes) {
    std::memcpy(start + at, &params.value, params.element_bytes);
  }
  enqueue(work, stream, 1);
}

void run_copy(Pointer to, Pointer from, size_t bytes, Stream stream) {
  std::memcpy((void*)to, (void*)from, bytes);
  Activity work{Activity::copy_on_device};
  work.bytes = bytes;
  enqueue(work, stream, 0.01 + bytes * 1e-6);
}

extern "C" {

Result cuMemAlloc_v2(Pointer* pointer, size_t bytes) {
  return allocate(pointer, bytes, kDeviceMemory);
}
Result cuMemAllocManaged(Pointer* pointer, size_t bytes, unsigned) {
  return cuMemAlloc_v2(pointer, bytes);
}
Result cuMemAllocAsync(Pointer* pointer, size_t bytes, Stream) {
  return cuMemAlloc_v2(pointer, bytes);
}
Result cuMemHostAlloc(Pointer* pointer, size_t bytes, unsigned) {
  return allocate(pointer, bytes, kHostMemory);
}

Result cuMemAllocPitch_v2(Pointer* pointer, size_t* pitch, size_t width, size_t height, unsigned) {
  *pitch = (width + 511) / 512 * 512;
  return cuMemAlloc_v2(pointer, *pitch * height);
}

Result cuMemFree_v2(Pointer pointer) {
  const Call call("cuMemFree_v2");
  if (driver_acts("slow-allocations")) spend(100);
  if (!blocks.count(pointer) || blocks[pointer].mapped) return kInvalidValue;
  const auto entry = blocks.extract(pointer);
  munmap((void*)pointer, entry.mapped().bytes + kSlackBytes);
  if (entry.mapped().type == kDeviceMemory) used_bytes -= entry.mapped().bytes;
  return broken();
}

Result cuMemFreeAsync(Pointer pointer, Stream) { return cuMemFree_v2(pointer); }
Result cuMemFreeHost(Pointer pointer) { return cuMemFree_v2(pointer); }

Result cuMemGetAllocationGranularity(size_t* bytes, const void*, int) {
  return give(bytes, size_t{2} << 20);
}

// The program brings host memory of its own. Only compressible mappings are kept track of.
Result cuMemMap(Pointer address, size_t bytes, size_t, unsigned long long handle,
                unsigned long long) {
  const std::lock_guard lock(driver_mutex());
  if (handle != kCompressibleHandle) return kSuccess;
  blocks[address] = {bytes, kDeviceMemory, true};
  used_bytes += bytes;
  return kSuccess;
}

Result cuMemUnmap(Pointer address, size_t bytes) {
  const std::lock_guard lock(driver_mutex());
  if (blocks.count(address) && blocks[address].mapped) used_bytes -= bytes, blocks.erase(address);
  return kSuccess;
}

Result cuIpcGetMemHandle(void*, Pointer inside) {
  const std::lock_guard lock(driver_mutex());
  return (--blocks.upper_bound(inside))->second.mapped ? kInvalidValue : kSuccess;
}

Result cuMemGetInfo_v2(size_t* free, size_t* total) {
  const std::lock_guard lock(driver_mutex());
  *free = total_bytes() - used_bytes;
  return give(total, total_bytes());
}

Result cuMemGetAddressRange_v2(Pointer* base, size_t* bytes, Pointer inside) {
  const auto& [start, block] = *--blocks.upper_bound(inside);
  *base = start;
  return give(bytes, block.bytes);
}

Result cuPointerGetAttribute(void* value, int which, Pointer address) {
  const std::lock_guard lock(driver_mutex());
  if (which == kDeviceOrdinal) return give(static_cast<int*>(value), current_context()->device);
  if (!type_of(address)) return kInvalidValue;
  return give(static_cast<unsigned*>(value), which == kMemoryType ? type_of(address) : 0);
}

Result cuMemsetD8Async(Pointer to, unsigned char value, size_t count, Stream stream) {
  return fill(__func__, {to, 0, value, 1, count, 1}, stream);
}
Result cuMemsetD32Async(Pointer to, unsigned value, size_t count, Stream stream) {
  return fill(__func__, {to, 0, value, 4, count, 1}, stream);
}
Result cuStreamWriteValue32_v2(Stream stream, Pointer to, unsigned value, unsigned) {
  const Call call(__func__);
  return give(reinterpret_cast<unsigned*>(to), value);
}

Result cuMemcpyHtoD_v2(Pointer to, const void* from, size_t bytes) {
  return copy(__func__, to, Pointer(from), bytes, nullptr, true);
}
Result cuMemcpyHtoDAsync_v2(Pointer to, const void* from, size_t bytes, Stream stream) {
  return copy(__func__, to, Pointer(from), bytes, stream, false);
}
Result cuMemcpyDtoH_v2(void* to, Pointer from, size_t bytes) {
  return copy(__func__, Pointer(to), from, bytes, nullptr, true);
}
Result cuMemcpyDtoHAsync_v2(void* to, Pointer from, size_t bytes, Stream stream) {
  return copy(__func__, Pointer(to), from, bytes, stream, false);
}
Result cuMemcpyDtoDAsync_v2(Pointer to, Pointer from, size_t bytes, Stream stream) {
  const Call call(__func__);
  spend(-2);  // free, as replay copies variables between its events
  run_copy(to, from, bytes, stream);
  return broken();
}
Result cuMemcpyAsync(Pointer to, Pointer from, size_t bytes, Stream stream) {
  return copy(__func__, to, from, bytes, stream, false);
}

Result cuLaunchHostFunc(Stream, void (*function)(void*), void* argument) {
  const std::lock_guard lock(driver_mutex());
  late_copies.push_back([=] { function(argument); });
  return kSuccess;
}

// Events take no simulated time, since how often one is asked about depends on real time.

Result cuEventCreate(Event* event, unsigned) { return give(event, new OpaqueEvent); }

Result cuEventRecord(Event event, Stream stream) {
  const std::lock_guard lock(driver_mutex());
  *event = {late_copies_made + late_copies.size(),
            std::max(standin_now(), stream_of(stream).free_at)};
  return kSuccess;
}

Result cuStreamWaitEvent(Stream, Event, unsigned) { return kSuccess; }

Result cuEventQuery(Event event) {
  const std::lock_guard lock(driver_mutex());
  if (event->time > standin_now() + kHungNanoseconds) return kNotReady;
  if (late_copies_made >= event->copies) return wait_for({0, nullptr, event->time});
  make_late_copy();
  return kNotReady;
}

Result cuEventElapsedTime(float* milliseconds, Event start, Event end) {
  return give(milliseconds, (end->time - start->time) * 1e-6);
}

Result cuEventSynchronize(Event event) {
  Result status;
  while ((status = cuEventQuery(event)) == kNotReady) {
  }
  return status;
}
}

}  // namespace standin
