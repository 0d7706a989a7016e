// Turns the schedule's rules into a decision for each launch, with no lock and no system call.
#pragma once

#include "common_api.h"
#include "kernel_table.h"
#include "recording.h"
#include "schedule.h"

namespace gridwright {

// A launch as the program asked for it.
struct Request {
  const Kernel* kernel;
  Shape shape;
  uint32_t dynamic_shared;
  Pin pin;                           // from the launch's attributes
  std::optional<uint64_t> stream{};  // to be recorded, where the vendor's timer does not tell it

  Pin effective_pin() const { return pin == Pin::none ? kernel->pin : pin; }
};

// What a launch's attributes mean for resizing.
Pin pin_of(int attribute, const AttributeValue& value);
Pin pin_of(const LaunchAttribute* attributes, unsigned count);

constexpr int32_t kNoRule = -1;

struct Decision {
  Shape shape;
  uint32_t repeats = 1;
  int32_t rule = kNoRule;
  uint32_t step = 0;
  int64_t tick = -1;
};

class Rules {
 public:
  Rules(const std::vector<Rule>& rules, Recording& recording);

  bool names(const std::string& symbol) const { return by_symbol_.count(symbol) != 0; }
  std::vector<Candidate> candidates(const Kernel& kernel, const Device& device) const;

  // The first rule that matches, or kNoRule. It does not tick.
  int32_t match(const Request& request);
  uint32_t most_repeats(int32_t rule) const;
  // The shape that every launch of this request gets, where its rule has only that one step.
  std::optional<Shape> steady_shape(const Request& request);

  // Ticks the matching rule. A size that the kernel's limits forbid is refused here.
  Decision decide(const Request& request);
  // Records that the decision's size cannot be had, and goes back to the program's own.
  void refuse(Decision& decision, const Request& request);

 private:
  struct alignas(64) State {
    Count clock{0};
    std::vector<std::atomic<bool>> refused;  // for each step
  };

  const std::vector<Rule>& rules_;
  Recording& recording_;
  std::vector<State> states_;
  std::map<std::string, std::vector<uint32_t>> by_symbol_;
};

}  // namespace gridwright
