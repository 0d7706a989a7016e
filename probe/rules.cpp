#include "rules.h"

#include <algorithm>

namespace gridwright {
namespace {

// No driver takes the largest value, so an overflow ends as a refusal.
uint32_t saturate(uint64_t size) {
  return static_cast<uint32_t>(std::min<uint64_t>(size, UINT32_MAX));
}

Dim covering_grid(const Shape& asked, const Dim& block) {
  Dim grid;
  for (size_t axis = 0; axis < grid.size(); ++axis) {
    const uint64_t threads = uint64_t{asked.grid[axis]} * asked.block[axis];
    grid[axis] = saturate((threads + block[axis] - 1) / block[axis]);
  }
  return grid;
}

Dim grid_for(const Step& step, const Request& request, const Dim& block) {
  Dim named = step.grid;
  if (step.per_multiprocessor) {
    named[0] = saturate(uint64_t{named[0]} * request.kernel->multiprocessors);
  }
  Dim grid = request.shape.grid;
  switch (step.grid_mode) {
    case GridMode::keep:
      break;
    case GridMode::fixed:
      return named;
    case GridMode::cover:
      return covering_grid(request.shape, block);
    case GridMode::at_most:
      grid = covering_grid(request.shape, block);
      for (size_t axis = 0; axis < grid.size(); ++axis)
        grid[axis] = std::min(grid[axis], named[axis]);
      break;
    case GridMode::half:
      uint32_t& longest = *std::max_element(grid.begin(), grid.end());
      longest -= longest / 2;
      break;
  }
  return grid;
}

Shape resize(const Step& step, const Request& request) {
  if (request.effective_pin() != Pin::none) return request.shape;
  // The host sized dynamic shared memory for the block that it asked for.
  const Dim block = step.block && !request.dynamic_shared ? *step.block : request.shape.block;
  return {grid_for(step, request, block), block};
}

bool can_run(const Shape& shape, const Kernel& kernel) {
  const uint64_t threads = volume(shape.block);
  return volume(shape.grid) > 0 && threads > 0 && threads <= kernel.max_threads;
}

void raise(Count& flag) {
  if (!flag.load(std::memory_order_relaxed)) flag = 1;
}

}  // namespace

Pin pin_of(int attribute, const AttributeValue& value) {
  if (attribute == kCooperative && value.flag) return Pin::cooperative;
  const bool is_cluster = attribute == kClusterSize || attribute == kPreferredClusterSize;
  return is_cluster && volume(value.size) > 1 ? Pin::cluster : Pin::none;
}

Pin pin_of(const LaunchAttribute* attributes, unsigned count) {
  Pin pin = Pin::none;
  for (unsigned index = 0; attributes && index < count && pin == Pin::none; ++index) {
    pin = pin_of(attributes[index].id, attributes[index].value);
  }
  return pin;
}

Rules::Rules(const std::vector<Rule>& rules, Recording& recording)
    : rules_(rules), recording_(recording), states_(rules.size()) {
  for (uint32_t index = 0; index < rules.size(); ++index) {
    by_symbol_[rules[index].symbol].push_back(index);
    states_[index].refused = std::vector<std::atomic<bool>>(rules[index].steps.size());
  }
}

std::vector<Candidate> Rules::candidates(const Kernel& kernel, const Device& device) const {
  std::vector<Candidate> found;
  if (!names(kernel.symbol)) return found;
  for (const uint32_t index : by_symbol_.at(kernel.symbol)) {
    const Rule& rule = rules_[index];
    if (rule.architecture && *rule.architecture != device.architecture) continue;
    found.push_back({index, !rule.holder || *rule.holder == kernel.holder->identity()});
  }
  return found;
}

int32_t Rules::match(const Request& request) {
  // A launch that fails as it stands must not be mended into one that runs.
  if (!can_run(request.shape, *request.kernel)) return kNoRule;
  for (const Candidate& candidate : request.kernel->candidates) {
    const Rule& rule = rules_[candidate.rule];
    if (rule.block && *rule.block != request.shape.block) continue;
    if (rule.grid && *rule.grid != request.shape.grid) continue;
    if (candidate.same_holder) return candidate.rule;
    raise(recording_.counts(candidate.rule).other_holder);
  }
  return kNoRule;
}

uint32_t Rules::most_repeats(int32_t rule) const {
  uint32_t most = 1;
  if (rule == kNoRule) return most;
  for (const Step& step : rules_[rule].steps) most = std::max(most, step.repeats);
  return most;
}

std::optional<Shape> Rules::steady_shape(const Request& request) {
  const int32_t rule = match(request);
  if (rule == kNoRule) return {};
  const std::vector<Step>& steps = rules_[rule].steps;
  if (steps.size() != 1 || steps[0].repeats != 1) return {};
  const Shape shape = resize(steps[0], request);
  if (!can_run(shape, *request.kernel)) return {};
  return shape;
}

Decision Rules::decide(const Request& request) {
  Decision decision{request.shape};
  decision.rule = match(request);
  if (decision.rule == kNoRule) return decision;

  const Rule& rule = rules_[decision.rule];
  uint64_t tick = recording_.counts(decision.rule).matched++;
  if (rule.clock) tick = states_[*rule.clock].clock++;
  decision.tick = static_cast<int64_t>(tick);
  decision.step = static_cast<uint32_t>(tick / rule.hold % rule.steps.size());
  const Step& step = rule.steps[decision.step];
  decision.repeats = step.repeats;
  decision.shape = resize(step, request);
  if (!can_run(decision.shape, *request.kernel)) refuse(decision, request);
  return decision;
}

void Rules::refuse(Decision& decision, const Request& request) {
  const RefusalRow row{static_cast<uint32_t>(decision.rule), decision.step, decision.shape};
  decision.shape = request.shape;
  if (states_[row.rule].refused[row.step].exchange(true)) return;
  recording_.add(row);
  recording_.flush();
}

}  // namespace gridwright
