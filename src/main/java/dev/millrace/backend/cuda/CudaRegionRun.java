package dev.millrace.backend.cuda;

import dev.millrace.backend.cuda.codegen.Command;
import dev.millrace.compiler.plan.Slot;
import dev.millrace.device.Arguments;
import java.util.List;

/** One run of a region: puts its commands on a queue, and takes the branches that the GPU picks. */
final class CudaRegionRun {
  /** The host stays at most this many sequences ahead, so that a cancel is soon obeyed. */
  private static final int MAX_AHEAD = 16;

  private final LoadedModule module;
  private final List<Command> commands;
  private final Queue queue;
  private final Arguments arguments;
  private int ahead;

  CudaRegionRun(CudaCode.LoadedRegion region, Queue queue, Arguments arguments) {
    this.module = region.module();
    this.commands = region.commands();
    this.queue = queue;
    this.arguments = arguments;
  }

  void run() {
    run(commands);
  }

  /** Gives false if the run was cancelled. */
  private boolean run(List<Command> block) {
    for (Command command : block) {
      if (isCancelled()) {
        break;
      }
      switch (command) {
        case Command.Call call -> issue(call);
        case Command.Sequence sequence -> run(sequence);
        case Command.Repeat(long count, List<Command> body) -> {
          for (long trip = 0; trip < count && !isCancelled(); trip++) {
            run(body);
          }
        }
        case Command.While(List<Command> condition, Slot predicate, List<Command> body) -> {
          while (run(condition) && read(predicate, 1) != 0) {
            run(body);
          }
        }
        case Command.Conditional(Slot selector, List<List<Command>> branches) -> {
          int branch = read(selector, Integer.BYTES);
          run(branch >= 0 && branch < branches.size() ? branches.get(branch) : branches.getLast());
        }
      }
    }
    return !isCancelled();
  }

  private void run(Command.Sequence sequence) {
    if (++ahead > MAX_AHEAD) {
      queue.drain();
      ahead = 0;
    }
    Runnable issue = () -> sequence.calls().forEach(this::issue);
    boolean single =
        sequence.calls().size() == 1 && sequence.calls().getFirst() instanceof Command.Launch;
    if (single || !module.graphs(sequence).replay(queue, this::address, issue)) {
      issue.run();
    }
  }

  private void issue(Command.Call call) {
    switch (call) {
      case Command.Launch launch ->
          queue.launch(module.function(launch.function()), launch, this::address);
      case Command.Product product -> queue.cublas().multiply(product, this::address);
    }
  }

  private int read(Slot slot, int bytes) {
    ahead = 0;
    return queue.read(address(slot), bytes);
  }

  private boolean isCancelled() {
    return arguments.cancel().isRaised();
  }

  private long address(Slot slot) {
    return address(slot.allocation()) + slot.offset();
  }

  private long address(int allocation) {
    return switch (allocation) {
      case Command.WORKSPACE -> arguments.workspace().address();
      case Command.CANCEL_FLAG -> arguments.cancel().address();
      default -> arguments.address(allocation);
    };
  }
}
