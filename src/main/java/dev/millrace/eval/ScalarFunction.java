package dev.millrace.eval;

import dev.millrace.eval.elementwise.ScalarOperation;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import java.util.ArrayList;
import java.util.List;

/**
 * A computation from scalars to scalars, called once per element: a reducer, a comparator, a mapped
 * function. The usual kind, elementwise throughout, runs without making a literal.
 */
final class ScalarFunction {
  /** An element takes two words, so that a complex one fits. */
  private static final int WORDS = 2;

  private final Computation computation;
  private final Evaluator evaluator;
  private final long[] arguments;
  private final long[] results;
  private final Runnable body;

  ScalarFunction(Computation computation, Evaluator evaluator) {
    this.computation = computation;
    this.evaluator = evaluator;
    arguments = new long[WORDS * computation.parameters().size()];
    results = new long[WORDS * computation.root().shape().leaves().size()];
    body =
        computation.instructions().stream().allMatch(this::isPlain) ? onWords() : this::onLiterals;
  }

  void setArgument(int number, ArrayLiteral array, long index) {
    load(array, index, arguments, number);
  }

  /** Sets consecutive arguments to each array's element at one index. */
  void setArguments(int first, List<ArrayLiteral> arrays, long index) {
    for (int i = 0; i < arrays.size(); i++) {
      load(arrays.get(i), index, arguments, first + i);
    }
  }

  void run() {
    evaluator.pacer().advance(1);
    body.run();
  }

  /** Runs a predicate. */
  boolean test() {
    run();
    return results[0] != 0;
  }

  /** Runs a reducer, whose results become its first arguments. */
  void accumulate() {
    run();
    System.arraycopy(results, 0, arguments, 0, results.length);
  }

  void storeResult(ArrayLiteral array, long index) {
    store(results, 0, array, index);
  }

  void storeArgument(int number, ArrayLiteral array, long index) {
    store(arguments, number, array, index);
  }

  private boolean isPlain(Instruction instruction) {
    Opcode opcode = instruction.opcode();
    if (opcode == Opcode.TUPLE) {
      return instruction.equals(computation.root());
    }
    return (opcode.isElementwise() || opcode == Opcode.PARAMETER || opcode == Opcode.CONSTANT)
        && instruction.shape() instanceof ArrayShape shape
        && shape.rank() == 0
        && !shape.type().isComplex();
  }

  private Runnable onWords() {
    NumberedComputation schedule = new NumberedComputation(computation);
    long[] values = new long[computation.instructions().size()];
    List<Runnable> steps = new ArrayList<>();
    for (int i = 0; i < values.length; i++) {
      int step = i;
      Instruction instruction = computation.instructions().get(step);
      if (instruction.attributes() instanceof Attributes.Constant constant) {
        values[step] = constant.value().asArray().getLong(0);
      } else if (instruction.attributes() instanceof Attributes.Parameter parameter) {
        steps.add(() -> values[step] = arguments[WORDS * parameter.number()]);
      } else if (instruction.opcode() != Opcode.TUPLE) {
        ScalarOperation operation = ScalarOperation.of(instruction);
        int[] operands = schedule.operands(step);
        int a = operands[0];
        int b = operands[Math.min(1, operands.length - 1)];
        int c = operands[operands.length - 1];
        steps.add(() -> values[step] = operation.apply(values[a], values[b], values[c]));
      }
    }
    int[] outputs =
        computation.root().opcode() == Opcode.TUPLE
            ? schedule.operands(schedule.root())
            : new int[] {schedule.root()};
    return () -> {
      steps.forEach(Runnable::run);
      for (int i = 0; i < outputs.length; i++) {
        results[WORDS * i] = values[outputs[i]];
      }
    };
  }

  private void onLiterals() {
    List<Literal> literals = new ArrayList<>();
    for (Instruction parameter : computation.parameters()) {
      ArrayLiteral scalar = ArrayLiteral.allocate(parameter.arrayShape());
      store(arguments, literals.size(), scalar, 0);
      literals.add(scalar);
    }
    List<ArrayLiteral> leaves = evaluator.evaluate(computation, literals).leaves();
    for (int i = 0; i < leaves.size(); i++) {
      load(leaves.get(i), 0, results, i);
    }
  }

  private static void load(ArrayLiteral array, long index, long[] words, int number) {
    if (array.type().isComplex()) {
      words[WORDS * number] = array.getLong(2 * index);
      words[WORDS * number + 1] = array.getLong(2 * index + 1);
    } else {
      words[WORDS * number] = array.getLong(index);
    }
  }

  private static void store(long[] words, int number, ArrayLiteral array, long index) {
    if (array.type().isComplex()) {
      array.setLong(2 * index, words[WORDS * number]);
      array.setLong(2 * index + 1, words[WORDS * number + 1]);
    } else {
      array.setLong(index, words[WORDS * number]);
    }
  }
}
