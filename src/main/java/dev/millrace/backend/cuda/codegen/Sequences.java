package dev.millrace.backend.cuda.codegen;

import java.util.ArrayList;
import java.util.List;

/**
 * Gathers calls into sequences for CUDA graphs, unrolling the loops whose trip count is known. A
 * sequence is bounded in length and in work, because the host can cancel only between two.
 */
final class Sequences {
  /** About what a large GPU computes in the time of an empty launch. */
  private static final double WORK_PER_LAUNCH = 1e8;

  /** In launches. */
  private static final double MAX_COST = 1024;

  private final List<Command> done = new ArrayList<>();
  private final List<Command.Call> open = new ArrayList<>();
  private double openCost;

  void add(List<? extends Command.Call> calls) {
    for (Command.Call call : calls) {
      if (openCost + cost(call) > MAX_COST) {
        flush();
      }
      open.add(call);
      openCost += cost(call);
    }
  }

  void addControl(Command command) {
    flush();
    done.add(command);
  }

  void addRepeat(long count, List<Command> body) {
    if (body.isEmpty()) {
      return;
    }
    if (body.size() > 1
        || !(body.getFirst() instanceof Command.Sequence(List<Command.Call> calls))) {
      addControl(new Command.Repeat(count, body));
      return;
    }
    double cost = calls.stream().mapToDouble(Sequences::cost).sum();
    long unrolled = Math.max(1, (long) (MAX_COST / cost));
    long rest = count;
    if (count > unrolled) {
      // A shorter graph is quicker to build, and is replayed often enough to pay for that.
      unrolled = Math.ceilDiv(unrolled, 8);
      Sequences chunk = new Sequences();
      chunk.addRepeat(unrolled, body);
      addControl(new Command.Repeat(count / unrolled, chunk.finish()));
      rest = count % unrolled;
    }
    for (long trip = 0; trip < rest; trip++) {
      add(calls);
    }
  }

  List<Command> finish() {
    flush();
    return List.copyOf(done);
  }

  private void flush() {
    if (!open.isEmpty()) {
      done.add(new Command.Sequence(List.copyOf(open)));
      open.clear();
      openCost = 0;
    }
  }

  private static double cost(Command.Call call) {
    return 1 + call.work() / WORK_PER_LAUNCH;
  }
}
