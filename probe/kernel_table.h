// What is known of each kernel, found from its handle without a lock.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "identity.h"
#include "records.h"

namespace gridwright {

struct Device {
  int ordinal;
  std::string vendor, name, architecture, uuid;
  uint32_t multiprocessors, warp_size, threads_per_multiprocessor, blocks_per_multiprocessor;
};

// A rule that names a kernel's symbol, and suits its device.
struct Candidate {
  uint32_t rule;
  bool same_holder;
};

// One kernel on one device. Only the first four fields are filled in unless it is of interest.
struct Kernel {
  const void* handle = nullptr;
  int device = 0;
  std::string symbol;
  bool of_interest = false;  // it is traced, or a rule names it

  Holder::Shared holder;
  uint32_t max_threads = 0;
  Pin pin = Pin::none;  // compiled in
  uint32_t multiprocessors = 0;
  std::vector<Candidate> candidates;
  TextId symbol_text = 0;
  mutable std::atomic<uint32_t> recorded_pins{0};  // a bit for each Pin
};

class KernelTable {
 public:
  // Null if the kernel is not known.
  const Kernel* find(const void* handle, int device);
  const Kernel& add(std::unique_ptr<Kernel> kernel);
  // A driver gives a handle out again once its code is unloaded.
  void forget(const void* handle);

 private:
  static constexpr size_t kSlotBits = 13, kSlots = 1 << kSlotBits, kProbes = 8;
  using Slot = std::atomic<const Kernel*>;

  Slot& slot(const void* handle, size_t probe);
  const Kernel* find_locked(const void* handle, int device);

  // A cache in front of `kernels_`.
  std::array<Slot, kSlots> slots_{};

  std::mutex mutex_;
  std::multimap<const void*, const Kernel*> kernels_;
  // Never freed, as another thread or a graph may still be looking at a forgotten one.
  std::vector<std::unique_ptr<Kernel>> owned_;
};

}  // namespace gridwright
