package dev.millrace.backend.cpu.portable;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.millrace.backend.cpu.CpuPath;
import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Combiner;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.Operation;
import dev.millrace.compiler.kernel.OperationText;
import dev.millrace.compiler.kernel.Reduction;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.compiler.kernel.ValueType;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.List;
import java.util.function.Function;
import org.junit.jupiter.api.Test;

/** Random operations against their definition, on the portable path and on its twins. */
class PortableKernelsTest {
  private static final long SEED = Long.getLong("seed", 1);
  private static final int ROUNDS = Integer.getInteger("rounds", 40);

  @Test
  void loopsDoWhatTheySay() {
    check(2 * ROUNDS, RandomOperations::loop);
  }

  @Test
  void reductionsLongEnoughToDivideDoWhatTheySay() {
    check(ROUNDS / 16, operations -> operations.loop(List.of(66_001L), 0, true));
    check(ROUNDS / 16, operations -> operations.loop(List.of(33L, 5L, 29L), 1, true));
  }

  @Test
  void shortRowsAreReducedTogether() {
    for (List<Long> extents :
        List.of(List.of(70L, 17L), List.of(3L, 21L, 4L, 8L), List.of(5L, 384L))) {
      check(ROUNDS / 8, operations -> operations.loop(extents, extents.size() / 2, true));
    }
  }

  @Test
  void rowGroupsDoWhatTheirStagesSay() {
    check(ROUNDS / 2, RandomOperations::rowGroup);
  }

  @Test
  void scattersApplyTheirUpdatesInOrder() {
    check(ROUNDS, RandomOperations::scatter);
  }

  @Test
  void aLongSumKeepsItsDigits() {
    long points = 1L << 25;
    BodyBuilder body = new BodyBuilder();
    Reduction sum =
        new Reduction(
            Combiner.of(Op.ADD, ValueType.F32),
            List.of(body.real(ValueType.F32, 0)),
            List.of(body.real(ValueType.F32, 0.1)),
            true);
    NodeValue total = body.add(new Node.Reduced(ValueType.F32, 0, 0));
    Store result = new Store(0, Storage.F32, Index.ZERO, total);
    ArrayLiteral output = ArrayLiteral.allocate(ArrayShape.of(ElementType.F32));
    CpuPath.PORTABLE.run(
        new Loop(List.of(points), 0, body.build(), List.of(), List.of(sum), List.of(result)),
        List.of(output));
    assertThat(output.getDouble(0)).isCloseTo(0.1 * points, withinPercentage(2e-4));
  }

  @Test
  void anAccessPastAnOperandIsRefused() {
    BodyBuilder body = new BodyBuilder();
    List<Long> extents = List.of(41L);
    Store store =
        new Store(0, Storage.I32, Index.axes(extents).getFirst(), body.integer(ValueType.I32, 1));
    Loop loop = Loop.map(extents, body.build(), List.of(store));
    ArrayLiteral tooShort = ArrayLiteral.allocate(ArrayShape.of(ElementType.S32, 40));
    assertThatThrownBy(() -> CpuPath.PORTABLE.run(loop, List.of(tooShort)))
        .hasMessage("a kernel reached byte 160 of operand 0, outside [0, 160)");
  }

  private static void check(int rounds, Function<RandomOperations, Operation> make) {
    for (long seed = SEED; seed < SEED + rounds; seed++) {
      RandomOperations expected = new RandomOperations(seed);
      Operation operation = make.apply(expected);
      new PointByPoint(expected.operands()).run(operation);
      for (CpuPath path : CpuPath.all()) {
        RandomOperations actual = new RandomOperations(seed);
        path.run(make.apply(actual), actual.operands());
        assertThat(actual.operands())
            .as("seed %d on %s:%n%s", seed, path, OperationText.of(operation))
            .isEqualTo(expected.operands());
      }
    }
  }
}
