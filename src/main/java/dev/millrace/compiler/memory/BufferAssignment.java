package dev.millrace.compiler.memory;

import static java.util.Objects.requireNonNull;

import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.LoopAxes;
import dev.millrace.compiler.kernel.Operation;
import dev.millrace.compiler.memory.Coalescing.Home;
import dev.millrace.compiler.plan.Allocation;
import dev.millrace.compiler.plan.Location;
import dev.millrace.compiler.plan.Plan;
import dev.millrace.compiler.plan.Register;
import dev.millrace.compiler.plan.Slot;
import dev.millrace.compiler.plan.Step;
import dev.millrace.compiler.task.Block;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.compiler.task.TaskProgram;
import dev.millrace.hlo.HloModule;
import dev.millrace.status.PlacementReport;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Gives every buffer of a scheduled program its location, and writes the tasks as steps. */
public final class BufferAssignment {
  private static final int ARENA = 0;

  private final TaskProgram program;
  private final Coalescing coalescing;
  private final ArenaLayout arena;
  private final List<Allocation> allocations = new ArrayList<>();
  private final Map<TaskBuffer, Slot> givenSlots = new HashMap<>();
  private final Map<Home, Register> registers = new HashMap<>();
  private final Map<Operation, Operation> finished = new HashMap<>();
  private final KernelFlow flow = new KernelFlow();

  private BufferAssignment(TaskProgram program) {
    this.program = program;
    List<TaskBuffer> results = program.entry().results();
    this.coalescing = new Coalescing(new Liveness(program.entry()), results);
    this.arena =
        new ArenaLayout(
            coalescing.homes().stream()
                .filter(
                    home -> home.result() < 0 && !home.any().isOnHost() && home.any().bytes() > 0)
                .toList());
    allocations.add(new Allocation.Arena(arena.size()));
    for (int leaf = 0; leaf < results.size(); leaf++) {
      allocations.add(new Allocation.Result(leaf, results.get(leaf).bytes()));
    }
  }

  public static Plan assign(HloModule module, TaskProgram program, PlacementReport placement) {
    BufferAssignment assignment =
        new BufferAssignment(program.withEntry(BoundaryCopies.insert(program.entry())));
    program
        .given()
        .forEach(
            (buffer, allocation) -> {
              if (allocation instanceof Allocation.Argument) {
                assignment.slot(buffer);
              }
            });
    List<Step> steps = assignment.steps(assignment.program.entry());
    return new Plan(
        module, List.copyOf(assignment.allocations), assignment.registers.size(), steps, placement);
  }

  private List<Step> steps(Block block) {
    List<Step> steps = new ArrayList<>();
    for (Task task : block.tasks()) {
      flow.enter(task);
      if (!(task instanceof Task.Copy copy && isIdle(copy))) {
        steps.add(step(task));
      }
      flow.leave(task);
    }
    return List.copyOf(steps);
  }

  private boolean isIdle(Task.Copy copy) {
    return location(copy.from()).equals(location(copy.to()))
        || (copy.to().bytes() == 0 && !copy.to().isOnHost());
  }

  private Step step(Task task) {
    return switch (task) {
      case Task.Kernel kernel -> launch(kernel);
      case Task.Copy copy ->
          new Step.Copy(copy.shape(), location(copy.from()), location(copy.to()));
      case Task.Evaluate evaluate ->
          new Step.Evaluate(
              evaluate.instruction(), registers(evaluate.reads()), registers(evaluate.writes()));
      case Task.Infeed infeed -> new Step.Infeed(infeed.instruction(), slots(infeed.writes()));
      case Task.Outfeed outfeed -> new Step.Outfeed(outfeed.instruction(), slots(outfeed.reads()));
      case Task.Collective collective -> collective(collective);
      case Task.While loop when loop.trips().isPresent() ->
          new Step.Repeat(loop.trips().getAsLong(), steps(loop.body()));
      case Task.While loop ->
          new Step.While(
              steps(loop.condition()),
              location(loop.condition().results().getFirst()),
              steps(loop.body()));
      case Task.Conditional conditional ->
          new Step.Conditional(
              location(conditional.selector()),
              conditional.blocks().stream().map(this::steps).toList());
    };
  }

  private Step launch(Task.Kernel kernel) {
    List<Slot> operands = new ArrayList<>();
    for (Slot whole : slots(kernel.operands())) {
      long skipped = kernel.offsets().getOrDefault(operands.size(), 0L);
      operands.add(new Slot(whole.allocation(), whole.offset() + skipped, whole.bytes() - skipped));
    }
    Operation operation =
        finished.computeIfAbsent(
            kernel.operation(), it -> it instanceof Loop loop ? LoopAxes.simplify(loop, 0) : it);
    return new Step.Launch(
        operation,
        List.copyOf(operands),
        flow.next(kernel.sources(), kernel.reads(), kernel.writes()));
  }

  private Step collective(Task.Collective collective) {
    List<Step.Collective.Transfer> transfers = new ArrayList<>();
    for (int i = 0; i < collective.outputs().size(); i++) {
      Slot output = slot(collective.outputs().get(i));
      boolean folds = !collective.folds().isEmpty() && output.bytes() > 0;
      Slot incoming = folds ? slot(collective.incoming().get(i)) : new Slot(ARENA, 0, 0);
      List<Step> fold =
          folds
              ? List.of(
                  new Step.Launch(
                      collective.folds().get(i),
                      List.of(output, incoming),
                      flow.next(
                          List.of(collective.instruction()),
                          List.of(collective.reads().get(i)),
                          List.of())))
              : List.of();
      transfers.add(
          new Step.Collective.Transfer(slot(collective.reads().get(i)), output, incoming, fold));
    }
    return new Step.Collective(collective.instruction(), List.copyOf(transfers));
  }

  private Location location(TaskBuffer buffer) {
    return buffer.isOnHost() ? register(buffer) : slot(buffer);
  }

  private List<Register> registers(List<TaskBuffer> buffers) {
    return buffers.stream().map(this::register).toList();
  }

  private Register register(TaskBuffer buffer) {
    return registers.computeIfAbsent(coalescing.home(buffer), _ -> new Register(registers.size()));
  }

  private List<Slot> slots(List<TaskBuffer> buffers) {
    return buffers.stream().map(this::slot).toList();
  }

  private Slot slot(TaskBuffer buffer) {
    if (program.given().containsKey(buffer)) {
      return givenSlots.computeIfAbsent(
          buffer,
          _ -> {
            allocations.add(requireNonNull(program.given().get(buffer)));
            return new Slot(allocations.size() - 1, 0, buffer.bytes());
          });
    }
    if (buffer.bytes() == 0) {
      return new Slot(ARENA, 0, 0);
    }
    Home home = coalescing.home(buffer);
    return home.result() >= 0
        ? new Slot(ARENA + 1 + home.result(), 0, buffer.bytes())
        : new Slot(ARENA, arena.offset(home), buffer.bytes());
  }
}
