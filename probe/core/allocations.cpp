#include "core/allocations.h"

namespace gridwright {
namespace {

// One array can span several mappings or registrations, and the same memory can be mapped twice.
// So all of them count as one region.
constexpr uint64_t kSharedRegion = 1;

struct RememberedRegion {
  Pointer address;
  uint64_t generation, region;
};

constexpr int kRememberedBits = 6;
thread_local RememberedRegion remembered_regions[1 << kRememberedBits];

}  // namespace

std::optional<Allocation> Allocations::find(Pointer address) {
  const std::lock_guard lock(mutex_);
  const auto entry = holding(table_, address);
  if (entry == table_.end()) return std::nullopt;
  return entry->second;
}

std::optional<Allocation> Allocations::find(Pointer address, size_t bytes, Context context) {
  const auto found = find(address);
  const bool holds_all =
      found && found->context == context && bytes <= found->base + found->bytes - address;
  return holds_all ? found : std::nullopt;
}

std::vector<Allocation> Allocations::list(Context context) {
  const std::lock_guard lock(mutex_);
  std::vector<Allocation> listed;
  for (const auto& [base, allocation] : table_) {
    if (!context || allocation.context == context) listed.push_back(allocation);
  }
  return listed;
}

uint64_t Allocations::region_of(Pointer address) {
  auto& remembered = remembered_regions[address * 0x9e3779b97f4a7c15 >> (64 - kRememberedBits)];
  const uint64_t generation = generation_.load(std::memory_order_acquire);
  if (remembered.address == address && remembered.generation == generation) {
    return remembered.region;
  }
  const auto allocation = find(address);
  if (!allocation) return 0;
  const bool shared = allocation->kind == Memory::mapping || allocation->kind == Memory::registered;
  remembered = {address, generation, shared ? kSharedRegion : allocation->base};
  return remembered.region;
}

void Allocations::add(const Allocation& allocation) {
  const std::lock_guard lock(mutex_);
  // Whatever it overlaps was freed in a way that no hook sees, such as by a graph.
  auto stale = holding(table_, allocation.base);
  if (stale == table_.end()) stale = table_.lower_bound(allocation.base);
  while (stale != table_.end() && stale->first < allocation.base + allocation.bytes) {
    stale = erase(stale);
  }
  table_.emplace(allocation.base, allocation);
}

std::vector<Allocation> Allocations::remove(Pointer start, size_t bytes) {
  const std::lock_guard lock(mutex_);
  std::vector<Allocation> removed;
  auto entry = table_.lower_bound(start);
  for (; entry != table_.end() && entry->first - start < bytes; entry = erase(entry)) {
    removed.push_back(entry->second);
  }
  return removed;
}

void Allocations::context_ended(Context context) {
  const std::lock_guard lock(mutex_);
  for (auto entry = table_.begin(); entry != table_.end();) {
    Allocation& allocation = entry->second;
    const bool survives =
        allocation.kind == Memory::mapping || allocation.kind == Memory::stream_ordered;
    if (allocation.context == context && survives) allocation.context = nullptr;
    entry = allocation.context == context ? erase(entry) : std::next(entry);
  }
}

bool Allocations::clear_red_zone(Pointer base) {
  const std::lock_guard lock(mutex_);
  const auto entry = table_.find(base);
  if (entry == table_.end() || !entry->second.red_zone) return false;
  entry->second.red_zone = 0;
  return true;
}

Allocations::Table::iterator Allocations::erase(Table::iterator entry) {
  ++generation_;
  return table_.erase(entry);
}

}  // namespace gridwright
