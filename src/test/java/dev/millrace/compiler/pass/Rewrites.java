package dev.millrace.compiler.pass;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.millrace.eval.Effects;
import dev.millrace.eval.Evaluator;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Origin;
import dev.millrace.hlo.rewrite.Rewriter;
import dev.millrace.hlo.text.HloParser;
import dev.millrace.hlo.text.HloPrinter;
import dev.millrace.hlo.verify.HloVerifier;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;

/**
 * Runs the passes on HLO text. Every run verifies each stage, and checks with the evaluator that
 * the values did not change, on ordinary numbers and on NaN, the infinities and both zeros.
 */
public record Rewrites(HloModule output) {
  /** Reducers that any text may call. */
  private static final String PRELUDE =
      """
      sum { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = f32[] add(a, b) }
      max { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = f32[] maximum(a, b) }
      """;

  private static final double[] SPECIAL = {
    Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY, 0.0, -0.0
  };

  public static Rewrites normalizing(String text) {
    return of(parse(text), false);
  }

  public static Rewrites optimizing(String text) {
    return of(parse(text), true);
  }

  /** A text without computations is the entry's body. */
  public static HloModule parse(String text) {
    String module = text.contains("ENTRY") ? text : "ENTRY main {\n" + text + "\n}";
    HloModule parsed = HloParser.parse("HloModule test\n" + PRELUDE + module);
    HloVerifier.verify(parsed);
    return parsed;
  }

  public static Rewrites of(HloModule input, boolean optimize) {
    HloModule output = Passes.run(input, optimize, (_, stage) -> HloVerifier.verify(stage));
    for (int seed = 0; seed < 6 && !input.entry().hasEffect(); seed++) {
      List<Literal> arguments = arguments(input.entry(), seed);
      assertSameValues(evaluate(output, arguments), evaluate(input, arguments), "seed " + seed);
    }
    return new Rewrites(output);
  }

  /** Compares texts, apart from names, order and repeated expressions. */
  public Rewrites gives(String expected) {
    assertThat(canonical(output)).isEqualTo(canonical(parse(expected)));
    return this;
  }

  public Rewrites hasNo(Opcode... opcodes) {
    assertThat(instructions().map(Instruction::opcode))
        .as(() -> HloPrinter.print(output))
        .doesNotContain(opcodes);
    return this;
  }

  public Rewrites has(int count, Opcode opcode) {
    assertThat(all(opcode)).as(() -> HloPrinter.print(output)).hasSize(count);
    return this;
  }

  public List<Instruction> all(Opcode opcode) {
    return instructions().filter(instruction -> instruction.opcode() == opcode).toList();
  }

  private Stream<Instruction> instructions() {
    return output.computations().stream().flatMap(c -> c.instructions().stream());
  }

  public static Literal evaluate(HloModule module, List<Literal> arguments) {
    return new Evaluator(Effects.none()).evaluate(module.entry(), arguments);
  }

  /** Small multiples of a quarter, so that sums are exact in any order and ties are common. */
  private static List<Literal> arguments(Computation entry, int seed) {
    Random random = new Random(7919L * seed);
    List<Literal> arguments = new ArrayList<>();
    for (Instruction parameter : entry.parameters()) {
      List<ArrayLiteral> leaves = new ArrayList<>();
      for (ArrayShape shape : parameter.shape().leaves()) {
        ArrayLiteral leaf = ArrayLiteral.allocate(shape);
        for (long i = 0; i < leaf.positions(); i++) {
          int value = random.nextInt(-8, 9);
          if (!shape.type().componentType().isFloat()) {
            leaf.setLong(i, value);
          } else if (seed >= 3 && random.nextInt(3) == 0) {
            leaf.setDouble(i, SPECIAL[random.nextInt(SPECIAL.length)]);
          } else {
            leaf.setDouble(i, value / 4.0);
          }
        }
        leaves.add(leaf);
      }
      arguments.add(Literal.assemble(parameter.shape(), leaves.iterator()));
    }
    return arguments;
  }

  private static void assertSameValues(Literal actual, Literal expected, String context) {
    assertThat(actual.shape()).isEqualTo(expected.shape());
    for (int leaf = 0; leaf < expected.leaves().size(); leaf++) {
      ArrayLiteral got = actual.leaves().get(leaf);
      ArrayLiteral want = expected.leaves().get(leaf);
      if (!want.type().componentType().isFloat()) {
        assertThat(got.toLongs()).as(context).isEqualTo(want.toLongs());
        continue;
      }
      for (long i = 0; i < want.positions(); i++) {
        double a = got.getDouble(i);
        double b = want.getDouble(i);
        if (Double.isFinite(b) && (a != 0 || b != 0)) {
          assertThat(a).as("%s at %d", context, i).isCloseTo(b, within(1e-5 * (1 + Math.abs(b))));
        } else {
          assertThat(Double.toString(a)).as("%s at %d", context, i).isEqualTo(Double.toString(b));
        }
      }
    }
  }

  private static String canonical(HloModule module) {
    HloModule merged = Rewriter.applyAndMerge(module, (_, _) -> null);
    return HloPrinter.print(merged.withEntry(canonical(merged.entry())));
  }

  private static Computation canonical(Computation computation) {
    Map<Instruction, Instruction> copies = new LinkedHashMap<>();
    computation.parameters().forEach(parameter -> copy(parameter, copies));
    computation.instructions().stream()
        .filter(Instruction::hasEffect)
        .forEach(i -> copy(i, copies));
    Instruction root = copy(computation.root(), copies);
    return new Computation("f", List.copyOf(copies.values()), root);
  }

  private static Instruction copy(Instruction original, Map<Instruction, Instruction> copies) {
    if (!copies.containsKey(original)) {
      List<Instruction> operands = original.operands().stream().map(o -> copy(o, copies)).toList();
      copies.put(
          original,
          new Instruction(
              "v" + copies.size(),
              original.opcode(),
              original.shape(),
              operands,
              original.attributes().mapComputations(Rewrites::canonical),
              Origin.NONE));
    }
    return copies.get(original);
  }
}
