package dev.millrace.compiler.plan;

import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.text.OpMetadata;
import dev.millrace.status.MainInstruction;
import java.util.Comparator;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * What a graph and a profile say of a kernel. It has no bearing on the run.
 *
 * @param number its place among the launches of its plan
 * @param instructions those that it computes
 * @param inputs the numbers of the kernels whose results it reads
 */
public record KernelOrigin(int number, List<Instruction> instructions, List<Integer> inputs) {
  public static final KernelOrigin NONE = new KernelOrigin(0, List.of(), List.of());

  private static final Pattern UNNAMED = Pattern.compile("(?i)(arg|p|param|parameter)?_?\\d*");
  private static final Pattern PATH_SEPARATOR = Pattern.compile("_{2,}");

  /** The lines of the module's text that it came from. */
  public List<Integer> lines() {
    return instructions.stream()
        .map(instruction -> instruction.origin().line())
        .filter(line -> line > 0)
        .distinct()
        .sorted()
        .toList();
  }

  public MainInstruction main() {
    return instructions.stream()
        .min(Comparator.comparingInt(KernelOrigin::rank))
        .map(KernelOrigin::describe)
        .orElse(MainInstruction.UNKNOWN);
  }

  private static int rank(Instruction instruction) {
    return switch (instruction.opcode().group()) {
      case COMPUTE -> isProduct(instruction) ? 0 : 1;
      case UNARY, BINARY, TERNARY -> 2;
      case STRUCTURE -> 4;
      default -> 3;
    };
  }

  private static boolean isProduct(Instruction instruction) {
    return instruction.opcode() == Opcode.DOT || instruction.opcode() == Opcode.CONVOLUTION;
  }

  private static MainInstruction describe(Instruction main) {
    OpMetadata metadata = OpMetadata.of(main.origin());
    String scope = metadata.scope();
    return new MainInstruction(
        main.name(),
        main.opcode().toString(),
        main.shape().toString(),
        main.origin().unsharedLine(),
        scope.isEmpty() && isProduct(main) ? layerOfWeight(main.operand(1)) : scope,
        metadata.source());
  }

  /** JAX prints {@code params['dense']['w']} as {@code params__dense____w__.1}. */
  private static String layerOfWeight(Instruction factor) {
    Instruction weight = factor;
    while (weight.operands().size() == 1 && weight.opcode() != Opcode.GET_TUPLE_ELEMENT) {
      weight = weight.operand(0);
    }
    String name = weight.name().replaceFirst("\\.\\d+$", "");
    if (weight.opcode() != Opcode.PARAMETER || UNNAMED.matcher(name).matches()) {
      return "";
    }
    List<String> path = PATH_SEPARATOR.splitAsStream(name).toList();
    return path.stream().limit(Math.max(1, path.size() - 1)).collect(Collectors.joining("/"));
  }
}
