package dev.millrace.compiler.pass.simplify;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.DotSide;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Multiplies a few rows by each piece of a large concatenation where it lies, as a decoding step
 * does its cache of keys and values.
 *
 * <pre>
 * dot(q, concatenate(cache, k)) along its free side    =>   concatenate(dot(q, cache), dot(q, k))
 * dot(p, concatenate(cache, v)) along its contraction  =>   dot(p[:n], cache) + dot(p[n:], v)
 * </pre>
 */
public final class ConcatenatedDot {
  public static final Rule RULE = Rule.of("concatenated-dot", ConcatenatedDot::split, Opcode.DOT);

  private static final long MIN_ELEMENTS = 8192;
  private static final int MAX_PIECES = 3;

  /** With more rows, the copy is little beside the multiplications. */
  private static final int MAX_ROWS = 16;

  private ConcatenatedDot() {}

  private static @Nullable Instruction split(Instruction dot, Builder builder) {
    Attributes.Dot numbers = dot.attributes(Attributes.Dot.class);
    DotSide left = DotSide.left(dot.operand(0), numbers);
    DotSide right = DotSide.right(dot.operand(1), numbers);
    if (!dot.arrayShape().type().isFloat()) {
      return null;
    }
    if (isWorthSplitting(right, left, builder)) {
      return split(dot, right, left, false, builder);
    }
    return isWorthSplitting(left, right, builder) ? split(dot, left, right, true, builder) : null;
  }

  private static boolean isWorthSplitting(DotSide joined, DotSide other, Builder builder) {
    Instruction whole = joined.operand();
    return whole.opcode() == Opcode.CONCATENATE
        && !builder.isShared(whole)
        && whole.operands().size() <= MAX_PIECES
        && whole.arrayShape().elementCount() >= MIN_ELEMENTS
        && !joined.batch().contains(dimension(whole))
        && whole.operands().stream().anyMatch(piece -> isMostOf(piece, whole))
        && other.free().stream()
                .map(other.operand().arrayShape()::dimension)
                .reduce(1L, Math::multiplyExact)
            <= MAX_ROWS;
  }

  private static boolean isMostOf(Instruction piece, Instruction whole) {
    return piece.arrayShape().elementCount() >= whole.arrayShape().elementCount() * 3 / 4;
  }

  private static Instruction split(
      Instruction dot, DotSide joined, DotSide other, boolean isLeft, Builder builder) {
    int along = dimension(joined.operand());
    int contracted = joined.contracting().indexOf(along);
    ElementType result = dot.arrayShape().type();
    // Partial sums are rounded to a narrow type only once they are whole.
    ElementType working = contracted >= 0 && result.bits() < Float.SIZE ? ElementType.F32 : result;
    List<Instruction> parts = new ArrayList<>();
    long start = 0;
    for (Instruction piece : joined.operand().operands()) {
      long limit = start + piece.arrayShape().dimension(along);
      Instruction factor =
          contracted < 0
              ? other.operand()
              : builder.slice(other.operand(), other.contracting().get(contracted), start, limit);
      parts.add(
          builder.dot(
              isLeft ? piece : factor,
              isLeft ? factor : piece,
              dot.attributes(Attributes.Dot.class),
              working));
      start = limit;
    }
    if (contracted >= 0) {
      return builder.convert(
          parts.stream().reduce((a, b) -> builder.apply(Opcode.ADD, a, b)).orElseThrow(), result);
    }
    int before = joined.batch().size() + (isLeft ? 0 : other.free().size());
    return builder.concatenate(parts, before + joined.free().indexOf(along));
  }

  private static int dimension(Instruction concatenate) {
    return concatenate.attributes(Attributes.Dimension.class).dimension();
  }
}
