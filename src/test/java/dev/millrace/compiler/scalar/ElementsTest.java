package dev.millrace.compiler.scalar;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.backend.cpu.CpuPath;
import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.ValueType;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.verify.ShapeInference;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.MillraceException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Every elementwise opcode on every type that it takes, against the reference evaluator. */
class ElementsTest {
  private static final Set<Opcode> APPROXIMATE =
      EnumSet.of(
          Opcode.ACOS,
          Opcode.ACOSH,
          Opcode.ASIN,
          Opcode.ASINH,
          Opcode.ATAN2,
          Opcode.ATANH,
          Opcode.CBRT,
          Opcode.COSH,
          Opcode.COSINE,
          Opcode.ERF,
          Opcode.EXPONENTIAL,
          Opcode.EXPONENTIAL_MINUS_ONE,
          Opcode.LOG,
          Opcode.LOG_PLUS_ONE,
          Opcode.LOGISTIC,
          Opcode.POWER,
          Opcode.RSQRT,
          Opcode.SINE,
          Opcode.SINH,
          Opcode.TAN,
          Opcode.TANH);

  private final List<String> misses = new ArrayList<>();

  static Stream<Opcode> arithmetic() {
    return Arrays.stream(Opcode.values())
        .filter(Opcode::isElementwise)
        .filter(opcode -> opcode != Opcode.CONVERT && opcode != Opcode.STOCHASTIC_CONVERT);
  }

  @ParameterizedTest
  @MethodSource("arithmetic")
  void agreesAtEdgeValues(Opcode opcode) {
    int checked = 0;
    for (ElementType type : ElementType.values()) {
      List<ArrayLiteral> operands = operands(opcode, type);
      for (Attributes attributes : attributes(opcode)) {
        ElementType result;
        try {
          List<Instruction> parameters = ElementwiseCase.parameters(operands);
          result = ShapeInference.infer(opcode, parameters, attributes).asArray().type();
        } catch (MillraceException notForThisType) {
          continue;
        }
        check(new ElementwiseCase(opcode, attributes, result, operands), -1);
        checked++;
      }
    }
    assertThat(checked).isPositive();
    assertThat(misses).isEmpty();
  }

  @ParameterizedTest
  @EnumSource(
      names = {
        "ADD",
        "SUBTRACT",
        "MULTIPLY",
        "DIVIDE",
        "REMAINDER",
        "POWER",
        "MINIMUM",
        "MAXIMUM",
        "AND",
        "OR",
        "XOR",
        "SHIFT_LEFT",
        "SHIFT_RIGHT_LOGICAL",
        "SHIFT_RIGHT_ARITHMETIC"
      })
  void aConstantOperandChangesNothing(Opcode opcode) {
    boolean bitwise = opcode.name().matches("AND|X?OR|SHIFT.*");
    for (String name : List.of("s8", "s32", "u32", "s64", "u64", "f32", "f64")) {
      ElementType type = ElementType.named(name).orElseThrow();
      if (bitwise && type.isFloat()) {
        continue;
      }
      for (long constant : EdgeValues.few(type)) {
        List<long[]> patterns = List.of(EdgeValues.few(type), new long[] {constant});
        List<ArrayLiteral> pair = EdgeValues.combinations(List.of(type, type), patterns);
        check(ElementwiseCase.of(opcode, pair.getFirst(), pair.getLast()), 1);
        if (constant == 0
            || constant == type.wrap(-1)
            || constant == type.wrap(1L << (type.bits() - 1))) {
          check(ElementwiseCase.of(opcode, pair.getLast(), pair.getFirst()), 0);
        }
      }
    }
    assertThat(misses).isEmpty();
  }

  @ParameterizedTest
  @EnumSource
  void convertsToEveryType(ElementType from) {
    List<ArrayLiteral> operand =
        EdgeValues.combinations(List.of(from), List.of(EdgeValues.many(from)));
    for (ElementType to : ElementType.values()) {
      check(new ElementwiseCase(Opcode.CONVERT, Attributes.None.NONE, to, operand), -1);
    }
    assertThat(misses).isEmpty();
  }

  @ParameterizedTest
  @EnumSource(names = {"F16", "BF16", "F32", "F64"})
  void convertsStochastically(ElementType from) {
    ElementType random = ElementType.named("u" + from.bits()).orElseThrow();
    List<ArrayLiteral> operands =
        EdgeValues.combinations(
            List.of(from, random), List.of(EdgeValues.few(from), EdgeValues.few(random)));
    for (ElementType to : List.of(ElementType.S8, ElementType.S32, ElementType.S64)) {
      check(new ElementwiseCase(Opcode.STOCHASTIC_CONVERT, Attributes.None.NONE, to, operands), -1);
    }
    assertThat(misses).isEmpty();
  }

  @ParameterizedTest
  @EnumSource
  void movingAnElementKeepsWhatWasLoaded(ElementType type) {
    BodyBuilder body = new BodyBuilder();
    Elements elements = new Elements(body);
    NodeValue loaded = body.add(new Node.Load(0, Storage.of(type), Index.ZERO, 1));
    List<NodeValue> stored = Collections.nCopies(EdgeValues.parts(type), loaded);
    assertThat(elements.encode(elements.decode(type, stored))).isEqualTo(stored);
  }

