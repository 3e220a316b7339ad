package dev.millrace.backend.cuda.codegen;

import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.RowGroup;
import dev.millrace.compiler.kernel.Scatter;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.compiler.plan.Slot;
import dev.millrace.compiler.plan.Step;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/**
 * Small steps, and the loops and branches around them, as one kernel of one block. A barrier then
 * does what the gap between two launches would, at a hundredth of the cost. If the kernel loops,
 * its small arrays stay in shared memory meanwhile.
 */
final class BlockKernel {
  static final int MAX_TEMPORARY_BYTES = 16 << 10;
  private static final int MAX_CACHED_BYTES = 16 << 10;
  private static final int WORK_PER_STAGE = 1 << 20;

  private final KernelSource kernel = new KernelSource();
  private final Code code = kernel.code();
  private final Team team;
  private final Set<Slot> used = new LinkedHashSet<>();
  private final Set<Slot> written = new LinkedHashSet<>();
  private final Map<Slot, KernelOperand> operands = new HashMap<>();
  private final List<Cached> dirty = new ArrayList<>();
  private long temporaryBytes;
  private boolean loops;

  private record Cached(Slot slot, KernelOperand home, KernelOperand copy) {}

  private BlockKernel(Footprint footprint) {
    int threads = ThreadTiling.powerOfTwo(footprint.points(), ThreadTiling.MAX_THREADS);
    team = new Team(Math.max(Team.WARP, threads), Team.Share.ALL);
  }

  /** The steps must {@linkplain Footprint#fits fit}. */
  static Command.Launch of(ModuleSource module, List<Step> steps) {
    Footprint footprint = Footprint.of(steps);
    BlockKernel block = new BlockKernel(footprint);
    block.survey(steps);
    block.begin();
    block.write(steps);
    return block.end(module, footprint.stages());
  }

  /**
   * Runs a loop for a bounded number of trips, and leaves in {@code unfinished} whether to go on.
   */
  static Command.Launch sliceOf(ModuleSource module, Step.While loop, Slot unfinished) {
    Footprint trip = Footprint.of(loop.condition()).plus(Footprint.of(loop.body()));
    BlockKernel block = new BlockKernel(trip);
    block.survey(List.of(loop));
    block.begin();
    Code code = block.code;
    code.line("bool more = true;");
    code.line("#pragma unroll 1");
    code.open(
        "for (int trip = 0; trip < $; trip++)",
        (long) Math.ceil(Footprint.MAX_STAGES / (trip.stages() + 1)));
    block.write(loop.condition());
    code.line("more = at<u8>($, 0);", block.operand((Slot) loop.predicate()).pointer());
    code.line("if (!more) break;");
    code.line(block.team.barrier());
    block.write(loop.body());
    code.close();
    code.line(
        "if (t == 0) at<u8>($, 0) = more;", block.kernel.parameter(unfinished, false).pointer());
    return block.end(module, Footprint.MAX_STAGES);
  }

  private void survey(List<Step> steps) {
    for (Step step : steps) {
      switch (step) {
        case Step.Launch launch -> survey(launch);
        case Step.Copy(var _, Slot from, Slot to) -> {
          used.addAll(List.of(from, to));
          written.add(to);
        }
        case Step.Conditional conditional -> used.add((Slot) conditional.selector());
        case Step.While loop -> {
          used.add((Slot) loop.predicate());
          loops = true;
        }
        default -> loops = true;
      }
      step.blocks().forEach(this::survey);
    }
  }

  private void survey(Step.Launch launch) {
    List<Store> stores =
        switch (launch.operation()) {
          case Loop loop -> loop.writes();
          case Scatter scatter -> scatter.updates();
          case RowGroup group -> {
            RowKernel rows = new RowKernel(group);
            temporaryBytes = Math.max(temporaryBytes, rows.temporaryBytesWithin(team.threads()));
            yield rows.writes();
          }
          default -> throw new IllegalArgumentException("not for one block: " + launch);
        };
    used.addAll(launch.operands());
    stores.stream()
        .filter(store -> store.operand() < launch.operands().size())
        .forEach(store -> written.add(launch.operands().get(store.operand())));
  }

