#include "cuda/graphs.h"

#include <algorithm>
#include <utility>

namespace gridwright::cuda {

void Graphs::captured_repeats(Graph graph, const std::vector<GraphNode>& nodes) {
  const std::lock_guard lock(mutex_);
  for (size_t index = 1; index < nodes.size(); ++index) repeats_[graph][nodes[index]] = nodes[0];
}

void Graphs::instantiated(GraphExec exec, Graph graph) {
  if (!session_.tracing() && session_.schedule.rules.empty()) return;
  forget(exec);  // one of the same address may have gone with its context
  auto executable = std::make_shared<Executable>();
  read_nodes(graph, true, executable->nodes);

  const std::lock_guard lock(mutex_);
  if (!session_.schedule.rules.empty()) {
    executable->source = graph;
    sources_.insert(graph);
  }
  executables_[exec] = std::move(executable);
}

void Graphs::read_nodes(Graph graph, bool reachable, std::vector<Node>& nodes) {
  size_t count = 0;
  driver_.graph_nodes(graph, nullptr, &count);
  std::vector<GraphNode> handles(count);
  if (count == 0 || driver_.graph_nodes(graph, handles.data(), &count) != kSuccess) return;

  Repeats repeats;
  if (const std::lock_guard lock(mutex_); repeats_.count(graph)) repeats = repeats_[graph];

  for (const GraphNode handle : handles) {
    int type = -1;
    driver_.node_type(handle, &type);
    Graph child;
    if (type == kKernelNode && !repeats.count(handle)) {
      nodes.push_back(read_kernel_node(handle, reachable));
      for (const auto& [repeat, original] : repeats) {
        if (original == handle)
          nodes.back().instances.push_back({repeat, nodes.back().request.shape});
      }
    } else if (type == kChildGraphNode && driver_.child_graph(handle, &child) == kSuccess) {
      read_nodes(child, false, nodes);
    } else if (type == kConditionalNode && !session_.schedule.rules.empty()) {
      session_.recording.warn("Kernels inside a graph's conditional nodes keep their own sizes.");
    }
  }
}

Graphs::Node Graphs::read_kernel_node(GraphNode handle, bool reachable) {
  const auto attribute = [&](int which) {
    AttributeValue value{};
    driver_.node_attribute(handle, which, &value);
    return value;
  };
  KernelNodeParams params{};
  driver_.node_params(handle, &params);
  // An update from the host would undo those made on the device.
  Node node{{}, {{handle, params.launch.shape}}, reachable && !attribute(kDeviceUpdatable).flag};
  for (const int which : {kCooperative, kClusterSize, kPreferredClusterSize}) {
    if (node.request.pin == Pin::none) node.request.pin = pin_of(which, attribute(which));
  }
  take_params(node, params);
  return node;
}

void Graphs::take_params(Node& node, const KernelNodeParams& params) {
  const auto& launch = params.launch;
  node.request = {&code_.kernel(params), launch.shape, launch.dynamic_shared, node.request.pin};
  node.instances.front().shape = launch.shape;
  node.storage.reset();
  node.settled = false;
  if (session_.rules.match(node.request) == kNoRule) return;
  if (node.reachable && save_params(node, params)) return;
  session_.recording.warn(
      "Some launches of " + node.request.kernel->symbol +
      " keep their own size: they are in a child graph, in a graph that the program updates as a "
      "whole, or in a node that was destroyed or that the GPU updates.");
}

// The program may change or free the arguments at any time, and only the driver knows their
// sizes. It copies them into any node that it makes.
bool Graphs::save_params(Node& node, const KernelNodeParams& params) {
  Graph graph;
  if (driver_.create_graph(&graph, 0) != kSuccess) return false;
  std::shared_ptr<OpaqueGraph> storage(graph, driver_.destroy_graph);
  GraphNode copy;
  if (driver_.add_kernel_node(&copy, graph, nullptr, 0, &params) != kSuccess) return false;
  if (driver_.node_params(copy, &node.params) != kSuccess) return false;
  node.storage = std::move(storage);
  return true;
}

Result Graphs::launch(Next<GraphExec, Stream>& next, GraphExec exec, Stream stream) {
  const auto executable = find(exec);
  if (!executable) return next(exec, stream);

  const std::lock_guard lock(executable->mutex);
  for (Node& node : executable->nodes) apply_rules(exec, node);
  const Result status = next(exec, stream);
  if (status != kSuccess) return status;
  for (const Node& node : executable->nodes) {
    if (!node.request.kernel->of_interest) continue;
    for (const Instance& instance : node.instances) {
      if (instance.enabled) session_.record_launch(node.request, node.decision);
    }
  }
  return status;
}

void Graphs::apply_rules(GraphExec exec, Node& node) {
  Decision& decision = node.decision;
  const bool ruled = (node.storage || node.settled) && node.wanted;
  decision = ruled ? session_.rules.decide(node.request) : Decision{node.request.shape};
  if (!node.reachable) return;
  if (decision.repeats > node.instances.size()) {
    session_.recording.warn("Some launches of " + node.request.kernel->symbol +
                            " were not repeated: their graph was not made by stream capture.");
  }
  for (size_t index = 0; index < node.instances.size(); ++index) {
    Instance& instance = node.instances[index];
    enable(exec, instance, node.wanted && index < decision.repeats);
    if (!instance.enabled || !node.storage || resize(exec, node, instance, decision.shape))
      continue;
    if (decision.shape != node.request.shape) session_.rules.refuse(decision, node.request);
    resize(exec, node, instance, decision.shape);
  }
}

bool Graphs::resize(GraphExec exec, const Node& node, Instance& instance, const Shape& shape) {
  if (instance.shape == shape) return true;
  KernelNodeParams params = node.params;
  params.launch.shape = shape;
  const bool resized = driver_.set_node_params(exec, instance.handle, &params) == kSuccess;
  instance.shape = resized ? shape : Shape{};
  return resized;
}

void Graphs::enable(GraphExec exec, Instance& instance, bool enabled) {
  if (instance.enabled == enabled) return;
  if (driver_.enable_node(exec, instance.handle, enabled) == kSuccess) instance.enabled = enabled;
}

bool Graphs::change_and_resize(GraphExec exec, GraphNode handle, const KernelNodeParams& params) {
  const auto executable = find(exec);
  if (!executable) return false;
  const std::lock_guard lock(executable->mutex);
  Node* node = find(*executable, handle);
  if (!node || !(node->storage || node->settled) || node->instances.size() > 1) return false;

  const Request request{&code_.kernel(params), params.launch.shape, params.launch.dynamic_shared,
                        node->request.pin};
  const std::optional<Shape> shape = session_.rules.steady_shape(request);
  if (!shape) return false;
  KernelNodeParams resized = params;
  resized.launch.shape = *shape;
  if (driver_.set_node_params(exec, handle, &resized) != kSuccess) return false;

  node->request = request;
  node->instances.front().shape = *shape;
  node->storage.reset();
  node->settled = true;
  return true;
}

void Graphs::node_changed(GraphExec exec, GraphNode handle, const KernelNodeParams& params) {
  const auto executable = find(exec);
  if (!executable) return;
  const std::lock_guard lock(executable->mutex);
  Node* node = find(*executable, handle);
  if (!node) return;
  for (Instance& instance : node->instances) instance.shape = {};  // repeats need the new arguments
  take_params(*node, params);
}

void Graphs::node_enabled(GraphExec exec, GraphNode handle, bool enabled) {
  const auto executable = find(exec);
  if (!executable) return;
  const std::lock_guard lock(executable->mutex);
  if (Node* node = find(*executable, handle)) {
    node->wanted = node->instances.front().enabled = enabled;
  }
}

// The driver does not tell which old node each new one was paired with, and a wrong guess would
// give a kernel another's arguments. So from here on the graph runs as the program made it.
void Graphs::updated(GraphExec exec, Graph graph) {
  const auto executable = find(exec);
  if (!executable) return;
  const std::lock_guard lock(executable->mutex);
  std::vector<Node> before = std::exchange(executable->nodes, {});
  for (Node& node : before) {
    if (!node.reachable) continue;
    for (Instance& instance : node.instances) enable(exec, instance, node.wanted);
  }
  read_nodes(graph, false, executable->nodes);
}

void Graphs::before_node_destroyed(GraphNode handle) {
  std::unique_lock listing(mutex_);
  const auto executables = executables_;
  listing.unlock();
  for (const auto& [exec, executable] : executables) {
    const std::lock_guard lock(executable->mutex);
    Node* node = find(*executable, handle);
    if (!node || !node->storage) continue;
    Instance& instance = node->instances.front();
    resize(exec, *node, instance, node->request.shape);
    enable(exec, instance, node->wanted);
    node->reachable = false;
    const KernelNodeParams params = node->params;
    take_params(*node, params);
  }
}

bool Graphs::keep_alive(Graph graph) {
  const std::lock_guard lock(mutex_);
  repeats_.erase(graph);
  return sources_.count(graph) && abandoned_.insert(graph).second;
}

void Graphs::forget(GraphExec exec) {
  std::unique_lock lock(mutex_);
  const auto entry = executables_.extract(exec);
  const Graph source = entry ? entry.mapped()->source : nullptr;
  if (!source) return;
  sources_.erase(sources_.find(source));
  const bool unused = !sources_.count(source) && abandoned_.erase(source);
  lock.unlock();
  if (unused) driver_.destroy_graph(source);
}

std::shared_ptr<Graphs::Executable> Graphs::find(GraphExec exec) {
  const std::lock_guard lock(mutex_);
  const auto found = executables_.find(exec);
  return found == executables_.end() ? nullptr : found->second;
}

Graphs::Node* Graphs::find(Executable& executable, GraphNode handle) {
  auto& nodes = executable.nodes;
  const auto is_it = [&](const Node& node) { return node.instances.front().handle == handle; };
  const auto found = std::find_if(nodes.begin(), nodes.end(), is_it);
  return found == nodes.end() ? nullptr : &*found;
}

}  // namespace gridwright::cuda
