package dev.millrace.compiler.dynamic;

import dev.millrace.compiler.pass.normalize.BatchNormExpansion;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.rewrite.Rewriter;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleLiteral;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;

/**
 * A module without dynamic dimensions that stands for one with them, and the conversions between
 * their arguments and results.
 */
public final class StaticModule {
  private final HloModule module;
  private final List<Shape> parameters;
  private final Shape result;
  private final List<Check> checks;

  /** Something that only a run can tell to be false. */
  record Check(Instruction at, String message) {}

  private StaticModule(HloModule module, List<Shape> parameters, Shape result, List<Check> checks) {
    this.module = module;
    this.parameters = parameters;
    this.result = result;
    this.checks = checks;
  }

  /**
   * Rewrites a verified module, unless it has no dynamic dimensions.
   *
   * @throws HloException if an instruction cannot take the dynamic dimensions that reach it
   */
  public static Optional<StaticModule> of(HloModule written) {
    ModuleRewriter rewriter = new ModuleRewriter(written);
    if (!rewriter.usesDynamicSizes(written.entry())) {
      return Optional.empty();
    }
    HloModule module = Rewriter.apply(written, BatchNormExpansion.WITH_ACTUAL_SIZES);
    if (!module.equals(written)) {
      return of(module);
    }
    List<Shape> parameters = module.entry().parameters().stream().map(Instruction::shape).toList();
    ModuleRewriter.Rewritten entry = rewriter.entry(module.entry(), parameters);
    return Optional.of(
        new StaticModule(
            module.withEntry(entry.computation()), parameters, entry.result(), rewriter.checks()));
  }

  public HloModule module() {
    return module;
  }

  /**
   * The static module's argument for one whose dynamic dimensions have their actual sizes. Other
   * arguments stay as they are.
   */
  public Literal argument(int number, Literal actual) {
    Shape declared = parameters.get(number);
    if (!Marks.any(declared)) {
      return actual;
    }
    List<Literal> packed = new ArrayList<>(List.of(actual));
    packed.addAll(Collections.nCopies(DynamicSite.FAULT_PARTS, scalar(DynamicSite.NO_FAULT)));
    List<ArrayLiteral> padded = new ArrayList<>();
    Iterator<ArrayLiteral> leaves = actual.leaves().iterator();
    for (ArrayShape bounds : declared.leaves()) {
      ArrayLiteral leaf = leaves.next();
      if (!fits(leaf.shape(), bounds)) {
        throw new MillraceException(
            Fault.INVALID_ARGUMENT,
            "argument " + number + " holds " + leaf.shape() + ", which does not fit " + bounds);
      }
      Marks.dimensions(bounds).forEach(d -> packed.add(scalar(leaf.shape().dimension(d))));
      padded.add(resize(leaf, bounds.dimensions()));
    }
    packed.set(0, Literal.assemble(declared, padded.iterator()));
    return new TupleLiteral(packed);
  }

  /**
   * The original module's result, with its actual sizes, from that of the static one.
   *
   * @throws HloException if a size was wrong during the run
   */
  public Literal result(Literal staticResult) {
    Iterator<Literal> packed = ((TupleLiteral) staticResult).elements().iterator();
    Iterator<ArrayLiteral> leaves = packed.next().leaves().iterator();
    long fault = packed.next().asArray().getLong(0);
    long one = packed.next().asArray().getLong(0);
    long other = packed.next().asArray().getLong(0);
    if (fault != DynamicSite.NO_FAULT) {
      Check check = checks.get((int) fault);
      throw new HloException(
          Fault.INVALID_ARGUMENT, check.at(), check.message().formatted(one, other));
    }
    List<ArrayLiteral> cut = new ArrayList<>();
    for (ArrayShape bounds : result.leaves()) {
      List<Long> sizes = new ArrayList<>(bounds.dimensions());
      Marks.dimensions(bounds).forEach(d -> sizes.set(d, packed.next().asArray().getLong(0)));
      cut.add(resize(leaves.next(), sizes));
    }
    return Literal.assemble(result, cut.iterator());
  }

  private static boolean fits(ArrayShape actual, ArrayShape bounds) {
    boolean fits = actual.type() == bounds.type() && actual.rank() == bounds.rank();
    for (int d = 0; fits && d < bounds.rank(); d++) {
      fits =
          bounds.dynamicDimensions().contains(d)
              ? actual.dimension(d) <= bounds.dimension(d)
              : actual.dimension(d) == bounds.dimension(d);
    }
    return fits;
  }

  private static ArrayLiteral scalar(long value) {
    return ArrayLiteral.ofLongs(DynamicSite.SIZE, value);
  }

  private static ArrayLiteral resize(ArrayLiteral from, List<Long> sizes) {
    if (from.shape().dimensions().equals(sizes)) {
      return from;
    }
    ArrayLiteral to = ArrayLiteral.allocate(ArrayShape.of(from.type(), sizes));
    if (from.positions() > 0 && to.positions() > 0) {
      copyCommon(from, 0, to, 0, 0);
    }
    return to;
  }

  private static void copyCommon(
      ArrayLiteral from, long fromRow, ArrayLiteral to, long toRow, int dimension) {
    long fromSize = from.shape().dimension(dimension);
    long toSize = to.shape().dimension(dimension);
    long common = Math.min(fromSize, toSize);
    if (dimension == to.shape().rank() - 1) {
      int width = to.type().bytes();
      MemorySegment.copy(
          from.data(),
          fromRow * fromSize * width,
          to.data(),
          toRow * toSize * width,
          common * width);
      return;
    }
    for (long i = 0; i < common; i++) {
      copyCommon(from, fromRow * fromSize + i, to, toRow * toSize + i, dimension + 1);
    }
  }
}