  /** Gives each range of memory a parameter, and perhaps a copy in shared memory. */
  private void begin() {
    code.line("const u32 t = threadIdx.x % $;", team.threads());
    if (temporaryBytes > 0) {
      code.line("SHARED char temporaries[$];", temporaryBytes);
    }
    long room = loops ? MAX_CACHED_BYTES : 0;
    for (Slot range : ranges()) {
      boolean changes = written.stream().anyMatch(range::overlaps);
      KernelOperand home = kernel.parameter(range, !changes);
      KernelOperand place = home;
      long bytes = range.bytes() + KernelOperand.WIDEST_ACCESS;
      if (range.bytes() > 0 && bytes <= room && home.alignment() >= Long.BYTES) {
        room -= bytes;
        place = new KernelOperand(home.pointer() + "_copy", KernelOperand.WIDEST_ACCESS);
        code.line("SHARED char $[$];", place.pointer(), range.bytes());
        copy(range, home, place);
        if (changes) {
          dirty.add(new Cached(range, home, place));
        }
      }
      for (Slot slot : used) {
        if (slot.equals(range) || slot.overlaps(range)) {
          operands.put(slot, place.plus(slot.offset() - range.offset()));
        }
      }
    }
    if (loops) {
      code.line(team.barrier());
    }
  }

  private Command.Launch end(ModuleSource module, double stages) {
    dirty.forEach(cached -> copy(cached.slot, cached.copy, cached.home));
    return module.launch("block", kernel, 1, team.threads(), stages * WORK_PER_STAGE);
  }

  /** The used slots, with those that overlap joined, smallest first. */
  private List<Slot> ranges() {
    List<Slot> sorted = new ArrayList<>(used);
    sorted.sort(Comparator.comparingInt(Slot::allocation).thenComparingLong(Slot::offset));
    List<Slot> ranges = new ArrayList<>(sorted.stream().filter(s -> s.bytes() == 0).toList());
    for (Slot slot : sorted.stream().filter(s -> s.bytes() > 0).toList()) {
      if (!ranges.isEmpty() && ranges.getLast().overlaps(slot)) {
        Slot last = ranges.removeLast();
        long bytes = Math.max(last.bytes(), slot.offset() + slot.bytes() - last.offset());
        ranges.add(new Slot(last.allocation(), last.offset(), bytes));
      } else {
        ranges.add(slot);
      }
    }
    ranges.sort(Comparator.comparingLong(Slot::bytes));
    return ranges;
  }

  private void write(List<Step> steps) {
    for (Step step : steps) {
      switch (step) {
        case Step.Launch launch -> write(launch);
        case Step.Copy(var _, Slot from, Slot to) -> {
          if (from.bytes() > 0) {
            LoopWriter.write(
                kernel, LoopKernels.copy(from, to), List.of(operand(from), operand(to)), team);
          }
        }
        case Step.Repeat(long count, List<Step> body) -> {
          code.line("#pragma unroll 1");
          code.open("for (int trip = 0; trip < $; trip++)", count);
          write(body);
          code.close();
        }
        case Step.Conditional conditional -> write(conditional);
        default -> throw new IllegalArgumentException("not for one block: " + step);
      }
      code.line(team.barrier());
    }
  }

  private void write(Step.Launch launch) {
    List<KernelOperand> own = launch.operands().stream().map(this::operand).toList();
    switch (launch.operation()) {
      case Loop loop -> LoopWriter.write(kernel, loop, own, team);
      case RowGroup group -> new RowKernel(group).writeWithin(kernel, own, team.threads());
      case Scatter scatter -> new ScatterKernels(scatter).writeWithin(code, own, team.threads());
      default -> throw new IllegalArgumentException("not for one block: " + launch);
    }
  }

  private void write(Step.Conditional conditional) {
    List<List<Step>> branches = conditional.branches();
    code.open("");
    code.line(
        "const int branch = at<int>($, 0);", operand((Slot) conditional.selector()).pointer());
    code.line(team.barrier());
    code.open("switch (branch)");
    for (int n = 0; n < branches.size(); n++) {
      code.open(n == branches.size() - 1 ? "default:" : "case " + n + ":");
      write(branches.get(n));
      code.line("break;");
      code.close();
    }
    code.close();
    code.close();
  }

  private void copy(Slot range, KernelOperand from, KernelOperand to) {
    String type = range.bytes() % 4 == 0 ? "int" : "u8";
    code.line(
        "for (int n = t; n < $; n += $) at<$>($, n) = at<$>($, n);",
        range.bytes() % 4 == 0 ? range.bytes() / 4 : range.bytes(),
        team.threads(),
        type,
        to.pointer(),
        type,
        from.pointer());
  }

  private KernelOperand operand(Slot slot) {
    return Objects.requireNonNull(operands.get(slot));
  }
}
