package dev.millrace.backend.cpu.loop;

import static dev.millrace.compiler.kernel.ValueType.F32;
import static dev.millrace.compiler.kernel.ValueType.I32;
import static dev.millrace.compiler.kernel.ValueType.I64;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.millrace.backend.cpu.CpuPath;
import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Combiner;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.Reduction;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.compiler.scalar.Expression;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Loops at the limits of registers, stack and index width. */
@ParameterizedClass
@MethodSource("dev.millrace.backend.cpu.CpuPath#all")
class ExtremeLoopsTest {
  private static final List<Long> EXTENTS = List.of(5L, 77L);
  private static final int POINTS = 5 * 77;

  private final CpuPath path;
  private final BodyBuilder body = new BodyBuilder();

  ExtremeLoopsTest(CpuPath path) {
    this.path = path;
  }

  /** The first count overflows every register file, and the second the stack as well. */
  @ParameterizedTest
  @ValueSource(ints = {40, 1700})
  void anyNumberOfValuesMayBeAlive(int count) {
    Index point = Index.flatten(Index.axes(EXTENTS), EXTENTS);
    List<ArrayLiteral> operands = new ArrayList<>();
    List<Expression> values = new ArrayList<>();
    List<Expression> conditions = new ArrayList<>();
    for (int n = 0; n < count; n++) {
      long factor = n;
      operands.add(integers(LongStream.range(0, POINTS).map(i -> i * factor % 11)));
      values.add(add(new Node.Load(n, Storage.I32, point, POINTS)));
      conditions.add(values.getLast().below(5));
    }
    // A call into the C library in the midst, which must leave all of those as they are.
    Expression sum =
        values
            .get(1)
            .convert(F32)
            .apply(Op.REMAINDER, values.get(1).convert(F32).constant(4))
            .convert(I32);
    for (int n = count - 1; n >= 0; n--) {
      sum = conditions.get(n).select(sum.plus(values.get(n)), sum.xor(values.get(n)));
    }
    operands.add(integers(LongStream.range(0, POINTS)));

    Store store = new Store(count, Storage.I32, point, sum.value());
    path.run(Loop.map(EXTENTS, body.build(), List.of(store)), operands);

    assertThat(operands.getLast())
        .isEqualTo(
            integers(
                LongStream.range(0, POINTS)
                    .map(
                        i -> {
                          long expected = i % 11 % 4;
                          for (int n = count - 1; n >= 0; n--) {
                            long value = i * n % 11;
                            expected = value < 5 ? expected + value : expected ^ value;
                          }
                          return expected;
                        })));
  }

  @Test
  void indicesMayPassThirtyTwoBits() {
    List<Index> axes = Index.axes(EXTENTS);
    long row = 6_000_000_007L;
    long column = 90_000_001L;
    Index huge = axes.get(0).times(row).plus(axes.get(1).times(column)).plus(-row);
    Expression divided = add(new Node.IndexValue(I64, huge.quotient(1_000_003)));
    Expression ofRow = add(new Node.IndexValue(I64, axes.get(0).times(row).remainder(999)));
    Expression picked =
        add(new Node.Load(0, Storage.I32, huge.remainder(POINTS), POINTS)).convert(I64);
    Expression value = add(new Node.InRange(huge, 3 * row)).select(divided.plus(ofRow), picked);
    Store store =
        new Store(1, Storage.I32, Index.flatten(axes, EXTENTS), value.convert(I32).value());
    List<ArrayLiteral> operands =
        List.of(integers(LongStream.range(0, POINTS)), integers(LongStream.range(0, POINTS)));

    path.run(Loop.map(EXTENTS, body.build(), List.of(store)), operands);

    assertThat(operands.getLast())
        .isEqualTo(
            integers(
                IntStream.range(0, POINTS)
                    .mapToLong(
                        i -> {
                          long index = i / 77 * row + i % 77 * column - row;
                          return index >= 0 && index < 3 * row
                              ? index / 1_000_003 + i / 77 * row % 999
                              : Math.floorMod(index, POINTS);
                        })));
  }

  /** Two wide lanes leave half of a narrow vector unused, and that half must read nothing. */
  @Test
  void aGatherReadsForNoLanesButItsOwn() {
    int stride = 40_000;
    List<Long> extents = List.of(2L);
    Index point = Index.axes(extents).getFirst();
    Expression value = add(new Node.Load(0, Storage.U8, point.times(stride), stride + 1));
    for (int n = 0; n < 200; n++) {
      value = value.convert(I64).plus(1);
    }
    Store store = new Store(1, Storage.I64, point, value.value());
    ArrayLiteral bytes = ArrayLiteral.allocate(ArrayShape.of(ElementType.U8, stride + 1));
    ArrayLiteral sums = ArrayLiteral.allocate(ArrayShape.of(ElementType.S64, 2));

    path.run(Loop.map(extents, body.build(), List.of(store)), List.of(bytes, sums));

    assertThat(sums).isEqualTo(ArrayLiteral.ofLongs(sums.shape(), 200, 200));
  }

  /** One output sums across the lanes, and many sum down them. */
  @ParameterizedTest
  @ValueSource(ints = {1, 16})
  void aLongSumKeepsItsDigits(int outputs) {
    long length = (1L << 24) / outputs + 3;
    List<Long> extents = List.of((long) outputs, length);
    Index output = Index.axes(extents).getFirst();
    NodeValue term = body.add(new Node.Load(0, Storage.F32, output, outputs));
    Reduction sum =
        new Reduction(Combiner.of(Op.ADD, F32), List.of(body.real(F32, 0)), List.of(term), true);
    Store result = new Store(1, Storage.F32, output, body.add(new Node.Reduced(F32, 0, 0)));
    ArrayShape shape = ArrayShape.of(ElementType.F32, outputs);
    ArrayLiteral terms =
        ArrayLiteral.ofDoubles(shape, IntStream.range(0, outputs).mapToDouble(_ -> 0.1).toArray());
    ArrayLiteral sums = ArrayLiteral.allocate(shape);

    path.run(
        new Loop(extents, 1, body.build(), List.of(), List.of(sum), List.of(result)),
        List.of(terms, sums));

    assertThat(sums.getDouble(outputs - 1)).isCloseTo(0.1 * length, withinPercentage(1e-3));
  }

  private Expression add(Node node) {
    return new Expression(body, body.add(node));
  }

  private static ArrayLiteral integers(LongStream values) {
    return ArrayLiteral.ofLongs(ArrayShape.of(ElementType.S32, POINTS), values.toArray());
  }
}
