package dev.millrace.hlo.verify;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Interruption;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * Checks every instruction's operands, attributes and shape. Kernels have no bounds checks: what
 * passes here is what they trust.
 */
public final class HloVerifier {
  private HloVerifier() {}

  /**
   * Checks a module.
   *
   * @throws HloException at the first instruction that breaks a rule
   */
  public static void verify(HloModule module) {
    module.computations().forEach(HloVerifier::verify);
  }

  private static void verify(Computation computation) {
    Set<Instruction> defined = HashSet.newHashSet(computation.instructions().size());
    for (Instruction instruction : computation.instructions()) {
      if (!defined.containsAll(instruction.operands()) || !defined.add(instruction)) {
        throw invalid(instruction, "it must stand once in its computation, after its operands");
      }
      Interruption.check();
      verify(instruction);
    }
    if (!defined.contains(computation.root())) {
      throw invalid(computation.root(), "the root must be part of its computation");
    }
    List<Instruction> parameters = computation.parameters();
    for (int i = 0; i < parameters.size(); i++) {
      int number = parameters.get(i).attributes(Attributes.Parameter.class).number();
      if (number != i) {
        throw invalid(
            parameters.get(i),
            "parameters are numbered from 0, each once: expected " + i + ", not " + number);
      }
    }
  }

  private static void verify(Instruction instruction) {
    try {
      check(instruction);
    } catch (HloException placed) {
      throw placed;
    } catch (MillraceException e) {
      throw new HloException(e.fault(), instruction, String.valueOf(e.getMessage()));
    }
  }

  /** Checks one instruction, for a reader that knows better where to say that it stands. */
  public static void check(Instruction instruction) {
    ShapeQuery operation =
        new ShapeQuery(
            instruction.opcode(),
            instruction.operands(),
            instruction.attributes(),
            instruction.shape());
    operation.expect("its declared shape", instruction.shape(), ShapeInference.infer(operation));
    if (instruction.opcode() == Opcode.CUSTOM_CALL) {
      ControlRules.target(instruction).check(instruction);
    }
  }

  private static HloException invalid(Instruction at, String message) {
    return new HloException(Fault.HLO_INVALID, at, message);
  }
}
