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
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BinaryOperator;
import java.util.stream.IntStream;

/** Where the rewrite of one computation stands: its sizes, masks and checks so far. */
final class DynamicSite {
  static final ArrayShape SIZE = ArrayShape.of(ElementType.S64);

  /** A run's fault is the index of the first check that failed, and the two sizes that it saw. */
  static final int FAULT_PARTS = 3;

  /** The index while no check has failed. */
  static final long NO_FAULT = -1;

  private static final String DISAGREEMENT =
      "its operands have the dynamic sizes %d and %d, which must agree";

  private final Draft draft = new Draft();
  private final List<Check> checks;
  private final Map<Instruction, Set<Instruction>> sourcesOfSize = new HashMap<>();
  private final Map<Set<Instruction>, Instruction> sizeOfSources = new HashMap<>();
  private Instruction source;
  private List<Instruction> fault;
  private boolean isFaultless = true;

  DynamicSite(Instruction source, List<Check> checks) {
    this.source = source;
    this.checks = checks;
    this.fault = Collections.nCopies(FAULT_PARTS, number(NO_FAULT));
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

  /** The sizes of values that must agree. A static dimension takes the size of a dynamic one. */
  Map<Integer, Instruction> agreed(List<Map<Integer, Instruction>> all) {
    return merged(
        all,
        (one, other) -> {
          checkEqual(one, other, DISAGREEMENT);
          return one;
        });
  }

  Map<Integer, Instruction> common(List<Padded> arrays) {
    return agreed(arrays.stream().map(Padded::dynamic).toList());
  }

  /** The same for the operands of an elementwise operation, where a size of 1 takes any other. */
  Map<Integer, Instruction> broadcastSizes(List<Padded> arrays) {
    return merged(arrays.stream().map(Padded::dynamic).toList(), this::broadcastSize);
  }

  /** A size that the same ones have already made is used again, which spares checks and repeats. */
  private Instruction broadcastSize(Instruction one, Instruction other) {
    Set<Instruction> sources = new HashSet<>(sourcesOfSize.getOrDefault(one, Set.of(one)));
    sources.addAll(sourcesOfSize.getOrDefault(other, Set.of(other)));
    return sizeOfSources.computeIfAbsent(
        sources,
        _ -> {
          Builder b = builder();
          Instruction size = b.select(b.compare(Direction.EQ, one, 1), other, one);
          checkEqual(size, b.select(b.compare(Direction.EQ, other, 1), size, other), DISAGREEMENT);
          sourcesOfSize.put(size, sources);
          return size;
        });
  }

  private static Map<Integer, Instruction> merged(
      List<Map<Integer, Instruction>> all, BinaryOperator<Instruction> merge) {
    Map<Integer, Instruction> merged = new HashMap<>();
    for (Map<Integer, Instruction> sizes : all) {
      new TreeMap<>(sizes)
          .forEach(
              (d, size) -> merged.merge(d, size, (a, b) -> a.equals(b) ? a : merge.apply(a, b)));
    }
    return merged;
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

  List<Instruction> fault() {
    return fault;
  }

  Instruction hasNoFault() {
    return builder().compare(Direction.EQ, fault.getFirst(), NO_FAULT);
  }

  /** Takes over a later fault, unless there is one already. */
  void addFault(List<Instruction> later) {
    if (isFaultless) {
      fault = later;
      isFaultless = false;
      return;
    }
    Instruction isFirst = hasNoFault();
    fault =
        IntStream.range(0, FAULT_PARTS)
            .mapToObj(i -> builder().select(isFirst, later.get(i), fault.get(i)))
            .toList();
  }

  /**
   * Makes the run end in an error unless two sizes are equal. It still runs to its end.
   *
   * @param message a format, which is given both sizes
   */
  void checkEqual(Instruction one, Instruction other, String message) {
    Instruction equal = builder().compare(Direction.EQ, one, other);
    addFault(List.of(builder().select(equal, number(NO_FAULT), number(checks.size())), one, other));
    checks.add(new Check(source, message));
  }

  /** A size that the program computed, checked against its bound and kept within it. */
  Instruction checkedSize(Instruction size, int dimension) {
    long bound = source.arrayShape().dimension(dimension);
    Instruction wide = builder().convert(size, ElementType.S64);
    Instruction clamped = builder().apply(Opcode.CLAMP, number(0), wide, number(bound));
    checkEqual(
        wide,
        clamped,
        "the size of dimension " + dimension + " must be from 0 to " + bound + ", not %d");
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
