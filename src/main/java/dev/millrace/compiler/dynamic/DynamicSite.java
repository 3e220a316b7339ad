package dev.millrace.compiler.dynamic;

import dev.millrace.compiler.dynamic.StaticModule.Check;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Draft;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Shape;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Where the rewrite of one computation stands: its sizes, masks and checks so far. */
final class DynamicSite {
  static final ArrayShape SIZE = ArrayShape.of(ElementType.S64);

  /** A run's fault is the least index of a check that failed, or this. */
  static final long NO_FAULT = Long.MAX_VALUE;

  private final Draft draft = new Draft();
  private final List<Check> checks;
  private Instruction source;
  private Instruction fault;

  DynamicSite(Instruction source, List<Check> checks) {
    this.source = source;
    this.checks = checks;
    this.fault = number(NO_FAULT);
  }

  /** The instruction that is being replaced, which lends its name and origin. */
  Instruction source() {
    return source;
  }

  void startReplacing(Instruction original) {
    source = original;
  }

  Builder builder() {
    return new Builder(draft, source);
  }

  /** The source's own operation, at its bounds. */
  Instruction repeat(List<Instruction> operands) {
    return builder()
        .make(source.opcode(), Marks.without(source.shape()), operands, source.attributes());
  }

  Instruction number(long value) {
    return builder().scalar(ElementType.S64, value);
  }

  Instruction size(Padded array, int dimension) {
    Instruction size = array.sizes().dimensions().get(dimension);
    return size != null ? size : number(array.bounds().dimension(dimension));
  }

  Instruction positions(ArrayShape like, int dimension) {
    return builder().iota(ArrayShape.of(ElementType.S64, like.dimensions()), dimension);
  }

  /** Indices of any type as s64, saturated. */
  Instruction indices(Instruction array) {
    boolean mayOverflow = array.arrayShape().type() == ElementType.U64;
    return builder()
        .convert(
            mayOverflow
                ? builder()
                    .apply(Opcode.MINIMUM, array, builder().scalar(ElementType.U64, Long.MAX_VALUE))
                : array,
            ElementType.S64);
  }

  /** The sizes that values which must agree have in common: the least along each dimension. */
  Map<Integer, Instruction> least(List<Map<Integer, Instruction>> all) {
    Map<Integer, Instruction> least = new HashMap<>();
    for (Map<Integer, Instruction> sizes : all) {
      new TreeMap<>(sizes)
          .forEach(
              (d, size) ->
                  least.merge(
                      d, size, (a, b) -> a.equals(b) ? a : builder().apply(Opcode.MINIMUM, a, b)));
    }
    return least;
  }

  Map<Integer, Instruction> common(List<Padded> arrays) {
    return least(arrays.stream().map(Padded::dynamic).toList());
  }

  /** Whether each position of a shape lies within the sizes. */
  Instruction within(ArrayShape shape, Map<Integer, Instruction> sizes) {
    return new TreeMap<>(sizes)
        .entrySet().stream()
            .map(
                size ->
                    builder()
                        .compare(Direction.LT, positions(shape, size.getKey()), size.getValue()))
            .reduce((a, b) -> builder().apply(Opcode.AND, a, b))
            .orElseGet(() -> builder().scalar(ElementType.PRED, 1));
  }

  /** An array with {@code filler} past its sizes along some dimensions. */
  Instruction mask(
      Instruction array, Map<Integer, Instruction> sizes, List<Integer> along, Instruction filler) {
    Map<Integer, Instruction> masked = new HashMap<>(sizes);
    masked.keySet().retainAll(along);
    return masked.isEmpty()
        ? array
        : builder().apply(Opcode.SELECT, within(array.arrayShape(), masked), array, filler);
  }

  Instruction zero(Padded like) {
    return builder().scalar(like.bounds().type(), 0);
  }

  Instruction fault() {
    return fault;
  }

  void addFault(Instruction other) {
    fault = builder().apply(Opcode.MINIMUM, fault, other);
  }

  /** Makes the run end in an error unless two sizes are equal. It still runs to its end. */
  void checkEqual(Instruction one, Instruction other, String message) {
    Instruction equal = builder().compare(Direction.EQ, one, other);
    addFault(builder().apply(Opcode.SELECT, equal, number(NO_FAULT), number(checks.size())));
    checks.add(new Check(source, message));
  }

  /** A size that the program computed, checked against its bound and kept within it. */
  Instruction checkedSize(Instruction size, int dimension) {
    long bound = source.arrayShape().dimension(dimension);
    Instruction wide = builder().convert(size, ElementType.S64);
    Instruction clamped = builder().apply(Opcode.CLAMP, number(0), wide, number(bound));
    checkEqual(wide, clamped, "the size of dimension " + dimension + " must be from 0 to " + bound);
    return clamped;
  }

  void requireStatic(Padded array, List<Integer> dimensions) {
    if (dimensions.stream().anyMatch(array::isDynamic)) {
      throw unsupported(array.markedShape());
    }
  }

  HloException unsupported(Shape shape) {
    return new HloException(
        Fault.UNSUPPORTED, source, "it cannot take the dynamic dimensions of " + shape);
  }
}
