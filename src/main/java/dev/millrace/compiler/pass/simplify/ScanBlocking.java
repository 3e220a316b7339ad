package dev.millrace.compiler.pass.simplify;

import static dev.millrace.hlo.build.Builder.sizesOf;
import static dev.millrace.tensor.ElementType.PRED;

import dev.millrace.eval.Effects;
import dev.millrace.eval.Evaluator;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.hlo.analysis.Constants;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Lifting;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Shape;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Makes a cumulative reduction take linear time. JAX writes {@code cumsum} as a reduce-window as
 * long as its input, which is quadratic. This scans short blocks, scans their totals in the same
 * way, and combines the two.
 *
 * <pre>
 * y = reduce-window(f32[64] x), window={size=64 pad=63_0}
 *   =>   within = reduce-window(f32[8,8] reshape(x)), window={size=1x8 pad=0_0x7_0}
 *        before = reduce-window(totals, shifted by one), window={size=8 pad=7_0}
 *        y = reshape(broadcast(before) + within)
 * </pre>
 */
public final class ScanBlocking {
  public static final Rule RULE =
      Rule.of("scan-blocking", ScanBlocking::rewrite, Opcode.REDUCE_WINDOW);

  private static final long BLOCK = 8;
  private static final long LONGEST_DIRECT = 2 * BLOCK;

  private final Builder builder;
  private final Computation reducer;

  /** Values that may be taken in any number of times. */
  private final List<Instruction> neutral;

  private final boolean forwards;

  private ScanBlocking(
      Builder builder, Computation reducer, List<Instruction> neutral, boolean forwards) {
    this.builder = builder;
    this.reducer = reducer;
    this.neutral = neutral;
    this.forwards = forwards;
  }

  private static @Nullable Instruction rewrite(Instruction instruction, Builder builder) {
    if (!(instruction.attributes() instanceof Attributes.ReduceWindow(var window, var reducer))) {
      return null;
    }
    List<Integer> windowed =
        Axes.range(window.size()).stream()
            .filter(d -> !window.get(d).equals(WindowDimension.UNIT))
            .toList();
    if (windowed.size() != 1) {
      return null;
    }
    int dimension = windowed.getFirst();
    WindowDimension along = window.get(dimension);
    long length = sizesOf(instruction.operand(0)).get(dimension);
    boolean forwards = along.takesPrefixes(length);
    if (Math.min(length, along.outputSize(length)) <= LONGEST_DIRECT
        || !(forwards || along.takesSuffixes(length))
        || !Lifting.isPossible(reducer)) {
      return null;
    }
    int count = instruction.operands().size() / 2;
    List<Instruction> inputs = instruction.operands().subList(0, count);
    List<Instruction> initial = instruction.operands().subList(count, 2 * count);
    if (count == 1 && mayRepeat(initial.getFirst(), reducer)) {
      return new ScanBlocking(builder, reducer, initial, forwards)
          .windows(inputs, dimension, along)
          .getFirst();
    }
    // No value is known to be neutral, so a flag says which are real, and the initial ones come in
    // once, at the end.
    Computation flagged = skippingAbsent(builder, reducer);
    List<Instruction> absent = Axes.join(initial, List.of(builder.scalar(PRED, 0)));
    List<Instruction> scanned =
        new ScanBlocking(builder, flagged, absent, forwards)
            .windows(present(builder, inputs), dimension, along);
    List<Long> sizes = sizesOf(scanned.getFirst());
    List<Instruction> start =
        present(builder, initial.stream().map(value -> builder.splat(value, sizes)).toList());
    List<Instruction> results =
        builder.unpack(Lifting.apply(builder, flagged, Axes.join(start, scanned)));
    return builder.pack(instruction.shape(), results.subList(0, count));
  }

  /** Each block takes in the initial value anew, so doing that twice must be as good as once. */
  private static boolean mayRepeat(Instruction initial, Computation reducer) {
    ArrayLiteral value = Constants.uniform(initial);
    return value != null
        && new Evaluator(Effects.none()).evaluate(reducer, List.of(value, value)).equals(value);
  }

  private static List<Instruction> present(Builder builder, List<Instruction> values) {
    return Axes.join(
        values, List.of(builder.filled(values.getFirst().arrayShape().withType(PRED), 1)));
  }

