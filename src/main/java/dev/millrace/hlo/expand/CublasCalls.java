package dev.millrace.hlo.expand;

import static dev.millrace.hlo.Opcode.ABS;
import static dev.millrace.hlo.Opcode.ADD;
import static dev.millrace.hlo.Opcode.CLAMP;
import static dev.millrace.hlo.Opcode.LOGISTIC;
import static dev.millrace.hlo.Opcode.MAXIMUM;
import static dev.millrace.hlo.Opcode.MULTIPLY;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Precision;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The cuBLAS products of a GPU dump: {@code activation(alpha * dot(a, b) + beta * c + bias)}. The
 * form for 8-bit floats also has a scale for each factor, and may have one for an 8-bit result.
 */
final class CublasCalls {
  private static final Pattern EPILOGUE =
      Pattern.compile("DEFAULT|(BIAS)?_?(RELU|GELU|SILU)?(_AUX)?");

  private static final List<String> EPILOGUES =
      List.of(
          "DEFAULT",
          "BIAS",
          "RELU",
          "BIAS_RELU",
          "GELU",
          "GELU_AUX",
          "BIAS_GELU",
          "BIAS_GELU_AUX",
          "SILU",
          "BIAS_SILU");

  /** Those that are read, and then those that tune the call or repeat what its shapes say. */
  private static final Set<String> KEYS =
      Set.of(
          "alpha_real",
          "alpha_imag",
          "beta",
          "damax_output",
          "dot_dimension_numbers",
          "epilogue",
          "precision_config",
          "scale_mode",
          "autotune_workspace_size",
          "batch_size",
          "grad_x",
          "grad_y",
          "is_fp8",
          "lhs_stride",
          "rhs_stride",
          "selected_algorithm");

  private static final List<String> DIMENSIONS =
      List.of(
          "lhs_batch_dimensions",
          "lhs_contracting_dimensions",
          "rhs_batch_dimensions",
          "rhs_contracting_dimensions");

  private final Written w;
  private final Builder b;
  private final LibraryConfig config;
  private final ElementType working;

  private CublasCalls(Written written, Desugaring.Call call) {
    this.w = written;
    this.b = written.builder();
    this.config = LibraryConfig.of(w, call, "gemm_backend_config", KEYS);
    this.working = w.workingType();
  }

  static Instruction gemm(Written written, Desugaring.Call call) {
    return new CublasCalls(written, call).build(false);
  }

  static Instruction scaledGemm(Written written, Desugaring.Call call) {
    return new CublasCalls(written, call).build(true);
  }

  private Instruction build(boolean hasScales) {
    Deque<Instruction> operands = new ArrayDeque<>(w.arrays(2, 7));
    String name = config.choice("epilogue", EPILOGUES);
    Matcher epilogue = EPILOGUE.matcher(name);
    w.require(epilogue.matches(), "the epilogue " + name + " is not known");
    double beta = config.number("beta", 0);
    boolean biased = epilogue.group(1) != null;
    w.require(config.number("scale_mode", 0) <= 1, "it takes one scale for each whole array");
    boolean isNarrow = hasScales && w.result(0).type().bits() == Byte.SIZE;
    int expected = 2 + (beta != 0 ? 1 : 0) + (hasScales ? 2 : 0) + (biased ? 1 : 0);
    boolean scalesResult = isNarrow && operands.size() == expected + 1;
    boolean idleAddend = !hasScales && beta == 0 && operands.size() == expected + 1;
    w.require(
        operands.size() == expected || idleAddend || scalesResult,
        "its configuration calls for " + expected + " operands");

    Instruction value = timesAlpha(b.dot(operands.pop(), operands.pop(), dot(), working));
    Instruction addend = beta != 0 || idleAddend ? operands.pop() : value;
    if (hasScales) {
      value = b.scaled(b.scaled(value, operands.pop()), operands.pop());
    }
    if (beta != 0) {
      value = b.apply(ADD, value, b.scaled(b.convert(addend, working), beta));
    }
    if (biased) {
      value = b.apply(ADD, value, bias(operands.pop()));
    }
    Instruction active = epilogue.group(2) == null ? value : activation(epilogue.group(2), value);
    List<Instruction> results = new ArrayList<>();
    Instruction scaled = scalesResult ? b.scaled(active, operands.pop()) : active;
    results.add(isNarrow ? saturated(scaled) : scaled);
    if (epilogue.group(3) != null) {
      results.add(value);
    }
    if (config.flag("damax_output")) {
      results.add(largestMagnitude(active));
    }
    return w.finish(results);
  }

