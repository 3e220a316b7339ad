package dev.millrace.compiler.lower;

import static java.util.Objects.requireNonNull;

import dev.millrace.compiler.plan.Target;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayShape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Decides which instructions of a computation are stored, and which are computed inside the kernels
 * of their users.
 *
 * <p>It works from users back to producers and tracks the ways in which each value is accessed. A
 * value is fused if that repeats no work: one kernel reads each element once. Otherwise it is fused
 * only if it is cheap.
 */
final class FusionPlan {
  /** Bounds the code of one kernel, and the depth of the recursion that builds it. */
  private static final int MAX_FUSED_INSTRUCTIONS = 640;

  private static final class PlannedKernel {
    /** That of the instruction which it stores. */
    final int position;

    long instructions;

    PlannedKernel(int position) {
      this.position = position;
    }
  }

  /** One mapping from a kernel's points to a value's elements. Equal mappings are one object. */
  private static final class Access {
    final PlannedKernel kernel;
    final boolean repeats;
    final long copies;
    private final Map<Object, Access> next = new HashMap<>();

    Access(PlannedKernel kernel, boolean repeats, long copies) {
      this.kernel = kernel;
      this.repeats = repeats;
      this.copies = copies;
    }

    static Access ofNewKernel(int position) {
      return new Access(new PlannedKernel(position), false, 1);
    }

    Access through(Object mapping, boolean repeating, long unrolled) {
      return next.computeIfAbsent(
          mapping, _ -> new Access(kernel, repeats || repeating, copies * unrolled));
    }
  }

  private final Map<Instruction, ProductLowering> products = new HashMap<>();
  private final Map<Instruction, Strategy> strategies = new HashMap<>();
  private final Map<Instruction, List<Instruction>> users = new HashMap<>();
  private final Map<Instruction, Set<Access>> accesses = new HashMap<>();
  private final Set<Instruction> stored = new HashSet<>();
  private final Set<Instruction> fused = new HashSet<>();
  private final Instruction root;
  private final Costs costs;
  private final Overwrites overwrites;

  FusionPlan(Computation computation, Target target, FixedValues fixed) {
    this.root = computation.root();
    Set<Instruction> shared = new HashSet<>();
    for (Instruction instruction : computation.instructions()) {

      for (Instruction operand : new LinkedHashSet<>(instruction.operands())) {
        List<Instruction> found = users.computeIfAbsent(operand, _ -> new ArrayList<>());
        found.add(instruction);
        if (found.size() > 1) {
          shared.add(operand);
        }
      }
    }
    Panels panels = new Panels(target, fixed, this::users);
    for (Instruction instruction : computation.instructions()) {
      ProductLowering.of(instruction, panels).ifPresent(it -> products.put(instruction, it));
      strategies.put(
          instruction,
          products.containsKey(instruction) ? Strategy.PRODUCT : Strategy.of(instruction));
    }
    this.costs =
        new Costs(computation, instruction -> strategy(instruction) == Strategy.FUSIBLE, shared);
    this.overwrites = new Overwrites(computation);
    stored.add(root);
    for (int position = computation.instructions().size() - 1; position >= 0; position--) {
      decide(computation.instructions().get(position), position);
    }
  }

  Strategy strategy(Instruction instruction) {
    return requireNonNull(strategies.get(instruction));
  }

  ProductLowering product(Instruction instruction) {
    return requireNonNull(products.get(instruction));
  }

  /** Whether a fusible instruction needs a buffer. */
  boolean isStored(Instruction instruction) {
    return stored.contains(instruction);
  }

  /** Whether kernels compute it instead of loading it. It may be stored as well. */
  boolean isFused(Instruction instruction) {
    return fused.contains(instruction);
  }

  /** The instructions that use a value; none for the root, whose uses are unknown. */
  List<Instruction> users(Instruction instruction) {
    return instruction.equals(root) ? List.of() : users.getOrDefault(instruction, List.of());
  }

  private void decide(Instruction instruction, int position) {
    switch (strategy(instruction)) {
      case FUSIBLE -> decideFusible(instruction, position);
      case KERNEL -> accessOperands(instruction, Access.ofNewKernel(position));
      case PRODUCT -> {
        ProductLowering product = product(instruction);
        for (ProductLowering.Need need : product.needs()) {
          if (need.inPlace()) {
            stored.add(need.value());
          } else {
            access(need.value(), Access.ofNewKernel(position));
          }
        }
        fused.remove(product.defined());
        stored.add(product.defined());
      }
      case ALIAS, STRUCTURE, HOST -> stored.addAll(instruction.operands());
    }
  }

