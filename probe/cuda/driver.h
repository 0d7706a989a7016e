// The driver's functions that the probe calls for its own needs.
#pragma once

#include "cuda/api.h"
#include "hook.h"
#include "kernel_table.h"

namespace gridwright::cuda {

// Null until the program has loaded the driver; the probe never loads it.
void* driver_library();

class InContext;

struct Driver {
  using Stream = cuda::Stream;
  using Context = cuda::Context;
  using InContext = cuda::InContext;

  Device describe_device(int ordinal) const;
  // The context's device, or the current context's for null.
  int device_of(Context context) const;
  bool is_capturing(Stream stream) const;

  void* library = driver_library();

  Import<int*> version{library, "cuDriverGetVersion"};
  Import<Result, const char**> error_name{library, "cuGetErrorName"};
  Import<int*> device_count{library, "cuDeviceGetCount"};
  Import<char*, int, int> device_name{library, "cuDeviceGetName"};
  Import<unsigned char*, int> device_uuid{library, "cuDeviceGetUuid_v2"};
  Import<int*, int, int> device_attribute{library, "cuDeviceGetAttribute"};

  Import<Context*> current_context{library, "cuCtxGetCurrent"};
  Import<int*> current_device{library, "cuCtxGetDevice"};
  Import<Context> push_context{library, "cuCtxPushCurrent_v2"};
  Import<Context*> pop_context{library, "cuCtxPopCurrent_v2"};
  Import<> synchronize_context{library, "cuCtxSynchronize"};
  Import<int, unsigned*, int*> primary_state{library, "cuDevicePrimaryCtxGetState"};
  Import<Context*, int> retain_primary{library, "cuDevicePrimaryCtxRetain"};
  Import<int> release_primary{library, "cuDevicePrimaryCtxRelease_v2"};

  Import<const char**, Function> function_name{library, "cuFuncGetName"};
  Import<int*, int, Function> function_attribute{library, "cuFuncGetAttribute"};
  Import<const char**, Function> kernel_name{library, "cuKernelGetName"};
  Import<int*, int, Function, int> kernel_attribute{library, "cuKernelGetAttribute"};

  Import<Stream*, unsigned> create_stream{library, "cuStreamCreate"};
  Import<Stream> destroy_stream{library, "cuStreamDestroy_v2"};
  Import<Stream> synchronize_stream{library, "cuStreamSynchronize"};
  Import<Stream, Context*> stream_context{library, "cuStreamGetCtx"};
  Import<Stream, int*> capture_status{library, "cuStreamIsCapturing"};
  Import<Stream, int*, uint64_t*, Graph*, const GraphNode**, size_t*> capture_info{
      library, "cuStreamGetCaptureInfo_v2"};
  Import<int*> exchange_capture_mode{library, "cuThreadExchangeStreamCaptureMode"};

  Import<Pointer, unsigned char, size_t, Stream> fill{library, "cuMemsetD8Async"};
  Import<void*, Pointer, size_t, Stream> copy_to_host{library, "cuMemcpyDtoHAsync_v2"};

  Import<Graph*, unsigned> create_graph{library, "cuGraphCreate"};
  Import<Graph> destroy_graph{library, "cuGraphDestroy"};
  Import<Graph, GraphNode*, size_t*> graph_nodes{library, "cuGraphGetNodes"};
  Import<GraphNode, int*> node_type{library, "cuGraphNodeGetType"};
  Import<GraphNode, Graph*> child_graph{library, "cuGraphChildGraphNodeGetGraph"};
  Import<GraphNode, KernelNodeParams*> node_params{library, "cuGraphKernelNodeGetParams_v2"};
  Import<GraphNode, int, AttributeValue*> node_attribute{library, "cuGraphKernelNodeGetAttribute"};
  Import<GraphNode*, Graph, const GraphNode*, size_t, const KernelNodeParams*> add_kernel_node{
      library, "cuGraphAddKernelNode_v2"};
  Import<GraphExec, GraphNode, const KernelNodeParams*> set_node_params{
      library, "cuGraphExecKernelNodeSetParams_v2"};
  Import<GraphExec, GraphNode, unsigned> enable_node{library, "cuGraphNodeSetEnabled"};
};

// Makes a context current for a while.
class InContext {
 public:
  InContext(const Driver& driver, Context context)
      : driver_(driver), entered_(driver.push_context(context) == kSuccess) {}
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext() {
    Context left;
    if (entered_) driver_.pop_context(&left);
  }

  explicit operator bool() const { return entered_; }

 private:
  const Driver& driver_;
  const bool entered_;
};

}  // namespace gridwright::cuda
