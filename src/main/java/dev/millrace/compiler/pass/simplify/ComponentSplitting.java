package dev.millrace.compiler.pass.simplify;

import static dev.millrace.hlo.build.Builder.dimensionsOf;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Lifting;
import dev.millrace.hlo.rewrite.Rewriter;
import dev.millrace.tensor.ArrayShape;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/**
 * Computes an array with a short dimension, such as x, y and z, as one array for each component.
 * That takes stacking and unstacking out of the arithmetic, and leaves a long dimension innermost.
 *
 * <pre>
 * s = concatenate(f32[1,16] a, f32[1,16] b)
 * y = slice(s * k), [0:1]                          =>   y = a * slice(k), [0:1]
 *
 * d = f32[n,n,3] broadcast(p) - broadcast(q)
 * r = reduce(d * d), dimensions={2}                =>   r = dx * dx + dy * dy + dz * dz
 * </pre>
 *
 * <p>A value is split only on a path from where components are joined to where they are parted. It
 * then stands as a concatenate of them, which is dead unless something needs the whole.
 */
public final class ComponentSplitting {
  private static final int MAX_COMPONENTS = 8;

  /** Below this size, a short inner dimension costs less than more kernels would. */
  private static final int MIN_PAIRWISE_ELEMENTS = 1024;

  /** For each instruction, the dimensions along which some user would take it apart. */
  private final Map<Instruction, Set<Integer>> wanted = new HashMap<>();

  private ComponentSplitting(Computation computation, boolean mayBeLoopBody) {
    Instruction root = computation.root();
    if (mayBeLoopBody && root.opcode() == Opcode.TUPLE) {
      for (Instruction next : root.operands()) {
        if (next.shape() instanceof ArrayShape shape) {
          want(next, Axes.range(shape.rank()));
        }
      }
    }
    computation.instructions().reversed().forEach(this::passWishesOn);
  }

  public static HloModule run(HloModule module) {
    return Rewriter.applyKnowing(
        module,
        computation -> {
          var splitting = new ComponentSplitting(computation, !computation.equals(module.entry()));
          return original ->
              (current, builder) -> split(current, splitting.wantedOf(original), builder);
        });
  }

  private Set<Integer> wantedOf(Instruction value) {
    return wanted.getOrDefault(value, Set.of());
  }

  private void want(Instruction value, List<Integer> dimensions) {
    for (int dimension : dimensions) {
      long size = sizesOf(value).get(dimension);
      if (size > 1 && size <= MAX_COMPONENTS) {
        wanted.computeIfAbsent(value, _ -> new HashSet<>()).add(dimension);
      }
    }
  }

  private void passWishesOn(Instruction user) {
    List<Integer> wishes = List.copyOf(wantedOf(user));
    if (user.isElementwise()) {
      user.operands().forEach(operand -> want(operand, wishes));
    } else if (user.opcode() == Opcode.SLICE) {
      List<Long> sizes = sizesOf(user);
      want(
          user.operand(0),
          Axes.range(sizes.size()).stream().filter(d -> sizes.get(d) == 1).toList());
    } else if (user.opcode() == Opcode.BROADCAST) {
      want(user.operand(0), Axes.positionsIn(dimensionsOf(user), wishes));
    } else if (isPlainReduce(user)) {
      Instruction input = user.operand(0);
      int rank = sizesOf(input).size();
      want(input, List.of(rank - 1));
      want(input, Axes.pick(Axes.except(rank, reducedBy(user)), wishes));
    }
  }

  private static @Nullable Instruction split(
      Instruction instruction, Set<Integer> wishes, Builder builder) {
    if (instruction.isElementwise()) {
      return elementwise(instruction, wishes, builder);
    }
    if (instruction.operands().isEmpty() || stackedAlong(instruction.operand(0)) < 0) {
      return null;
    }
    Instruction stack = instruction.operand(0);
    int along = stackedAlong(stack);
    if (isPlainReduce(instruction)) {
      return reduce(instruction, stack, along, builder);
    }
    if (instruction.opcode() != Opcode.BROADCAST) {
      return null;
    }
    List<Integer> dimensions = dimensionsOf(instruction);
    int dimension = dimensions.get(along);
    List<Long> sizes = Axes.splice(sizesOf(instruction), dimension, List.of(1L));
    return wishes.contains(dimension)
        ? stack(
            instruction,
            dimension,
            builder,
            i -> builder.broadcast(stack.operand(i), sizes, dimensions))
        : null;
  }

