// Applies rules to the kernel nodes of executable graphs, just before each launch.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "cuda/code.h"

namespace gridwright::cuda {

class Graphs {
 public:
  Graphs(Session& session, const Driver& driver, Code& code)
      : session_(session), driver_(driver), code_(code) {}

  // The launches just captured in a stream, of which all but the first are the probe's repeats.
  void captured_repeats(Graph graph, const std::vector<GraphNode>& nodes);
  void instantiated(GraphExec exec, Graph graph);
  Result launch(Next<GraphExec, Stream>& next, GraphExec exec, Stream stream);

  // The program's own changes to an executable graph.
  // Makes the change and the rule's in one call, as a program may change a node before every
  // launch. False if nothing was done, and the change is to be passed on.
  bool change_and_resize(GraphExec exec, GraphNode node, const KernelNodeParams& params);
  void node_changed(GraphExec exec, GraphNode node, const KernelNodeParams& params);
  void node_enabled(GraphExec exec, GraphNode node, bool enabled);
  void updated(GraphExec exec, Graph graph);
  // Gives the node back to the program while its handle still works.
  void before_node_destroyed(GraphNode node);

  // Nodes are named by their handles in the source graph, so that must outlive its executables.
  // True if the probe takes over destroying it.
  bool keep_alive(Graph graph);
  void forget(GraphExec exec);

 private:
  // A node as the executable graph now has it.
  struct Instance {
    GraphNode handle;
    Shape shape;
    bool enabled = true;
  };

  struct Node {
    Request request;
    std::vector<Instance> instances;  // the program's node, then its repeats
    bool reachable;
    bool wanted = true;  // the program has not disabled it
    // For nodes that a rule matches. The arguments live in `storage`, a graph of the probe's own.
    KernelNodeParams params{};
    std::shared_ptr<OpaqueGraph> storage{};
    bool settled = false;  // it has its rule's only size, and so needs no storage
    Decision decision{};
  };

  struct Executable {
    Graph source = nullptr;  // null unless it must be kept alive
    std::vector<Node> nodes;
    std::mutex mutex;
  };

  using Repeats = std::map<GraphNode, GraphNode>;  // to the node that each repeats

  std::shared_ptr<Executable> find(GraphExec exec);
  static Node* find(Executable& executable, GraphNode handle);
  void read_nodes(Graph graph, bool reachable, std::vector<Node>& nodes);
  Node read_kernel_node(GraphNode handle, bool reachable);
  void take_params(Node& node, const KernelNodeParams& params);
  bool save_params(Node& node, const KernelNodeParams& params);
  void apply_rules(GraphExec exec, Node& node);
  bool resize(GraphExec exec, const Node& node, Instance& instance, const Shape& shape);
  void enable(GraphExec exec, Instance& instance, bool enabled);

  Session& session_;
  const Driver& driver_;
  Code& code_;

  std::mutex mutex_;  // taken after an Executable's
  std::map<GraphExec, std::shared_ptr<Executable>> executables_;
  std::map<Graph, Repeats> repeats_;
  std::multiset<Graph> sources_;
  std::set<Graph> abandoned_;  // sources that the program believes destroyed
};

}  // namespace gridwright::cuda
