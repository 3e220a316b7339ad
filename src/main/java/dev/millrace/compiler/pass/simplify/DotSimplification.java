package dev.millrace.compiler.pass.simplify;

import static dev.millrace.hlo.build.Builder.dimensionsOf;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.Dequantization;
import dev.millrace.hlo.analysis.DotSide;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Rewrite;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ElementType;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Folds transposes into a dot's dimension numbers, and spells out a dot that fuses better than it
 * multiplies.
 *
 * <pre>
 * dot(transpose(a), b), contracting 1 and 0      =>   dot(a, b), contracting 0 and 0
 * transpose(dot(a, b))                           =>   dot(b, a)
 * dot(f32[8] a, f32[4] b)                        =>   broadcast(a) * broadcast(b) + 0
 * dot(exp(a), f32[4] b)                          =>   reduce(exp(a) * broadcast(b))
 * </pre>
 */
public final class DotSimplification {
  public static final Rule RULE =
      Rule.firstOf(
          "dot-simplification",
          Rule.of("transposed-dot", DotSimplification::swapOperands, Opcode.TRANSPOSE),
          Rule.of("outer-product", (OfSides) DotSimplification::outerProduct, Opcode.DOT),
          Rule.of("sum-of-products", (OfSides) DotSimplification::sumOfProducts, Opcode.DOT),
          Rule.of("dot-of-transpose", (OfSides) DotSimplification::foldTransposes, Opcode.DOT));

  private DotSimplification() {}

  /** A rewrite that looks at a dot's two sides. */
  private interface OfSides extends Rewrite {
    @Nullable Instruction apply(Instruction dot, DotSide left, DotSide right, Builder builder);

    @Override
    default @Nullable Instruction apply(Instruction dot, Builder builder) {
      Attributes.Dot numbers = dot.attributes(Attributes.Dot.class);
      return apply(
          dot,
          DotSide.left(dot.operand(0), numbers),
          DotSide.right(dot.operand(1), numbers),
          builder);
    }
  }

  private static @Nullable Instruction foldTransposes(
      Instruction dot, DotSide left, DotSide right, Builder builder) {
    DotSide plainLeft = untransposed(left);
    DotSide plainRight = untransposed(right);
    return plainLeft.equals(left) && plainRight.equals(right)
        ? null
        : DotSide.multiply(builder, plainLeft, plainRight, dot);
  }

  /**
   * A product with a vector reads each element once, so there is no need to store the matrix. A
   * conversion or a dequantization of stored values is left to the lowering, whose kernels widen in
   * registers.
   */
  private static boolean pullsInAProducer(DotSide matrix, DotSide vector, Builder builder) {
    return vector.free().isEmpty()
        && matrix.operand().isElementwise()
        && (matrix.operand().opcode() != Opcode.CONVERT
            || matrix.operand().operand(0).isElementwise()
            || matrix.operand().operand(0).arrayShape().type().bits() >= Float.SIZE)
        && Dequantization.of(matrix.operand()).isEmpty()
        && !builder.isShared(matrix.operand())
        && matrix.operand().arrayShape().type().isFloat();
  }

  private static @Nullable Instruction sumOfProducts(
      Instruction dot, DotSide left, DotSide right, Builder builder) {
    ElementType result = dot.arrayShape().type();
    DotSide matrix = left.free().isEmpty() ? right : left;
    DotSide vector = left.free().isEmpty() ? left : right;
    if (left.contracting().isEmpty()
        || !(pullsInAProducer(left, right, builder) || pullsInAProducer(right, left, builder))
        || !result.isFloat()
        || dot.operands().stream()
            .anyMatch(
                o ->
                    !o.arrayShape().type().isFloat()
                        || o.arrayShape().type().bits() > Math.max(result.bits(), Float.SIZE))) {
      return null;
    }
    ElementType working = result == ElementType.F64 ? result : ElementType.F32;
    List<Integer> from = Axes.join(vector.batch(), vector.contracting());
    List<Integer> to = Axes.join(matrix.batch(), matrix.contracting());
    Instruction spread =
        builder.broadcast(
            builder.convert(vector.operand(), working),
            sizesOf(matrix.operand()),
            Axes.pick(to, Axes.inverse(from)));
    Instruction products =
        builder.apply(Opcode.MULTIPLY, builder.convert(matrix.operand(), working), spread);
    Instruction sums = builder.sum(products, Axes.sorted(matrix.contracting()));
    List<Integer> kept = Axes.join(matrix.batch(), matrix.free());
    return builder.convert(
        builder.transpose(sums, Axes.positionsIn(Axes.sorted(kept), kept)), result);
  }

  /** The side without its transpose, unless that would reorder the result. */
  private static DotSide untransposed(DotSide side) {
    if (side.operand().opcode() != Opcode.TRANSPOSE) {
      return side;
    }
    List<Integer> permutation = dimensionsOf(side.operand());
    return Axes.isSorted(Axes.pick(permutation, side.free()))
        ? new DotSide(
            side.operand().operand(0),
            Axes.pick(permutation, side.batch()),
            Axes.pick(permutation, side.contracting()))
        : side;
  }

  private static @Nullable Instruction swapOperands(Instruction transpose, Builder builder) {
    Instruction dot = transpose.operand(0);
    if (!(dot.attributes() instanceof Attributes.Dot numbers) || builder.isShared(dot)) {
      return null;
    }
    DotSide left = DotSide.left(dot.operand(0), numbers);
    int batch = left.batch().size();
    int middle = batch + left.free().size();
    List<Integer> swapped =
        Axes.join(
            Axes.range(batch), Axes.range(middle, sizesOf(dot).size()), Axes.range(batch, middle));
    return dimensionsOf(transpose).equals(swapped)
        ? DotSide.multiply(builder, DotSide.right(dot.operand(1), numbers), left, dot)
        : null;
  }

  private static @Nullable Instruction outerProduct(
      Instruction dot, DotSide left, DotSide right, Builder builder) {
    ElementType type = dot.arrayShape().type();
    if (!left.contracting().isEmpty()
        || type == ElementType.PRED
        || dot.operands().stream().anyMatch(operand -> operand.arrayShape().type() != type)) {
      return null;
    }
    int batch = left.batch().size();
    Instruction product =
        builder.apply(
            Opcode.MULTIPLY,
            spread(left, batch, sizesOf(dot), builder),
            spread(right, batch + left.free().size(), sizesOf(dot), builder));
    // A dot's sum starts at +0, which turns a product of -0 into +0.
    return builder.apply(Opcode.ADD, product, builder.zeros(dot.shape()));
  }

  private static Instruction spread(
      DotSide side, int firstFree, List<Long> sizes, Builder builder) {
    List<Integer> places =
        Axes.join(
            Axes.range(side.batch().size()), Axes.range(firstFree, firstFree + side.free().size()));
    List<Integer> order = Axes.join(side.batch(), side.free());
    return builder.broadcast(side.operand(), sizes, Axes.pick(places, Axes.inverse(order)));
  }
}
