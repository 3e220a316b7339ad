package dev.millrace.compiler.pass.simplify;

import static dev.millrace.hlo.build.Builder.sizesOf;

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
import java.util.Collections;
import java.util.List;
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

  private final Builder builder;
  private final Computation reducer;
  private final Instruction initial;
  private final boolean forwards;

  private ScanBlocking(
      Builder builder, Computation reducer, Instruction initial, boolean forwards) {
    this.builder = builder;
    this.reducer = reducer;
    this.initial = initial;
    this.forwards = forwards;
  }

  private static @Nullable Instruction rewrite(Instruction instruction, Builder builder) {
    if (!(instruction.attributes() instanceof Attributes.ReduceWindow(var window, var reducer))
        || !(instruction.shape() instanceof ArrayShape shape)) {
      return null;
    }
    List<Integer> windowed =
        Axes.range(shape.rank()).stream()
            .filter(d -> !window.get(d).equals(WindowDimension.UNIT))
            .toList();
    if (windowed.size() != 1) {
      return null;
    }
    int dimension = windowed.getFirst();
    long length = sizesOf(instruction.operand(0)).get(dimension);
    ScanBlocking scan =
        new ScanBlocking(
            builder, reducer, instruction.operand(1), window.get(dimension).padHigh() == 0);
    return length > 2 * BLOCK
            && window.get(dimension).equals(scan.window(length))
            && scan.canSplit()
        ? scan.blocked(instruction.operand(0), dimension)
        : null;
  }

  /** Each block takes in the initial value anew, so doing that twice must be as good as once. */
  private boolean canSplit() {
    ArrayLiteral value = Constants.uniform(initial);
    return value != null
        && Lifting.isPossible(reducer)
        && new Evaluator(Effects.none()).evaluate(reducer, List.of(value, value)).equals(value);
  }

  private Instruction blocked(Instruction input, int dimension) {
    List<Long> sizes = sizesOf(input);
    long length = sizes.get(dimension);
    long blocks = Math.ceilDiv(length, BLOCK);
    List<Long> split = Axes.splice(sizes, dimension, List.of(blocks, BLOCK));
    Instruction padded = builder.pad(input, initial, dimension, 0, blocks * BLOCK - length);
    Instruction within = scan(builder.reshape(padded, split), dimension + 1);

    long end = forwards ? BLOCK - 1 : 0;
    Instruction totals =
        builder.reshape(
            builder.slice(within, dimension + 1, end, end + 1),
            Axes.splice(sizes, dimension, List.of(blocks)));
    long shift = forwards ? 1 : -1;
    Instruction others = scan(builder.pad(totals, initial, dimension, shift, -shift), dimension);
    Instruction spread =
        builder.broadcast(others, split, Axes.except(split.size(), List.of(dimension + 1)));

    Instruction combined =
        Lifting.apply(
            builder, reducer, forwards ? List.of(spread, within) : List.of(within, spread));
    return builder.slice(builder.reshape(combined, sizesOf(padded)), dimension, 0, length);
  }

  private Instruction scan(Instruction input, int dimension) {
    List<Long> sizes = sizesOf(input);
    List<WindowDimension> window =
        Axes.splice(
            Collections.nCopies(sizes.size(), WindowDimension.UNIT),
            dimension,
            List.of(window(sizes.get(dimension))));
    return builder.reduceWindow(List.of(input), List.of(initial), window, reducer).getFirst();
  }

  private WindowDimension window(long length) {
    return new WindowDimension(
        length, 1, forwards ? length - 1 : 0, forwards ? 0 : length - 1, 1, 1, false);
  }
}