  private static @Nullable Instruction elementwise(
      Instruction instruction, Set<Integer> wishes, Builder builder) {
    List<Instruction> operands = instruction.operands();
    int last = sizesOf(instruction).size() - 1;
    boolean pairwise =
        instruction.arrayShape().elementCount() >= MIN_PAIRWISE_ELEMENTS
            && operands.stream().allMatch(operand -> operand.opcode() == Opcode.BROADCAST);
    int dimension =
        operands.stream()
            .map(ComponentSplitting::stackedAlong)
            .filter(wishes::contains)
            .findFirst()
            .orElse(pairwise ? last : -1);
    if (!wishes.contains(dimension)) {
      return null;
    }
    return stack(
        instruction,
        dimension,
        builder,
        i ->
            builder.repeat(
                instruction,
                operands.stream().map(o -> component(o, dimension, i, builder)).toList()));
  }

  private static @Nullable Instruction reduce(
      Instruction reduce, Instruction stack, int along, Builder builder) {
    Attributes.Reduce attributes = reduce.attributes(Attributes.Reduce.class);
    List<Integer> reduced = attributes.dimensions();
    if (!reduced.contains(along)) {
      return stack(
          reduce,
          Axes.except(sizesOf(stack).size(), reduced).indexOf(along),
          builder,
          i ->
              builder
                  .reduce(
                      List.of(stack.operand(i)),
                      List.of(reduce.operand(1)),
                      reduced,
                      attributes.reducer())
                  .getFirst());
    }
    // A reduce accumulates narrow floats in f32, which a chain of their own additions would not.
    boolean narrow =
        reduce.arrayShape().type().isFloat() && reduce.arrayShape().type().bits() < Float.SIZE;
    if (reduced.size() > 1 || narrow) {
      return null;
    }
    Instruction total = builder.splat(reduce.operand(1), sizesOf(reduce));
    for (Instruction component : stack.operands()) {
      total =
          Lifting.apply(
              builder,
              attributes.reducer(),
              List.of(total, builder.reshape(component, sizesOf(reduce))));
    }
    return total;
  }

  private static Instruction stack(
      Instruction whole, int dimension, Builder builder, IntFunction<Instruction> component) {
    int count = (int) whole.arrayShape().dimension(dimension);
    return builder.concatenate(
        Axes.range(count).stream().map(component::apply).toList(), dimension);
  }

  private static Instruction component(
      Instruction whole, int dimension, int index, Builder builder) {
    return stackedAlong(whole) == dimension
        ? whole.operand(index)
        : builder.slice(whole, dimension, index, index + 1L);
  }

  /** The dimension along which a concatenate joins a few pieces of size 1, or -1. */
  public static int stackedAlong(Instruction value) {
    if (value.opcode() != Opcode.CONCATENATE || value.operands().size() > MAX_COMPONENTS) {
      return -1;
    }
    int dimension = value.attributes(Attributes.Dimension.class).dimension();
    return value.operands().stream().allMatch(piece -> sizesOf(piece).get(dimension) == 1)
        ? dimension
        : -1;
  }

  private static boolean isPlainReduce(Instruction instruction) {
    return instruction.attributes() instanceof Attributes.Reduce reduce
        && instruction.shape() instanceof ArrayShape
        && !reduce.dimensions().isEmpty()
        && Lifting.isPossible(reduce.reducer());
  }

  private static List<Integer> reducedBy(Instruction reduce) {
    return reduce.attributes(Attributes.Reduce.class).dimensions();
  }
}