  private Attributes.Dot dot() {
    LibraryConfig numbers = config.section("dot_dimension_numbers", Set.copyOf(DIMENSIONS));
    List<List<Integer>> parts = DIMENSIONS.stream().map(numbers::integers).toList();
    return new Attributes.Dot(parts.get(0), parts.get(1), parts.get(2), parts.get(3), precision());
  }

  private Precision precision() {
    LibraryConfig asked =
        config.section("precision_config", Set.of("operand_precision", "algorithm"));
    String algorithm = asked.choice("algorithm", Precision.ALGORITHMS);
    Precision precision =
        Precision.ofAlgorithm(algorithm)
            .orElseThrow(
                () -> w.refusal(Fault.UNSUPPORTED, "the algorithm " + algorithm + " is not known"));
    List<String> levels = List.of("DEFAULT", "HIGH", "HIGHEST");
    for (String level : asked.choices("operand_precision", levels)) {
      w.require(levels.contains(level), "the precision " + level + " is not known");
      precision = precision.and(Precision.valueOf(level));
    }
    return precision;
  }

  private Instruction timesAlpha(Instruction product) {
    double real = config.number("alpha_real", 0);
    double imaginary = config.number("alpha_imag", 0);
    if (imaginary == 0) {
      return b.scaled(product, real);
    }
    w.require(working.isComplex(), "alpha_imag takes complex numbers");
    return b.scaled(
        product, b.constant(ArrayLiteral.ofDoubles(ArrayShape.of(working), real, imaginary)));
  }

  /**
   * The bias runs along the dimension that the result stores contiguously. Where XLA has padded the
   * product it leaves the bias short, and cuts off what comes of that.
   */
  private Instruction bias(Instruction vector) {
    ArrayShape result = w.result(0);
    if (vector.arrayShape().rank() == 0) {
      return b.splat(b.convert(vector, working), result.dimensions());
    }
    List<Integer> along = result.layout().minorToMajor().stream().limit(1).toList();
    w.require(
        along.size() == 1
            && vector.arrayShape().rank() == 1
            && vector.arrayShape().dimension(0) <= result.dimension(along.getFirst()),
        "its bias must fit the result's minor dimension");
    long missing = result.dimension(along.getFirst()) - vector.arrayShape().dimension(0);
    Instruction padded = b.pad(b.convert(vector, working), b.scalar(working, 0), 0, 0, missing);
    return b.broadcast(padded, result.dimensions(), along);
  }

  private Instruction activation(String name, Instruction x) {
    w.require(working.isFloat(), name + " takes floats");
    if (name.equals("RELU")) {
      return b.apply(MAXIMUM, x, b.filledWithReal(x.arrayShape(), 0));
    }
    // The tanh form of GELU is x * logistic(2u), where u is the argument of the tanh.
    Instruction gate = x;
    if (name.equals("GELU")) {
      Instruction cube = b.apply(MULTIPLY, x, b.apply(MULTIPLY, x, x));
      gate = b.scaled(b.apply(ADD, x, b.scaled(cube, 0.044715)), 2 * Math.sqrt(2 / Math.PI));
    }
    return b.apply(MULTIPLY, x, b.apply(LOGISTIC, gate));
  }

  private Instruction saturated(Instruction x) {
    double largest =
        switch (w.result(0).type()) {
          case F8E4M3FN -> 448;
          case F8E4M3FNUZ -> 240;
          case F8E5M2, F8E5M2FNUZ -> 57_344;
          default -> throw w.refusal(Fault.HLO_INVALID, "it cannot give " + w.result(0));
        };
    return b.apply(
        CLAMP,
        b.filledWithReal(x.arrayShape(), -largest),
        x,
        b.filledWithReal(x.arrayShape(), largest));
  }

  private Instruction largestMagnitude(Instruction x) {
    List<Integer> all = Axes.range(x.arrayShape().rank());
    return b.reduce(MAXIMUM, b.apply(ABS, x), b.scalar(working, 0), all);
  }
}