  @ParameterizedTest
  @CsvSource({
    "DIVIDE, S32, 7, DIVIDE",
    "DIVIDE, U32, 8, SHIFT_RIGHT_UNSIGNED",
    "REMAINDER, U64, 8, AND",
    "MULTIPLY, S32, 4, SHIFT_LEFT",
    "DIVIDE, F32, 4, MULTIPLY",
    "POWER, F32, 2, MULTIPLY",
    "ADD, F32, 0, ADD"
  })
  void aConstantOperandLeavesOneOperation(Opcode opcode, ElementType type, long constant, Op op) {
    BodyBuilder body = new BodyBuilder();
    Elements elements = new Elements(body);
    NodeValue x = body.add(new Node.Argument(Element.partType(type), 0));
    Element y =
        elements.convert(Element.of(ElementType.S32, body.integer(ValueType.I32, constant)), type);
    Element result =
        elements.apply(opcode, Attributes.None.NONE, type, List.of(Element.of(type, x), y));
    assertThat(body.node(result.value()))
        .isInstanceOfSatisfying(
            Node.Apply.class,
            apply -> {
              assertThat(apply.op()).isEqualTo(op);
              assertThat(apply.arguments()).startsWith(x);
            });
  }

  private static List<ArrayLiteral> operands(Opcode opcode, ElementType type) {
    if (opcode.group() == Opcode.Group.UNARY) {
      return EdgeValues.combinations(List.of(type), List.of(EdgeValues.many(type)));
    }
    long[] few = EdgeValues.few(type);
    if (opcode == Opcode.MULTIPLY && type == ElementType.C64) {
      // As in XLA, each product overflows on its own, which it does not in the reference's f64.
      few =
          Arrays.stream(few)
              .map(bits -> Math.abs(Float.intBitsToFloat((int) bits)) == 3e38f ? 1 : bits)
              .toArray();
    }
    long[] fewer =
        type.isComplex() ? new long[] {few[0], few[7], few[8], few[10], few[14], few[16]} : few;
    if (opcode.group() == Opcode.Group.BINARY) {
      return EdgeValues.combinations(List.of(type, type), List.of(few, fewer));
    }
    long[] bounds = Arrays.copyOfRange(fewer, Math.max(0, fewer.length - 3), fewer.length);
    return opcode == Opcode.SELECT
        ? EdgeValues.combinations(
            List.of(ElementType.PRED, type, type), List.of(new long[] {0, 1}, fewer, bounds))
        : EdgeValues.combinations(List.of(type, type, type), List.of(bounds, fewer, bounds));
  }

  private static List<Attributes> attributes(Opcode opcode) {
    List<Attributes> all = new ArrayList<>();
    switch (opcode) {
      case COMPARE -> {
        for (Attributes.Compare.Direction direction : Attributes.Compare.Direction.values()) {
          all.add(new Attributes.Compare(direction, false));
          all.add(new Attributes.Compare(direction, true));
        }
      }
      case REDUCE_PRECISION -> {
        for (int[] bits : new int[][] {{1, 0}, {3, 2}, {5, 10}, {8, 7}, {8, 23}, {11, 30}}) {
          all.add(new Attributes.ReducePrecision(bits[0], bits[1]));
        }
      }
      default -> all.add(Attributes.None.NONE);
    }
    return all;
  }

  private void check(ElementwiseCase example, int constantOperand) {
    ArrayLiteral want = example.expected();
    for (CpuPath path : CpuPath.all()) {
      ArrayLiteral got = example.run(path, constantOperand);
      for (long i = 0, shown = 0; i < want.positions() && shown < 3; i++) {
        if (!agrees(example, got, want, i)) {
          long element = i / EdgeValues.parts(want.type());
          shown++;
          misses.add(
              "%n%s: %s %s %s is %s, not %s"
                  .formatted(
                      path,
                      example.opcode(),
                      example.attributes(),
                      example.operands().stream().map(operand -> show(operand, element)).toList(),
                      show(got, element),
                      show(want, element)));
        }
      }
    }
  }

  private static boolean agrees(
      ElementwiseCase example, ArrayLiteral got, ArrayLiteral want, long i) {
    ElementType type = want.type().componentType();
    double x = got.getDouble(i);
    double y = want.getDouble(i);
    if (got.getLong(i) == want.getLong(i) || (Double.isNaN(x) && Double.isNaN(y))) {
      return true;
    }
    if (!type.isFloat() || Double.isNaN(x) || Double.isNaN(y)) {
      return false;
    }
    if (example.operands().getFirst().type().isComplex() && example.opcode() != Opcode.CONVERT) {
      double other = want.type().isComplex() ? want.getDouble(i ^ 1) : 0;
      double size = Math.max(Math.abs(y), Double.isFinite(other) ? Math.abs(other) : 0);
      // This arctangent is the logarithm of a number near 1.
      size = example.opcode() == Opcode.ATAN2 ? Math.max(size, 1) : size;
      double ulp = type == ElementType.F32 ? Math.ulp((float) size) : Math.ulp(size);
      // A power's error grows with its logarithm.
      return Double.isFinite(y)
          && Math.abs(x - y) <= (example.opcode() == Opcode.POWER ? 4096 : 16) * ulp;
    }
    long ulps =
        Long.compareUnsigned(got.getLong(i), want.getLong(i)) * (got.getLong(i) - want.getLong(i));
    return APPROXIMATE.contains(example.opcode())
        && Long.compareUnsigned(ulps, type.bits() < Float.SIZE ? 1 : 5) <= 0
        && Math.copySign(1, x) == Math.copySign(1, y);
  }

  private static String show(ArrayLiteral array, long element) {
    ElementType type = array.type();
    if (type.isComplex()) {
      return "%s (%s, %s)"
          .formatted(type, array.getDouble(2 * element), array.getDouble(2 * element + 1));
    }
    return type
        + " "
        + (type.isFloat() ? array.getDouble(element) : (Object) array.getLong(element));
  }
}
