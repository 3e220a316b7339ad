package dev.millrace.backend.cuda;

import static jcuda.driver.JCudaDriver.cuGraphDestroy;
import static jcuda.driver.JCudaDriver.cuGraphExecDestroy;
import static jcuda.driver.JCudaDriver.cuGraphInstantiate;
import static jcuda.driver.JCudaDriver.cuGraphLaunch;
import static jcuda.driver.JCudaDriver.cuStreamBeginCapture;
import static jcuda.driver.JCudaDriver.cuStreamEndCapture;

import dev.millrace.backend.cuda.codegen.Command;
import dev.millrace.compiler.plan.Slot;
import dev.millrace.tensor.MillraceException;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Optional;
import java.util.function.IntToLongFunction;
import jcuda.driver.CUgraph;
import jcuda.driver.CUgraphExec;
import jcuda.driver.CUstreamCaptureMode;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The CUDA graphs of one sequence. A graph holds addresses, which may differ between runs, so there
 * is one for each recent set of them. It is built when a set is seen for the second time.
 */
final class Graphs {
  private static final Logger log = LoggerFactory.getLogger(Graphs.class);
  private static final int MAX_KEPT = 16;

  private final Context context;
  private final int[] allocations;
  private final boolean multiplies;
  private final LinkedHashMap<List<Long>, Optional<CUgraphExec>> recent =
      new LinkedHashMap<>(MAX_KEPT, 1, true);

  Graphs(Context context, Command.Sequence sequence) {
    this.context = context;
    this.allocations =
        sequence.calls().stream()
            .flatMap(call -> call.slots().stream())
            .mapToInt(Slot::allocation)
            .distinct()
            .toArray();
    this.multiplies = sequence.calls().stream().anyMatch(Command.Product.class::isInstance);
  }

  /**
   * Replays the sequence, unless these addresses are new or no graph can be built.
   *
   * @param issue puts the sequence's calls on the queue
   */
  synchronized boolean replay(Queue queue, IntToLongFunction addresses, Runnable issue) {
    List<Long> key = Arrays.stream(allocations).mapToObj(addresses::applyAsLong).toList();
    if (!recent.containsKey(key)) {
      if (recent.size() == MAX_KEPT) {
        recent.pollFirstEntry().getValue().ifPresent(this::destroy);
      }
      recent.put(key, Optional.empty());
      return false;
    }
    CUgraphExec graph;
    try {
      graph = recent.get(key).orElseGet(() -> capture(queue, issue));
    } catch (MillraceException e) {
      // Memory may be short, or another thread's call may have spoilt the capture. A fault of the
      // sequence itself shows again when it is launched directly.
      log.debug("Could not build a graph: {}", e.getMessage());
      return false;
    }
    recent.put(key, Optional.of(graph));
    context.check(cuGraphLaunch(graph, queue.stream()), "cuGraphLaunch");
    return true;
  }

  synchronized void close() {
    recent.values().forEach(graph -> graph.ifPresent(this::destroy));
    recent.clear();
  }

  private CUgraphExec capture(Queue queue, Runnable issue) {
    if (multiplies) {
      // Making a handle allocates, which a capture does not allow.
      queue.cublas();
    }
    CUgraph graph = new CUgraph();
    context.check(
        cuStreamBeginCapture(
            queue.stream(), CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL),
        "cuStreamBeginCapture");
    try {
      int ended;
      try {
        issue.run();
      } finally {
        ended = cuStreamEndCapture(queue.stream(), graph);
      }
      context.check(ended, "cuStreamEndCapture");
      CUgraphExec executable = new CUgraphExec();
      context.check(cuGraphInstantiate(executable, graph, 0), "cuGraphInstantiate");
      return executable;
    } finally {
      if (Addresses.of(graph) != 0) {
        context.release("cuGraphDestroy", () -> cuGraphDestroy(graph));
      }
    }
  }

  /** The driver lets a launch in flight finish first. */
  private void destroy(CUgraphExec graph) {
    context.release("cuGraphExecDestroy", () -> cuGraphExecDestroy(graph));
  }
}