  /** The reducer on values that end in a flag. One whose flag is false changes nothing. */
  private static Computation skippingAbsent(Builder builder, Computation reducer) {
    int count = reducer.parameters().size() / 2;
    List<Shape> side =
        Axes.join(
            Builder.shapesOf(reducer.parameters().subList(0, count)), List.of(ArrayShape.of(PRED)));
    return builder.computation(
        reducer.name(),
        Axes.join(side, side),
        (b, p) -> {
          List<Instruction> left = p.subList(0, count);
          List<Instruction> right = p.subList(count + 1, 2 * count + 1);
          List<Instruction> both = b.unpack(b.inline(reducer, Axes.join(left, right)));
          List<Instruction> results = new ArrayList<>();
          for (int i = 0; i < count; i++) {
            Instruction withRight = b.select(p.get(count), both.get(i), right.get(i));
            results.add(b.select(p.getLast(), withRight, left.get(i)));
          }
          results.add(b.apply(Opcode.OR, p.get(count), p.getLast()));
          return b.tuple(results);
        });
  }

  /** Shifts the inputs, so that each place of the window is one of a plain scan. */
  private List<Instruction> windows(
      List<Instruction> inputs, int dimension, WindowDimension window) {
    long length = sizesOf(inputs.getFirst()).get(dimension);
    long places = window.outputSize(length);
    long firstEnd = window.size() - 1 - window.padLow();
    long low = forwards ? Math.max(0, -firstEnd) : window.padLow();
    long high = forwards ? places + firstEnd - length : Math.max(0, places - low - length);
    long first = forwards ? Math.max(0, firstEnd) : 0;
    return each(
        scan(padded(inputs, dimension, low, high), dimension),
        result -> builder.slice(result, dimension, first, first + places));
  }

  private List<Instruction> scan(List<Instruction> inputs, int dimension) {
    List<Long> sizes = sizesOf(inputs.getFirst());
    long length = sizes.get(dimension);
    if (length > LONGEST_DIRECT) {
      return blocked(inputs, dimension);
    }
    WindowDimension whole =
        new WindowDimension(
            length, 1, forwards ? length - 1 : 0, forwards ? 0 : length - 1, 1, 1, false);
    List<WindowDimension> units = Collections.nCopies(sizes.size(), WindowDimension.UNIT);
    return builder.reduceWindow(
        inputs, neutral, Axes.splice(units, dimension, List.of(whole)), reducer);
  }

  private List<Instruction> blocked(List<Instruction> inputs, int dimension) {
    List<Long> sizes = sizesOf(inputs.getFirst());
    long length = sizes.get(dimension);
    long blocks = Math.ceilDiv(length, BLOCK);
    List<Long> split = Axes.splice(sizes, dimension, List.of(blocks, BLOCK));
    List<Instruction> padded = padded(inputs, dimension, 0, blocks * BLOCK - length);
    List<Instruction> within = scan(reshaped(padded, split), dimension + 1);

    long end = forwards ? BLOCK - 1 : 0;
    List<Instruction> totals =
        reshaped(
            each(within, block -> builder.slice(block, dimension + 1, end, end + 1)),
            Axes.splice(sizes, dimension, List.of(blocks)));
    long shift = forwards ? 1 : -1;
    List<Integer> kept = Axes.except(split.size(), List.of(dimension + 1));
    List<Instruction> others =
        each(
            scan(padded(totals, dimension, shift, -shift), dimension),
            total -> builder.broadcast(total, split, kept));

    List<Instruction> inOrder = forwards ? Axes.join(others, within) : Axes.join(within, others);
    List<Instruction> combined = builder.unpack(Lifting.apply(builder, reducer, inOrder));
    return each(
        reshaped(combined, sizesOf(padded.getFirst())),
        result -> builder.slice(result, dimension, 0, length));
  }

  private List<Instruction> padded(List<Instruction> arrays, int dimension, long low, long high) {
    return Axes.range(arrays.size()).stream()
        .map(i -> builder.pad(arrays.get(i), neutral.get(i), dimension, low, high))
        .toList();
  }

  private List<Instruction> reshaped(List<Instruction> arrays, List<Long> sizes) {
    return each(arrays, array -> builder.reshape(array, sizes));
  }

  private static List<Instruction> each(List<Instruction> arrays, UnaryOperator<Instruction> map) {
    return arrays.stream().map(map).toList();
  }
}