  private void decideFusible(Instruction instruction, int position) {
    Set<Access> ways = accesses.getOrDefault(instruction, Set.of());
    accesses.remove(instruction);
    boolean gathersAgain =
        Costs.skipsElements(instruction) && ways.stream().anyMatch(way -> way.repeats);
    boolean fuse =
        instruction.opcode() == Opcode.CONSTANT
            || (stored.contains(instruction)
                ? costs.isFree(instruction)
                : (costs.isCheap(instruction) && !gathersAgain)
                    || (ways.size() == 1 && hasRoom(ways.iterator().next())));
    if (fuse
        && ways.stream().noneMatch(way -> overwrites.isTooLate(instruction, way.kernel.position))) {
      fused.add(instruction);
      for (Access way : ways) {
        way.kernel.instructions +=
            instruction.opcode().isElementwise() || !costs.isCheap(instruction) ? way.copies : 0;
        accessOperands(instruction, way);
      }
    } else if (!ways.isEmpty()) {
      stored.add(instruction);
    }
    if (stored.contains(instruction)) {
      if (instruction.opcode() == Opcode.RESHAPE) {
        stored.add(instruction.operand(0));
      } else {
        accessOperands(instruction, Access.ofNewKernel(position));
      }
    }
  }

  private static boolean hasRoom(Access access) {
    return !access.repeats && access.kernel.instructions + access.copies <= MAX_FUSED_INSTRUCTIONS;
  }

  private void accessOperands(Instruction user, Access access) {
    List<Instruction> operands = user.operands();
    for (int position = 0; position < operands.size(); position++) {
      Instruction operand = operands.get(position);
      if (isUpdatedInPlace(user, position)) {
        stored.add(operand);
      } else if (user.opcode().isElementwise() || user.opcode() == Opcode.BITCAST_CONVERT) {
        access(operand, access);
      } else {
        boolean unrolled =
            strategy(user) == Strategy.FUSIBLE && user.opcode().group() == Opcode.Group.COMPUTE;
        access(
            operand,
            access.through(
                mapping(user, position),
                repeats(user, position),
                unrolled ? Math.max(1, Folds.length(user)) : 1));
      }
    }
  }

  private void access(Instruction instruction, Access access) {
    if (strategy(instruction) == Strategy.FUSIBLE) {
      accesses.computeIfAbsent(instruction, _ -> new LinkedHashSet<>()).add(access);
    }
  }

  private static boolean isUpdatedInPlace(Instruction user, int position) {
    return switch (user.opcode()) {
      case DYNAMIC_UPDATE_SLICE -> position == 0;
      case SCATTER -> position < user.operands().size() / 2;
      default -> false;
    };
  }

  /** A key that is equal for instructions that read their operands at the same indices. */
  private static Object mapping(Instruction user, int position) {
    return switch (user.opcode()) {
      case BROADCAST, RESHAPE, REVERSE, SLICE, TRANSPOSE, REDUCE ->
          List.of(
              user.opcode(), user.attributes(), user.operand(position).arrayShape().dimensions());
      default -> List.of(user, position);
    };
  }

  /** Whether reading the operand through this user evaluates its elements repeatedly, or slowly. */
  private boolean repeats(Instruction user, int position) {
    long count = user.operand(position).arrayShape().elementCount();
    ArrayShape result = user.shape().leaves().getFirst();
    return switch (user.opcode()) {
      case TRANSPOSE -> Costs.movesMinorDimension(user) && !costs.readsOneArray(user.operand(0));
      case SORT, FFT -> true;
      case GATHER -> position == 0 || result.elementCount() > count;
      case SCATTER -> count < user.operands().getLast().arrayShape().elementCount();
      case DYNAMIC_SLICE -> position > 0;
      case DYNAMIC_UPDATE_SLICE -> position > 1;
      case CONCATENATE -> false;
      case REDUCE, REDUCE_WINDOW, DOT, CONVOLUTION ->
          (double) result.elementCount() * (double) Folds.length(user) > 1.5 * (double) count;
      default -> result.elementCount() > count + count / 2;
    };
  }
}
